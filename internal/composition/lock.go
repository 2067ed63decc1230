package composition

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/manifest"
)

// A Lock pins the code of a composition's packages.
type Lock struct {
	Version int `json:"version"`
	// Project is a random id that is chosen when the composition is first locked. A state folder recognises the
	// composition by it after a move. A lock of version 1 has none.
	Project  string `json:"project,omitempty"`
	Packages []Pin  `json:"packages"`
}

// A Pin names one package's code by digest. It repeats the manifest's tools, hooks and permissions, so that a
// diff of the lock shows what a package has gained.
type Pin struct {
	Source string `json:"source"`
	// Origin is set for a package from a registry or a git repository.
	Origin  *Origin              `json:"origin,omitempty"`
	ID      string               `json:"id"`
	Version string               `json:"version"`
	Runtime manifest.RuntimeKind `json:"runtime"`
	// URL is the address of a remote server, which has no Artifacts.
	URL      string          `json:"url,omitempty"`
	Manifest manifest.Digest `json:"manifest,omitempty"`
	// Artifacts is keyed by platform, such as "linux/amd64", or by AnyPlatform.
	Artifacts     map[string]manifest.Digest `json:"artifacts,omitempty"`
	Build         *Build                     `json:"build,omitempty"`
	Tools         []string                   `json:"tools,omitempty"`
	Hooks         []manifest.Event           `json:"hooks,omitempty"`
	OnHookFailure manifest.OnFailure         `json:"onHookFailure,omitempty"`
	Permissions   []manifest.Permission      `json:"permissions,omitempty"`
}

// Build records the versions of the build settings and tools that, with the sources, decided an artifact's digest.
type Build struct {
	Recipe  int    `json:"recipe"`
	Go      string `json:"go,omitempty"`
	Bundler string `json:"bundler,omitempty"` // Bundler is the JavaScript bundler's name and version.
}

// AnyPlatform stands for every platform in the Artifacts of a [Pin].
const AnyPlatform = "any"

// Artifact returns the digest of what runs on platform, or "" if p names none.
func (p Pin) Artifact(platform string) manifest.Digest {
	return cmp.Or(p.Artifacts[platform], p.Artifacts[AnyPlatform])
}

// NewPin returns the pin of the package whose manifest is m. The caller fills in Artifacts and Build.
func NewPin(source string, m *manifest.Manifest) Pin {
	return Pin{
		Source: source, ID: m.ID, Version: m.Version, Runtime: m.Runtime.Kind, URL: m.Runtime.URL,
		Tools:    slices.Sorted(slices.Values(toolNames(m))),
		Manifest: m.Hash(), Hooks: sorted(m.Hooks), OnHookFailure: m.OnHookFailure, Permissions: sorted(m.Permissions),
	}
}

// Find returns the lock's entry for the package with the given [Member].Source. A nil lock has no entries.
func (l *Lock) Find(source string) (Pin, bool) {
	for _, pin := range l.pins() {
		if pin.Source == source {
			return pin, true
		}
	}
	return Pin{}, false
}

// Platforms returns, sorted, each platform that the project has built some artifact for. It leaves out AnyPlatform,
// and the platforms of published packages, which their publishers chose.
func (l *Lock) Platforms() []string {
	var platforms []string
	for _, pin := range l.pins() {
		if !strings.HasPrefix(pin.Source, ociScheme) {
			platforms = slices.AppendSeq(platforms, maps.Keys(pin.Artifacts))
		}
	}
	return sorted(slices.DeleteFunc(platforms, func(p string) bool { return p == AnyPlatform }))
}

func (l *Lock) pins() []Pin {
	if l == nil {
		return nil
	}
	return l.Packages
}

// sorted returns a sorted copy of s without repeats, and nil if s is empty.
func sorted[S ~string](s []S) []S {
	return slices.Compact(slices.Sorted(slices.Values(s)))
}
