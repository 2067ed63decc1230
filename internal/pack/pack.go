// Package pack turns a package's sources into code in the blob store, and checks that code against the lock. It
// compiles packages but never runs them.
//
// The work depends on two things. The kind of source says where the manifest and the sources come from
// (source.go). The manifest's runtime kind says how they become an artifact (artifact.go).
//
// Every error about a package is a [*composition.Problem]. A cancelled context gives its own error instead.
package pack

import (
	"context"
	"runtime"
	"sync"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/manifest"
)

const (
	thisPlatform = runtime.GOOS + "/" + runtime.GOARCH
	// Every lock pins an artifact for ciPlatform, so that a lock made on a laptop verifies in CI.
	ciPlatform = "linux/amd64"
)

// A Packer resolves the members of a composition. It is safe for concurrent
// use, and must not be copied or changed after its first use.
type Packer struct {
	Blobs    *blobs.Store
	Builtins map[string]*manifest.Manifest // Builtins is keyed by name, without "builtin:".
	Bundler  Bundler                       // Bundler is nil if js packages cannot be built.
	Registry oci.Registry                  // Registry is nil if no registry can be reached.

	// ReadCopy, if set, returns the canonical form of a pinned manifest from its copy beside the lock. A copy only
	// explains a difference, and is never served.
	ReadCopy func(composition.Pin) ([]byte, error)

	// StateDir is the state folder, in which fetched revisions are kept.
	StateDir string
	// Offline refuses whatever would have to be downloaded.
	Offline bool

	// Progress and Warn may be nil. Calls to them never overlap.
	Progress func(message string)
	Warn     func(composition.Problem)

	reporting sync.Mutex
	builder   builder
	opening   sync.Map // opening holds a *sync.Mutex for each git commit that has been opened.
}

// FromSource builds m's sources as they are now for this platform, and returns the code. It ignores the lock.
func (p *Packer) FromSource(ctx context.Context, m composition.Member) (composition.Code, error) {
	j := &job{Packer: p, member: m}
	code, err := j.source().fromSource(ctx)
	return code, j.asProblem(err)
}

// FromDraft is like FromSource, but uses a manifest that has not been written to m's folder yet.
func (p *Packer) FromDraft(ctx context.Context, m composition.Member, draft *manifest.Manifest) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: draft.ID}
	code, _, err := folderSource{j}.fromManifest(ctx, draft)
	return code, j.asProblem(err)
}

// FromLock returns the code that pin names. It reads m's sources only for what the blob store lacks, so it needs
// no Go toolchain when nothing is missing. It does not hash an artifact that is already stored, because whoever
// opens the blob does that.
func (p *Packer) FromLock(ctx context.Context, m composition.Member, pin composition.Pin) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: pin.ID}
	code, err := j.source().fromLock(ctx, pin)
	return code, j.asProblem(err)
}

// Compare reads and builds m's sources afresh for this platform, and fails with
// each difference from pin. If there is none, the blob store holds the code
// intact afterwards.
func (p *Packer) Compare(ctx context.Context, m composition.Member, pin composition.Pin) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: pin.ID}
	code, err := j.source().compare(ctx, pin)
	return code, j.asProblem(err)
}

// Pin builds m's sources for this platform, linux/amd64 and platforms, and
// returns m's entry for the lock. Only this platform's code is stored.
func (p *Packer) Pin(ctx context.Context, m composition.Member, platforms []string) (composition.Pin, composition.Code, error) {
	j := &job{Packer: p, member: m}
	pin, code, err := j.source().pin(ctx, platforms)
	return pin, code, j.asProblem(err)
}

// Repin is like Pin, but a fetched package keeps the revision of its earlier pin, unless m names another ref by now.
// A server whose files are unchanged keeps its pins for other platforms.
func (p *Packer) Repin(ctx context.Context, m composition.Member, earlier composition.Pin, platforms []string) (composition.Pin, composition.Code, error) {
	j := &job{Packer: p, member: m, earlier: earlier.Origin, pinned: earlier.Artifacts}
	if earlier.Origin != nil {
		j.id = earlier.ID
	}
	pin, code, err := j.source().pin(ctx, platforms)
	return pin, code, j.asProblem(err)
}

// A job holds the state of one call to a [Packer] about one member.
type job struct {
	*Packer
	member composition.Member
	id     string // id is the package's id. It is empty until a pin or a manifest has given it.
	// earlier is the revision that a fetched package keeps when it is pinned again. It may be nil.
	earlier *composition.Origin
	// pinned holds the artifacts of the earlier pin, by platform. It may be nil.
	pinned map[string]manifest.Digest
}

func (j *job) code(m *manifest.Manifest, artifact manifest.Digest) composition.Code {
	return composition.Code{Source: j.member.Source, Manifest: m, Artifact: artifact}
}
