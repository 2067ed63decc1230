// Package inner gives the packages that are built on host the parts of a run that host does not export.
package inner

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
)

// Run is the inside of a host.Run.
type Run struct {
	Pipeline *pipeline.Pipeline
	View     *pipeline.View
	Origin   *wire.Origin
	Agent    composition.Agent
	// Worktrees says where sub-agents' worktrees come from and go.
	Worktrees func() worktree.Site
	// Enter returns a context that also ends with the run, which then waits for leave.
	Enter func(context.Context) (_ context.Context, leave func(), _ error)
	// Undrifted returns a view less the tools that MCP servers have changed so far.
	Undrifted func(*pipeline.View) *pipeline.View
}

// Session is the inside of a host.Session.
type Session struct {
	Journal *journal.Writer
	Store   store.Store
}

// Package host sets these. They take a *host.Run and a *host.Session, which this package cannot name.
var (
	RunOf     func(run any) Run
	SessionOf func(session any) Session
)
