package host

import (
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/inner"
	"github.com/frockhost/frockhost/host/internal/worktree"
)

func init() {
	inner.RunOf = func(run any) inner.Run {
		r := run.(*Run)
		worktrees := func() worktree.Site {
			return fsgrant.WorktreeSite(r.site.authority.Load().file, r.site.stateDir, r.site.opts.SecretFiles...)
		}
		return inner.Run{
			Pipeline: r.pipeline, View: r.view, Origin: r.origin, Agent: r.agent, Worktrees: worktrees,
			Enter: r.enter, Undrifted: r.gen.undrifted,
		}
	}
	inner.SessionOf = func(session any) inner.Session {
		s := session.(*Session)
		return inner.Session{Journal: s.log, Store: s.state.db}
	}
}
