package binding

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A Call is what bindings know of the tool call or hook that a request came with. The host puts the Call in the
// context of its own request to the package, so the package can neither name nor forge one.
type Call struct {
	caller.Caller
	// ID is the id of the tool call. It is empty in a hook of one of the agent's events.
	ID string
	// ReadOnly makes bindings refuse whatever has effects.
	ReadOnly bool
	// Outer is the call that made this one through the tools binding, or nil.
	Outer *Call
	// Budget limits the number of sub-requests, such as HTTP requests and nested tool calls. The outermost tool
	// call and all the calls nested in it share one Budget.
	Budget *Budget
	Run    Run
	// Commit, if set, writes the session's log to disk. [Use.Effect] calls it, so that a binding changes nothing
	// until the log entry for that change is stored.
	Commit func() error
	// Model is the run's model, with its token budget.
	Model *llm.Client
	// Trace is set in a speculative tool call, which is made before the model asks for it. It records what the
	// call reads, so that a stale result can be detected.
	Trace *Trace

	progress *progressFeed // Nil in a hook.

	mu      sync.Mutex
	effects []string
	notes   []string
	// refusals holds the first few things that the call's package has been refused in it.
	refusals []advice.Refusal
}

// A Run is what a binding may use of the run in which a tool call is made: the session's log and the other tools.
type Run interface {
	// Log appends to the session's journal.
	Log(journal.Data)
	// Flush returns once all that has been logged would survive the death of the host.
	Flush(ctx context.Context) error
	// Tools returns the tools that the caller may call and that match patterns.
	Tools(patterns []string) []sdk.Tool
	// ToolsKey returns a string that two runs share if and only if Tools returns the same for both.
	ToolsKey(patterns []string) string
	// CallTool calls the named tool through the whole pipeline, on behalf of the package whose id is by. Only the
	// tools in Tools(patterns) can be called. It returns nil if the caller is a script that is being run
	// speculatively, and the tool may not be called ahead of time.
	CallTool(ctx context.Context, by string, patterns []string, name string, arguments []byte) *sdk.Result
	// Tell masks a notification, passes it through the tools/post-execute hooks, and delivers it to the call's
	// client. It drops the notification if there is no client, or if the hooks do not let it pass.
	Tell(context.Context, caller.Message)
	// Ask is like Tell for requests, and returns the client's result for each. The call's deadlines stand still
	// while the client answers.
	Ask(context.Context, []caller.Message) ([]json.RawMessage, error)
	// Reviewed reports whether any tools/post-execute hook sees the call, or a call above it.
	Reviewed() bool
}

type callKey struct{}

// WithCall returns a context that carries c. Binding requests that arrive under that context are treated as part
// of the tool call or hook c.
func WithCall(ctx context.Context, c *Call) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// CallOf returns the call in ctx, or nil.
func CallOf(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

// Depart waits until the session's log is stored. A binding calls it after logging a request and before the
// request leaves the machine, so that a host that is killed leaves a record of all that others may have seen.
func (c *Call) Depart(ctx context.Context) error {
	if err := c.Run.Flush(ctx); err != nil {
		return fmt.Errorf("nothing was sent, because the call could not be logged: %w", err)
	}
	return nil
}

const maxEffects = 20

// Effects describes the first few changes, such as file writes, that this tool call and the calls nested in it
// have begun.
func (c *Call) Effects() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.effects)
}

// AddEffect records that this tool call has begun a change, such as a file write. The change is also recorded for
// each call that this one is nested in.
func (c *Call) AddEffect(effect string) {
	for ; c != nil; c = c.Outer {
		c.mu.Lock()
		if len(c.effects) < maxEffects {
			c.effects = append(c.effects, effect)
		} else if len(c.effects) == maxEffects {
			c.effects = append(c.effects, "and more")
		}
		c.mu.Unlock()
	}
}

// A Budget counts the sub-requests, such as HTTP requests and nested calls, that a call and all below it make.
type Budget struct {
	Limit int
	// Outer, if set, is an enclosing budget that is charged for the same sub-requests.
	Outer *Budget
	spent atomic.Int64
}

// Spent returns how many sub-requests have been charged to the budget.
func (b *Budget) Spent() int { return int(b.spent.Load()) }

// Take charges n sub-requests to the budget. If fewer than n are left in it, Take charges none and reports false.
func (b *Budget) Take(n int) bool {
	for {
		spent := b.spent.Load()
		if spent+int64(n) > int64(b.Limit) {
			return false
		}
		if b.spent.CompareAndSwap(spent, spent+int64(n)) {
			return b.Outer == nil || b.Outer.Take(n)
		}
	}
}
