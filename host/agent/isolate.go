package agent

import (
	"context"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
)

// An isolation says where a sub-agent may have effects, and how its work is saved.
type isolation struct {
	caller.Isolation
	// finish saves the sub-agent's work, and returns the branch and the folder that hold it, if any. It is
	// called when the sub-agent has ended, and may be called again after a crash.
	finish func(ctx context.Context, goal string) (worktree.Work, error)
}

// isolate prepares the isolation of the sub-agent with this session id. A sub-agent is never allowed more than
// its parent.
func (r *run) isolate(ctx context.Context, kind composition.Isolation, session string) (isolation, error) {
	iso := isolation{Isolation: r.Caller.Isolation, finish: func(context.Context, string) (worktree.Work, error) { return worktree.Work{}, nil }}
	switch kind {
	case composition.IsolationShared:
	case composition.IsolationReadOnly:
		iso.ReadOnly = true
	case composition.IsolationWorktree:
		if iso.ReadOnly { // The child of a read-only parent can change nothing, so it needs no worktree.
			break
		}
		// The worktree is opened even if the run is cancelled, so that the sub-agent's earlier work gets
		// committed.
		tree, err := worktree.Open(context.WithoutCancel(ctx), r.Worktrees(), session, iso.Tree)
		if err != nil {
			return iso, fmt.Errorf("worktree isolation: %w", err)
		}
		iso.Tree = tree
		iso.finish = func(ctx context.Context, goal string) (worktree.Work, error) {
			return tree.Finish(ctx, commitMessage(r.Pipeline.Vault.Mask(goal), session))
		}
	default:
		return iso, fmt.Errorf("unknown isolation %q", kind)
	}
	return iso, nil
}

// commitMessage returns the message for the commit of a sub-agent's work. It quotes the goal, which a model
// wrote, so that control characters in it cannot reach a terminal.
func commitMessage(goal, session string) string {
	return fmt.Sprintf("Sub-agent: %.58q\n\nSession: %s", strings.Join(strings.Fields(goal), " "), session)
}
