//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/sdk"
)

// A trace is what the state folder holds about one call's nonce. It counts the log events of the outermost
// call only.
type trace struct {
	requested, started, completed int
	digest                        uint32 // digest is the checksum of the result in the log.
	applied                       int    // applied counts the times that the call's write reached the package's store.
}

type traces map[string]*trace

func (ts traces) of(nonce string) *trace {
	if ts[nonce] == nil {
		ts[nonce] = &trace{}
	}
	return ts[nonce]
}

// readLogs adds the events of every session to ts, and returns the numbers of sessions and events.
func (ts traces) readLogs(ctx context.Context, file string, report findings) (sessions, events int, _ error) {
	state, err := host.OpenState(file, nil)
	if err != nil {
		return 0, 0, err
	}
	defer state.Close()
	for session, err := range state.Sessions(ctx) {
		if err != nil {
			return 0, 0, err
		}
		n, err := ts.readLog(ctx, state, session.ID, report)
		if err != nil {
			return 0, 0, fmt.Errorf("session %s: %w", session.ID, err)
		}
		sessions, events = sessions+1, events+n
	}
	return sessions, events, nil
}

func (ts traces) readLog(ctx context.Context, state *host.State, id string, report findings) (events int, _ error) {
	calls := map[string]*trace{}
	var last uint64
	for e, err := range state.Log(ctx, id, nil) {
		if err != nil {
			return 0, err
		}
		if e.Seq != last+1 {
			report.add("a log is out of sequence", fmt.Sprintf("%d follows %d in %s", e.Seq, last, id))
		}
		last, events = e.Seq, events+1
		if !strings.HasPrefix(e.Kind, "tool_") {
			continue
		}
		var data struct {
			CallID, ParentID string
			Arguments        struct{ Nonce string }
			Result           sdk.Result
		}
		if err := json.Unmarshal(e.Data, &data); err != nil {
			return 0, err
		}
		if data.Arguments.Nonce != "" && data.ParentID == "" {
			calls[data.CallID] = ts.of(data.Arguments.Nonce)
		}
		switch t := calls[data.CallID]; {
		case t == nil: // The event is of a nested call or of one of the test's own probes, which are not audited.
		case e.Kind == "tool_requested":
			t.requested++
		case e.Kind == "tool_started":
			t.started++
		case e.Kind == "tool_completed":
			t.completed++
			t.digest = answer{Content: data.Result.Content, Kind: data.Result.ErrorKind}.sum()
		}
	}
	return events, nil
}

// auditState compares what each caller was told with what the logs and the store hold.
func (s *soak) auditState(report findings, ts traces) {
	for _, c := range s.ledger.calls {
		t := ts.of(c.Args.Nonce)
		if problem := c.contradicts(t, c.host != s.serve && c.host != s.api); problem != "" {
			report.add(problem, fmt.Sprintf("%+v of %v", *t, c))
		}
		delete(ts, c.Args.Nonce)
	}
	for nonce := range ts {
		report.add("a call is stored that nobody made", nonce)
	}
}

// contradicts returns how the stored trace t disagrees with what the caller saw, or "" if it agrees. killed
// says that the call's host was killed.
func (c *call) contradicts(t *trace, killed bool) string {
	answered, succeeded := c.err == nil, c.outcome() == "ok"
	switch {
	case max(t.requested, t.started, t.completed) > 1:
		return "an event is doubled"
	case t.applied > 1:
		return "a write is doubled"
	case c.turnedAway() && t.started+t.applied > 0:
		return "a call ran that was turned away"
	case c.Kind == sdk.KindInterrupt && strings.Contains(c.Content, "did not run") && *t == trace{}:
		// The log rightly holds nothing of this call: serve does not log a call that is cancelled or refused
		// before it reaches the pipeline.
		return ""
	case answered && t.completed == 0, succeeded && t.started == 0:
		return "an answered call is missing from the log"
	case answered && t.digest != c.digest:
		return "the log has another result than the caller got"
	case !killed && t.requested != t.completed:
		return "a call has no result in the log"
	case !killed && !answered && !c.Leave && t.requested > 0:
		return "a call was taken and not answered"
	case succeeded && c.writes() && t.applied == 0:
		return "an acknowledged write is lost"
	case t.applied > 0 && t.started == 0:
		return "a write has no intent in the log"
	case t.applied > 0 && (c.Kind == sdk.KindDenied || c.Kind == sdk.KindProviderFailure || c.Kind == sdk.KindInterrupt):
		return "a write is stored that was said to be safe to repeat"
	}
	return ""
}
