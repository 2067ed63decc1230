package host

import "github.com/frockhost/frockhost/host/internal/inner"

func init() {
	inner.RunOf = func(run any) inner.Run {
		r := run.(*Run)
		return inner.Run{Pipeline: r.pipeline, View: r.view, Origin: r.origin, Agent: r.agent, Enter: r.enter}
	}
	inner.SessionOf = func(session any) inner.Session {
		s := session.(*Session)
		return inner.Session{Journal: s.log, Store: s.state.db}
	}
}
