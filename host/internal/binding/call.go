package binding

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A Call is what bindings know of the tool call or hook that a request came with. The host puts it
// in the context of its own request to the package, so the package can neither name nor forge one.
type Call struct {
	// ID is the id of the tool call, if there is one.
	ID string
	// ReadOnly refuses whatever has effects.
	ReadOnly bool
	// Isolation is the run's.
	Isolation Isolation
	// Outer is the call that made this one through the tools binding, or nil.
	Outer *Call
	// Budget is shared by the outermost call and all below it.
	Budget *Budget
	Run    Run
	// Commit, if set, puts the log on disk. An effect then waits for its own entry to be there.
	Commit func() error
	// Model is the run's model, with its token budget.
	Model *llm.Client
	// Trace, if set, is told what the call reads.
	Trace *Trace

	mu      sync.Mutex
	effects []string
}

// A Run is the run around a call, as far as that call may reach it.
type Run interface {
	// Log appends to the session's journal.
	Log(journal.Data)
	// Flush returns once what has been logged would survive the death of the host.
	Flush(ctx context.Context) error
	// Session returns the session's id.
	Session() string
	// Tools returns the tools that the caller may call and that match patterns.
	Tools(patterns []string) []sdk.Tool
	// ToolsKey is equal for two runs if and only if Tools is.
	ToolsKey(patterns []string) string
	// CallTool takes a call by a package through the whole pipeline, limited to Tools(patterns).
	// It returns nil to a shadow whose call may not be made ahead of time.
	CallTool(ctx context.Context, by string, patterns []string, name string, arguments []byte) *sdk.Result
}

type callKey struct{}

// WithCall returns a context under which a package's requests are served for c.
func WithCall(ctx context.Context, c *Call) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// CallOf returns the call in ctx, or nil.
func CallOf(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

// Depart must come before anything leaves the machine for c, and after the entry that says so. It
// stores the log, so that a host that is killed leaves a record of all that others may have seen.
func (c *Call) Depart(ctx context.Context) error {
	if err := c.Run.Flush(ctx); err != nil {
		return fmt.Errorf("nothing was sent, because the call could not be logged: %w", err)
	}
	return nil
}

const maxEffects = 20

// Effects returns the first effects that this call and those below it have begun.
func (c *Call) Effects() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.effects)
}

// AddEffect notes that this call, and so each one above it, has begun an effect.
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

// A Budget counts the sub-requests of a tree of calls.
type Budget struct {
	Limit int
	// Outer, if set, is charged too.
	Outer *Budget
	spent atomic.Int64
}

// Spent returns how many have been taken.
func (b *Budget) Spent() int { return int(b.spent.Load()) }

// Take takes n sub-requests, or if there are fewer left, none.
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
