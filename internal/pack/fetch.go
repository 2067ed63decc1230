package pack

import (
	"context"
	"errors"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// Fetch is like [Packer.FromLock], but also gets what [Packer.Compare] would download, and replaces stored code that
// is corrupt. Both then work offline.
func (p *Packer) Fetch(ctx context.Context, m composition.Member, pin composition.Pin) error {
	j := &job{Packer: p, member: m, id: pin.ID}
	return j.asProblem(j.fetch(ctx, pin))
}

func (j *job) fetch(ctx context.Context, pin composition.Pin) (err error) {
	for _, d := range []manifest.Digest{pin.Manifest, pin.Artifact(thisPlatform)} {
		if state := j.Blobs.Check(d); errors.Is(state, blobs.ErrCorrupt) {
			j.warn("its stored code was corrupt, and is restored", state.Error(), whoWrote)
			if err := j.Blobs.Remove(d); err != nil {
				return err
			}
		}
	}
	from := j.source()
	if fetched, ok := from.(fetchedSource); ok {
		from, err = fetched.openPinned(ctx, *pin.Origin)
		if err != nil {
			return err
		}
	}
	code, err := from.fromLock(ctx, pin)
	if err != nil || j.member.Kind != composition.FolderSource {
		return err
	}
	return j.installIfDue(ctx, code)
}

// installIfDue installs the dependencies that a folder needs in order to build to code. A CI cache often brings back
// the stored code without them.
func (j *job) installIfDue(ctx context.Context, code composition.Code) error {
	deps, err := j.dependencies(code.Manifest.Runtime)
	if deps == nil || !deps.Due() {
		return err
	}
	a, err := j.produceHere(ctx, code.Manifest.Runtime, code.Artifact)
	if err == nil {
		a.close()
	}
	return err
}
