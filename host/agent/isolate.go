package agent

import (
	"context"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/worktree"
)

// A place is where a child's effects go.
type place struct {
	binding.Isolation
	// finish is called once the child has ended, again after a crash, and says where its work is, if anywhere.
	finish func(ctx context.Context, goal string) (worktree.Work, error)
}

// isolate returns the place for the child with this session, which is never wider than its parent's.
func (r *run) isolate(ctx context.Context, kind composition.Isolation, session string) (place, error) {
	p := place{Isolation: r.Pipeline.Isolation, finish: func(context.Context, string) (worktree.Work, error) { return worktree.Work{}, nil }}
	switch kind {
	case composition.IsolationShared:
	case composition.IsolationReadOnly:
		p.ReadOnly = true
	case composition.IsolationWorktree:
		if p.ReadOnly { // it can change nothing, so it needs no copy
			break
		}
		// A cancelled child still has its tree opened, so that what it did earlier is committed.
		tree, err := worktree.Open(context.WithoutCancel(ctx), r.Worktrees(), session, p.Tree)
		if err != nil {
			return p, fmt.Errorf("worktree isolation: %w", err)
		}
		p.Tree = tree
		p.finish = func(ctx context.Context, goal string) (worktree.Work, error) {
			return tree.Finish(ctx, commitMessage(r.Pipeline.Vault.Mask(goal), session))
		}
	default:
		return p, fmt.Errorf("unknown isolation %q", kind)
	}
	return p, nil
}

// commitMessage quotes the goal, which a model wrote, so that it stays text in a terminal.
func commitMessage(goal, session string) string {
	return fmt.Sprintf("Sub-agent: %.58q\n\nSession: %s", strings.Join(strings.Fields(goal), " "), session)
}
