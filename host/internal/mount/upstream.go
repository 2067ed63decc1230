package mount

import (
	"context"
	"fmt"

	"github.com/frockhost/frockhost/host/internal/failure"
)

// An Upstream is what the registry or git repository of a package has now.
type Upstream struct {
	Tags []string
	// Revision is the digest or the commit that the composition's ref names. It is empty if the ref is gone.
	Revision string
}

// Upstream asks the repository of one of the file's fetched packages what it has.
func (e *Environment) Upstream(ctx context.Context, source string) (Upstream, error) {
	member, listed := e.newMounter().member(source)
	if !listed || !member.IsFetched() {
		return Upstream{}, fmt.Errorf("%s is not a listed package from a registry or a git repository", source)
	}
	tags, revision, err := e.packer.Upstream(ctx, member)
	if err != nil {
		return Upstream{}, &failure.MountError{Failures: failure.Subject{Source: source}.FailedWith(failure.Resolve, err)}
	}
	return Upstream{tags, revision}, context.Cause(ctx)
}
