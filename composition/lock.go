package composition

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/atomicfile"
	"github.com/frockhost/frockhost/internal/jsoncount"
	"github.com/frockhost/frockhost/manifest"
)

// LockVersion is the version of the lock's format that this package writes.
const LockVersion = 1

// These hold the most packages with the most tools of the longest names.
const (
	maxLockSize   = 16 << 20
	maxLockValues = 200_000
)

// A Lock pins the code of a composition's packages.
type Lock struct {
	Version  int   `json:"version"`
	Packages []Pin `json:"packages"`
}

// A Pin names one package's code by digest. It repeats the tools, hooks and
// permissions of the manifest so that a diff of the lock shows new authority.
type Pin struct {
	Source        string                     `json:"source"`
	ID            string                     `json:"id"`
	Version       string                     `json:"version"`
	Runtime       manifest.RuntimeKind       `json:"runtime"`
	Manifest      manifest.Digest            `json:"manifest,omitempty"`
	Artifacts     map[string]manifest.Digest `json:"artifacts,omitempty"` // by platform, such as "linux/amd64", or AnyPlatform
	Build         *Build                     `json:"build,omitempty"`
	Tools         []string                   `json:"tools,omitempty"`
	Hooks         []manifest.Event           `json:"hooks,omitempty"`
	OnHookFailure manifest.OnFailure         `json:"onHookFailure,omitempty"`
	Permissions   []manifest.Permission      `json:"permissions,omitempty"`
}

// Build records what, besides the sources, decided an artifact's digest.
type Build struct {
	Recipe  int    `json:"recipe"`
	Go      string `json:"go,omitempty"`
	Bundler string `json:"bundler,omitempty"` // its name and version
}

// AnyPlatform stands for every platform in the Artifacts of a [Pin].
const AnyPlatform = "any"

// Artifact returns the digest of what runs on platform, or "" if p names none.
func (p Pin) Artifact(platform string) manifest.Digest {
	return cmp.Or(p.Artifacts[platform], p.Artifacts[AnyPlatform])
}

// NewPin returns the pin of m, but for Artifacts and Build.
func NewPin(source string, m *manifest.Manifest) Pin {
	pin := Pin{
		Source: source, ID: m.ID, Version: m.Version, Runtime: m.Runtime.Kind,
		Manifest: m.Hash(), Hooks: sorted(m.Hooks), OnHookFailure: m.OnHookFailure, Permissions: sorted(m.Permissions),
	}
	for _, tool := range m.Tools {
		pin.Tools = append(pin.Tools, tool.Name)
	}
	slices.Sort(pin.Tools)
	return pin
}

// Find returns the pin of a [Member]'s Source. A nil lock pins nothing.
func (l *Lock) Find(source string) (Pin, bool) {
	for _, pin := range l.pins() {
		if pin.Source == source {
			return pin, true
		}
	}
	return Pin{}, false
}

// Platforms returns, sorted, each platform that some pin has an artifact of its own for.
func (l *Lock) Platforms() []string {
	var platforms []string
	for _, pin := range l.pins() {
		platforms = slices.AppendSeq(platforms, maps.Keys(pin.Artifacts))
	}
	return sorted(slices.DeleteFunc(platforms, func(p string) bool { return p == AnyPlatform }))
}

func (l *Lock) pins() []Pin {
	if l == nil {
		return nil
	}
	return l.Packages
}

// LoadLock reads the lock at path. If there is none, the error wraps [fs.ErrNotExist].
func LoadLock(path string) (*Lock, error) {
	data, err := readFile(path, maxLockSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w; create it with: frockhost lock", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parseLock(path, data)
}

const relock = "restore the lock from version control, or delete it and run: frockhost lock"

func parseLock(name string, data []byte) (*Lock, error) {
	data, err := toUTF8(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if at, found := findConflict(data); found {
		return nil, fmt.Errorf("%s: the lock has an unresolved merge conflict; keep either side, then run: frockhost lock", positionAt(name, data, at))
	}
	// The version is read alone first: a newer lock may hold anything else.
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, lockSyntaxError(name, data, err)
	}
	if head.Version > LockVersion {
		return nil, fmt.Errorf("%s: the lock has version %d, and this frockhost reads only version %d; upgrade frockhost", name, head.Version, LockVersion)
	}
	if jsoncount.Exceeds(data, maxLockValues) {
		return nil, fmt.Errorf("%s: more than the limit of %d JSON values; %s", name, maxLockValues, relock)
	}
	var l Lock
	if err := json.Unmarshal(data, &l, json.RejectUnknownMembers(true)); err != nil {
		return nil, lockSyntaxError(name, data, err)
	}
	if err := l.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w; %s", name, err, relock)
	}
	return &l, nil
}

func lockSyntaxError(name string, data []byte, err error) error {
	var offset int64
	cause := err.Error()
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, cause = e.ByteOffset, "unexpected value at "+quote(string(e.JSONPointer))
		if errors.Is(err, json.ErrUnknownName) {
			cause = "unknown field " + quote(e.JSONPointer.LastToken())
		}
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, cause = e.ByteOffset, fmt.Sprintf("invalid JSON: %v", e.Err)
	}
	return fmt.Errorf("%s: %s; %s", positionAt(name, data, int(offset)), cause, relock)
}

func (l *Lock) validate() error {
	if l.Version != LockVersion {
		return fmt.Errorf(`"version" must be %d`, LockVersion)
	}
	if len(l.Packages) > maxPackages {
		return fmt.Errorf("more than %d packages", maxPackages)
	}
	seen := make(map[string]bool)
	for _, pin := range l.Packages {
		if seen[pin.Source] {
			return fmt.Errorf("package %s is pinned twice", quote(pin.Source))
		}
		seen[pin.Source] = true
		if err := pin.validate(); err != nil {
			return fmt.Errorf("package %s: %w", quote(pin.Source), err)
		}
	}
	return nil
}

// validate checks above all the digests, which become names of files.
func (p Pin) validate() error {
	if p.Source == "" || p.Version == "" {
		return errors.New(`"source" and "version" are required`)
	}
	if !manifest.ValidID(p.ID) {
		return fmt.Errorf("%s is not a package id", quote(p.ID))
	}
	if p.Manifest != "" || !strings.HasPrefix(p.Source, builtinScheme) {
		if _, err := manifest.ParseDigest(string(p.Manifest)); err != nil {
			return fmt.Errorf("manifest: %w", err)
		}
	}
	for _, platform := range slices.Sorted(maps.Keys(p.Artifacts)) {
		if platform != AnyPlatform && !platformPattern.MatchString(platform) {
			return fmt.Errorf("%s is not a platform such as linux/amd64", quote(platform))
		}
		if _, err := manifest.ParseDigest(string(p.Artifacts[platform])); err != nil {
			return fmt.Errorf("artifact for %s: %w", platform, err)
		}
	}
	return nil
}

// Save writes the lock to path, at [LockVersion] and with every list sorted, so
// that equal locks are equal files. A reader sees the old file or the new, never
// a part. A file that already says the same, in any line endings, is left alone.
func (l *Lock) Save(path string) error {
	data, err := l.encode()
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	if old, err := readFile(path, maxLockSize); err == nil {
		if old, err = toUTF8(old); err == nil && bytes.Equal(old, data) {
			return nil
		}
	}
	if err := atomicfile.Write(path, data); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func (l *Lock) encode() ([]byte, error) {
	out := Lock{Version: LockVersion, Packages: slices.Clone(l.Packages)}
	slices.SortFunc(out.Packages, func(a, b Pin) int { return strings.Compare(a.Source, b.Source) })
	for i := range out.Packages {
		pin := &out.Packages[i]
		pin.Tools, pin.Hooks, pin.Permissions = sorted(pin.Tools), sorted(pin.Hooks), sorted(pin.Permissions)
	}
	if err := out.validate(); err != nil {
		return nil, err
	}
	data, err := json.Marshal(out, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// sorted returns a sorted copy of s without repeats, and nil if s is empty.
func sorted[S ~string](s []S) []S {
	return slices.Compact(slices.Sorted(slices.Values(s)))
}
