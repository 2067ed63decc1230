package run

import (
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
)

// A Frame is what one agent in a run works with. A sub-agent's frame is a copy of its parent's, so it inherits every
// field that [Frame.Child] and the agent do not change.
type Frame struct {
	Run      *Run
	Caller   caller.Caller
	Pipeline *pipeline.Pipeline
	// View holds the tools that the agent may call.
	View *pipeline.View
	// Agent holds the settings of the agent's loop.
	Agent composition.Agent
}

// Child returns the frame of a sub-agent that writes to log.
func (f Frame) Child(log *journal.Writer, role string, isolation caller.Isolation) Frame {
	f.Caller = f.Caller.Child(log.Session().ID, role, isolation)
	f.Pipeline = f.Pipeline.Fork(log, f.Caller.Run)
	return f
}

// Worktrees says where the worktrees of sub-agents come from, and where they are kept.
func (f Frame) Worktrees() worktree.Site {
	env := f.Run.gen.Environment()
	return fsgrant.WorktreeSite(env.CurrentFile(), env.StateDir, env.SecretFiles...)
}

// UnchangedView returns the frame's view, less the tools that their servers have changed by now.
func (f Frame) UnchangedView() *pipeline.View { return f.Run.gen.WithoutChangedTools(f.View) }
