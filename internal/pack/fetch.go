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
	_, err = from.fromLock(ctx, pin)
	return err
}
