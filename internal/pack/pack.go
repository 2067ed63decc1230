// Package pack turns a package's sources into code in the blob store, and holds
// that code to the lock. It compiles packages but never runs them.
//
// Every error about a package is a [*composition.Problem] of the resolve phase.
// A cancelled context gives its own error instead.
package pack

import (
	"context"
	"runtime"
	"sync"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

const (
	thisPlatform = runtime.GOOS + "/" + runtime.GOARCH
	// Every lock covers ciPlatform, so one made on a laptop verifies in CI.
	ciPlatform = "linux/amd64"
)

// A Packer resolves the members of a composition. It is safe for concurrent
// use, and must not be copied or changed after its first use.
type Packer struct {
	Blobs    *blobs.Store
	Builtins map[string]*manifest.Manifest // by name, without "builtin:"
	Bundler  Bundler                       // nil if js packages cannot be built

	// Progress and Warn may be nil. Calls to them never overlap.
	Progress func(message string)
	Warn     func(composition.Problem)

	reporting sync.Mutex
	builder   builder
}

// FromSource returns the code that m's sources make on this platform as they
// are, whatever a lock says.
func (p *Packer) FromSource(ctx context.Context, m composition.Member) (composition.Code, error) {
	j := &job{Packer: p, member: m}
	code, err := j.source().fromSource(ctx)
	return code, j.blame(err)
}

// FromDraft is FromSource with a manifest that is not written yet.
func (p *Packer) FromDraft(ctx context.Context, m composition.Member, draft *manifest.Manifest) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: draft.ID}
	code, _, err := folderSource{j}.fromManifest(ctx, draft)
	return code, j.blame(err)
}

// FromLock returns the code that pin names. It reads m's sources only for what
// the blob store lacks, so it needs no Go when nothing is missing. It does not
// hash an artifact that is present: whoever opens the blob does.
func (p *Packer) FromLock(ctx context.Context, m composition.Member, pin composition.Pin) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: pin.ID}
	code, err := j.source().fromLock(ctx, pin)
	return code, j.blame(err)
}

// Compare reads and builds m's sources afresh for this platform, and fails with
// each difference from pin. If there is none, the blob store holds the code
// intact afterwards.
func (p *Packer) Compare(ctx context.Context, m composition.Member, pin composition.Pin) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: pin.ID}
	code, err := j.source().compare(ctx, pin)
	return code, j.blame(err)
}

// Pin builds m's sources for this platform, linux/amd64 and platforms, and
// returns m's entry for the lock. Only this platform's code is stored.
func (p *Packer) Pin(ctx context.Context, m composition.Member, platforms []string) (composition.Pin, composition.Code, error) {
	j := &job{Packer: p, member: m}
	pin, code, err := j.source().pin(ctx, platforms)
	return pin, code, j.blame(err)
}

// A job is one request about one member.
type job struct {
	*Packer
	member composition.Member
	id     string // the package's id, once it is known
}

func (j *job) code(m *manifest.Manifest, artifact manifest.Digest) composition.Code {
	return composition.Code{Source: j.member.Source, Manifest: m, Artifact: artifact}
}
