// Package pack turns a package's sources into code in the blob store, and holds
// that code to the lock. It compiles packages but never runs them.
//
// Every error about a package is a [*composition.Problem] of the resolve phase.
// A cancelled context gives its own error instead.
package pack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/suggest"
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
	if m.Builtin != "" {
		return j.builtin()
	}
	code, _, err := j.fromSource(ctx)
	return code, j.blame(err)
}

// FromDraft is FromSource with a manifest that is not written yet.
func (p *Packer) FromDraft(ctx context.Context, m composition.Member, draft *manifest.Manifest) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: draft.ID}
	code, _, err := j.fromManifest(ctx, draft)
	return code, j.blame(err)
}

// FromLock returns the code that pin names. It reads m's sources only for what
// the blob store lacks, so it needs no Go when nothing is missing. It does not
// hash an artifact that is present: whoever opens the blob does.
func (p *Packer) FromLock(ctx context.Context, m composition.Member, pin composition.Pin) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: pin.ID}
	if m.Builtin != "" {
		return j.pinnedBuiltin(pin)
	}
	code, err := j.fromLock(ctx, pin)
	return code, j.blame(err)
}

// Compare reads and builds m's sources afresh for this platform, and fails with
// each difference from pin. If there is none, the blob store holds the code
// intact afterwards.
func (p *Packer) Compare(ctx context.Context, m composition.Member, pin composition.Pin) (composition.Code, error) {
	j := &job{Packer: p, member: m, id: pin.ID}
	if m.Builtin != "" {
		return j.pinnedBuiltin(pin)
	}
	code, err := j.compare(ctx, pin)
	return code, j.blame(err)
}

// Pin builds m's sources for this platform, linux/amd64 and platforms, and
// returns m's entry for the lock. Only this platform's code is stored.
func (p *Packer) Pin(ctx context.Context, m composition.Member, platforms []string) (composition.Pin, composition.Code, error) {
	j := &job{Packer: p, member: m}
	if m.Builtin != "" {
		code, err := j.builtin()
		if err != nil {
			return composition.Pin{}, composition.Code{}, err
		}
		pin := composition.NewPin(m.Source, code.Manifest)
		pin.Manifest = "" // or each upgrade of the host would need a new lock
		return pin, code, nil
	}
	pin, code, err := j.pin(ctx, platforms)
	return pin, code, j.blame(err)
}

// A job is one request about one member.
type job struct {
	*Packer
	member composition.Member
	id     string // the package's id, once it is known
}

func (j *job) builtin() (composition.Code, error) {
	m, ok := j.Builtins[j.member.Builtin]
	if ok {
		return j.code(m, ""), nil
	}
	names := slices.Sorted(maps.Keys(j.Builtins))
	return composition.Code{}, j.blame(problem(
		fmt.Sprintf("there is no builtin %q%s", j.member.Builtin, suggest.Hint(j.member.Builtin, names)),
		"this host's builtins: "+list(names)))
}

// pinnedBuiltin holds a builtin to nothing but its id. The rest is the host's
// own and may change with an upgrade.
func (j *job) pinnedBuiltin(pin composition.Pin) (composition.Code, error) {
	code, err := j.builtin()
	if err == nil && code.Manifest.ID != pin.ID {
		return composition.Code{}, j.blame(editedLock([]string{change("id", pin.ID, code.Manifest.ID)}))
	}
	return code, err
}

func (j *job) fromSource(ctx context.Context) (composition.Code, *composition.Build, error) {
	m, err := j.sourceManifest()
	if err != nil {
		return composition.Code{}, nil, err
	}
	return j.fromManifest(ctx, m)
}

func (j *job) fromManifest(ctx context.Context, m *manifest.Manifest) (composition.Code, *composition.Build, error) {
	a, err := j.produce(ctx, m.Runtime, thisPlatform)
	if err != nil {
		return composition.Code{}, nil, err
	}
	defer a.close()
	code, err := j.keepCode(m, a)
	return code, a.build, err
}

func (j *job) pin(ctx context.Context, platforms []string) (composition.Pin, composition.Code, error) {
	code, build, err := j.fromSource(ctx)
	if err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	j.warnOfReplaces(code.Manifest.Runtime)
	pin := composition.NewPin(j.member.Source, code.Manifest)
	pin.Build = build
	if kinds[pin.Runtime].portable {
		pin.Artifacts = map[string]manifest.Digest{composition.AnyPlatform: code.Artifact}
		return pin, code, nil
	}
	pin.Artifacts = map[string]manifest.Digest{thisPlatform: code.Artifact}
	for _, platform := range append([]string{ciPlatform}, platforms...) {
		if _, done := pin.Artifacts[platform]; done {
			continue
		}
		a, err := j.produce(ctx, code.Manifest.Runtime, platform)
		if err != nil {
			return composition.Pin{}, composition.Code{}, err
		}
		pin.Artifacts[platform] = a.digest
		a.close()
	}
	return pin, code, nil
}

func (j *job) sourceManifest() (*manifest.Manifest, error) {
	m, err := manifest.Load(j.member.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem(fmt.Sprintf("there is no %s in %s", manifest.FileName, j.member.Dir),
			"A source is a package's folder, relative to the composition. To start a package, see: frockhost new --help")
	}
	if err != nil {
		return nil, err
	}
	if j.id == "" {
		j.id = m.ID
	}
	return m, nil
}

func (j *job) code(m *manifest.Manifest, artifact manifest.Digest) composition.Code {
	return composition.Code{Source: j.member.Source, Manifest: m, Artifact: artifact}
}
