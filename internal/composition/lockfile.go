package composition

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/manifest"
)

// lockVersion is the version of the lock's format that this package writes.
const lockVersion = 2

var projectPattern = regexp.MustCompile(`^[a-z0-9]{16,64}$`)

// The limits of a lock leave room for the most packages, each with the most tools of the longest names.
const (
	maxLockSize   = 16 << 20
	maxLockValues = 200_000
)

// LoadLock reads the lock at path. If there is none, the error wraps [fs.ErrNotExist].
func LoadLock(path string) (*Lock, error) {
	data, err := readTrusted(path, maxLockSize)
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
	// The version is read on its own first, because a newer lock may have any other field.
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, lockSyntaxError(name, data, err)
	}
	if head.Version > lockVersion {
		return nil, fmt.Errorf("%s: the lock has version %d, and this frockhost reads only up to version %d; upgrade frockhost", name, head.Version, lockVersion)
	}
	if schema.ExceedsValues(data, maxLockValues) {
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
	if l.Version < 1 || l.Version > lockVersion {
		return fmt.Errorf(`"version" must be from 1 to %d`, lockVersion)
	}
	if l.Project != "" && !projectPattern.MatchString(l.Project) {
		return errors.New(`"project" must be 16 to 64 small letters and digits`)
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

// validate checks a pin's fields. The digests matter most, because they become file names in the blob store.
func (p Pin) validate() error {
	if p.Source == "" || p.Version == "" {
		return errors.New(`"source" and "version" are required`)
	}
	if !manifest.ValidID(p.ID) {
		return fmt.Errorf("%s is not a package id", quote(p.ID))
	}
	if err := p.Origin.validate(p.Source); err != nil {
		return err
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

// Save writes the lock to path, in the newest format and with every list sorted, so
// that equal locks are equal files. A reader sees the old file or the new, never
// a part. A file that already says the same, in any line endings, is left alone.
func (l *Lock) Save(path string) error {
	data, err := l.encode()
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	if old, err := readTrusted(path, maxLockSize); err == nil {
		old, err = toUTF8(old)
		if err == nil && bytes.Equal(old, data) {
			return nil
		}
	}
	if err := hostfs.WriteAtomic(path, data); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func (l *Lock) encode() ([]byte, error) {
	out := Lock{Version: lockVersion, Project: l.Project, Packages: slices.Clone(l.Packages)}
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
