package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
)

// Standing holds the tools that a person has allowed for the rest of one session. Its invariants are:
//
//   - A standing answer takes the place of a question and of nothing else. The call has already passed the policy's
//     denials, arguments and rates, and the hooks.
//   - The session's log is the only record of the answers, so they hold in any process that continues the session.
//   - An answer is for a tool as it was then. It lapses while the tool's code, settings or grants are different.
//   - An answer reaches down to the session's sub-agents, which have no more authority than the session. It never
//     reaches up, since what was harmless in a sub-agent's worktree may not be so in the real folder. Nor does it
//     reach a sub-agent that a plugin or a hook starts, which could otherwise make their calls for them.
//
// Standing is safe for concurrent use.
type Standing struct {
	db     store.Store
	log    *journal.Writer
	parent *Standing // The answers of the session that started this one. It is nil if they do not apply.

	mu      sync.Mutex
	allowed map[string]bool // The fingerprints of the allowed tools.
	loaded  bool            // The answers of the session's earlier owners have been read.
}

// NewStanding returns the standing answers of the session that log writes to db.
func NewStanding(db store.Store, log *journal.Writer) *Standing {
	return &Standing{db: db, log: log, allowed: map[string]bool{}}
}

// child returns the standing answers of a sub-agent that writes to log, and that is started within ctx.
func (s *Standing) child(ctx context.Context, log *journal.Writer) *Standing {
	child := NewStanding(s.db, log)
	if spawn := scopeOf(ctx); spawn == nil || spawn.owner.byModelOrScript() {
		child.parent = s
	}
	return child
}

func (s *Standing) add(callID string, t *Tool, by journal.Responder) {
	e := journal.ToolAllowed{CallID: callID, Tool: t.Name, Fingerprint: t.fingerprint(), Responder: by}
	s.log.Append(e)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowed[e.Fingerprint] = true
}

func (s *Standing) allows(ctx context.Context, t *Tool) bool {
	fingerprint := t.fingerprint()
	for ; s != nil; s = s.parent {
		if s.has(ctx, fingerprint) {
			return true
		}
	}
	return false
}

func (s *Standing) has(ctx context.Context, fingerprint string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The log is read only now, since most sessions never ask a question. If reading fails, a person is asked
	// again, and the next question tries the log again.
	if !s.loaded {
		s.loaded = s.load(ctx) == nil
	}
	return s.allowed[fingerprint]
}

func (s *Standing) load(ctx context.Context) error {
	for e, err := range journal.Read(ctx, s.db, s.log.Session().ID, 0) {
		if err != nil {
			return err
		}
		if e.Kind != journal.KindToolAllowed {
			continue
		}
		if answer, err := journal.Decode[journal.ToolAllowed](e); err == nil {
			s.allowed[answer.Fingerprint] = true
		}
	}
	return nil
}

// fingerprint returns a hash of the tool's name, of its declaration and of the package that serves it.
func (t *Tool) fingerprint() string {
	declared, _ := json.Marshal(t.Tool) // Marshal can fail only on a local tool's output schema, and the name follows.
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(declared, "%q %q", t.Name, t.Instance)))
}

// byModelOrScript reports whether the call is the run's own, or is made by the run's scripts. A standing answer covers
// only those calls. A plugin's or a hook's call is somebody else's code at work, which the person did not have in mind.
func (c *Call) byModelOrScript() bool {
	for s := c.from; s != nil; s = s.owner.from {
		if s.hook != nil || !s.owner.tool.Script {
			return false
		}
	}
	return true
}
