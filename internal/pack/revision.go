package pack

import (
	"context"

	"github.com/frockhost/frockhost/internal/composition"
)

// Revision returns the digest or the commit that the ref of a fetched package names now, and "" for any other package.
func (p *Packer) Revision(ctx context.Context, m composition.Member) (string, error) {
	j := &job{Packer: p, member: m}
	s, ok := j.source().(fetchedSource)
	switch {
	case !ok:
		return "", nil
	case p.Offline:
		return "", j.asProblem(j.offline())
	}
	revision, err := s.resolve(ctx)
	return revision, j.asProblem(err)
}
