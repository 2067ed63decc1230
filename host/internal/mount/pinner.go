package mount

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A pinner collects the pins of a new lock. Its resolvers may run side by side.
type pinner struct {
	*mounter
	previous *composition.Lock // Nil if there is no lock yet.

	mu   sync.Mutex
	pins []composition.Pin
}

func (m *mounter) newPinner(previous *composition.Lock) *pinner {
	return &pinner{mounter: m, previous: previous}
}

// platformsOf returns the platforms that a pin must cover. A package that is built here also keeps those of the
// previous lock, which a colleague may have added. A published package has all that its publisher gave it.
func (p *pinner) platformsOf(member composition.Member) []string {
	if member.Kind == composition.OCISource {
		return p.file.Platforms()
	}
	return slices.Concat(p.file.Platforms(), p.previous.Platforms())
}

// again is the resolver that pins a folder as it is now, and a fetched package at the revision that it had.
func (p *pinner) again(ctx context.Context, member composition.Member) resolution {
	earlier, _ := p.previous.Find(member.Source)
	return p.add(p.packer.Repin(ctx, member, earlier, p.platformsOf(member)))
}

// afresh is the resolver that pins a folder as it is now, and a fetched package at what its ref names now.
func (p *pinner) afresh(ctx context.Context, member composition.Member) resolution {
	return p.add(p.packer.Pin(ctx, member, p.platformsOf(member)))
}

// keep is the resolver that leaves a package's pin as it is, or leaves the package unpinned. It reports no failure,
// and finds the manifest only so that the plan can check other packages against it.
func (p *pinner) keep(ctx context.Context, member composition.Member) resolution {
	pin, ok := p.previous.Find(member.Source)
	if !ok {
		return resolution{}
	}
	return p.add(pin, p.declared(ctx, member, pin), nil)
}

// declared returns a pin's code for planning only, or zero code if the pin's manifest cannot be found. If the manifest
// is at hand, nothing is fetched, installed or built, and the artifact may be missing.
func (m *mounter) declared(ctx context.Context, member composition.Member, pin composition.Pin) composition.Code {
	if parsed, err := manifest.Parse(manifest.FileName, m.pinnedManifest(pin)); err == nil {
		return composition.Code{Source: member.Source, Manifest: parsed, Artifact: pin.Artifact(runtime.GOOS + "/" + runtime.GOARCH)}
	}
	code, _ := m.packer.FromLock(ctx, member, pin)
	return code
}

func (p *pinner) add(pin composition.Pin, code composition.Code, err error) resolution {
	if err != nil {
		return resolution{err: err}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pins = append(p.pins, pin)
	return resolution{code: code}
}

// lock returns the pins so far. Builds finish in any order, so they are sorted to keep the list of changes stable.
func (p *pinner) lock() *composition.Lock {
	slices.SortFunc(p.pins, func(a, b composition.Pin) int { return strings.Compare(a.Source, b.Source) })
	return &composition.Lock{Packages: p.pins}
}
