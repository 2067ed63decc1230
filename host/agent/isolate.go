package agent

import (
	"context"
	"fmt"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/binding"
)

// A place is where a child's effects go.
type place struct {
	binding.Isolation
	// finish is called once the child has ended, again after a crash, and returns the branch with its work, if any.
	finish func(ctx context.Context, goal string) (branch string, err error)
}

// isolate returns the place for the child with this session, which is never wider than its parent's.
func (r *run) isolate(_ context.Context, kind composition.Isolation, _ string) (place, error) {
	p := place{Isolation: r.Pipeline.Isolation, finish: func(context.Context, string) (string, error) { return "", nil }}
	switch kind {
	case composition.Shared:
	case composition.ReadOnly:
		p.ReadOnly = true
	default:
		return p, fmt.Errorf("unknown isolation %q", kind)
	}
	return p, nil
}
