package testplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/sdk"
)

// A turn is one [Step] to perform, with the arguments or the event of the tool call or hook that performs it.
type turn struct {
	Step
	arguments []byte
	pre       *sdk.PreExecute  // pre is set only in the tools/pre-execute hook.
	post      *sdk.PostExecute // post is set only in the tools/post-execute hook.
	event     any              // In a hook for one of the agent's events, event points at that event.
}

// An action performs a step. A tool returns the action's string as its content, and a hook on a tool call drops it.
type action func(context.Context, *turn) (string, error)

func (t *turn) take(ctx context.Context) (string, error) {
	if t.Do == "" {
		return "", nil
	}
	act := actions[t.Do]
	if act == nil {
		return "", fmt.Errorf("testplugin has no action %q", t.Do)
	}
	return act(ctx, t)
}

// text returns the step's Text, repeated N times if N is set.
func (t *turn) text() string { return strings.Repeat(t.Text, max(t.N, 1)) }

var (
	count, waiting atomic.Int64
	released       = make(chan struct{})
	release        = sync.OnceFunc(func() { close(released) })
)

var actions = map[string]action{
	"arguments": func(_ context.Context, t *turn) (string, error) { return string(t.arguments), nil },
	"say":       func(_ context.Context, t *turn) (string, error) { return t.text(), nil },
	"size":      func(_ context.Context, t *turn) (string, error) { return strconv.Itoa(len(t.arguments)), nil },
	"pid":       func(context.Context, *turn) (string, error) { return strconv.Itoa(os.Getpid()), nil },
	"count":     func(context.Context, *turn) (string, error) { return fmt.Sprint(count.Add(1)), nil },
	"origin": func(ctx context.Context, _ *turn) (string, error) {
		origin, err := json.Marshal(sdk.OriginOf(ctx))
		return string(origin), err
	},

	"fail":  func(_ context.Context, t *turn) (string, error) { return "", errors.New(t.text()) },
	"fatal": func(_ context.Context, t *turn) (string, error) { return "", sdk.Fatal(errors.New(t.text())) },
	"panic": func(_ context.Context, t *turn) (string, error) { panic(t.text()) },
	"exit": func(context.Context, *turn) (string, error) {
		os.Exit(7)
		return "", nil
	},

	// The actions wait and hang both block until the action release runs, but only wait stops when it is cancelled.
	"wait": func(ctx context.Context, _ *turn) (string, error) { return wait(ctx) },
	"hang": func(ctx context.Context, _ *turn) (string, error) { return wait(context.WithoutCancel(ctx)) },
	"release": func(context.Context, *turn) (string, error) {
		release()
		return "", nil
	},
	// The action waiting blocks until exactly N calls are in wait or hang, and answers with the process id.
	"waiting": func(ctx context.Context, t *turn) (string, error) {
		for waiting.Load() != int64(t.N) && ctx.Err() == nil {
			time.Sleep(2 * time.Millisecond)
		}
		return strconv.Itoa(os.Getpid()), ctx.Err()
	},

	"spin": func(ctx context.Context, _ *turn) (string, error) {
		for ctx.Err() == nil {
			runtime.Gosched()
		}
		return "", ctx.Err()
	},
	// The action allocate holds N MiB for half a second, so that the host's memory monitor can see it.
	"allocate": func(_ context.Context, t *turn) (string, error) {
		memory := make([]byte, t.N<<20)
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
		time.Sleep(500 * time.Millisecond)
		return strconv.Itoa(len(memory) >> 20), nil
	},

	"read": func(_ context.Context, t *turn) (string, error) {
		content, err := os.ReadFile(t.Text)
		return string(content), err
	},
	"getenv": func(_ context.Context, t *turn) (string, error) { return os.Getenv(t.Text), nil },

	"deny":           edit(func(t *turn) { t.pre.Deny(t.text()) }),
	"deny-arguments": edit(func(t *turn) { t.pre.Deny(string(t.arguments)) }),
	"change-call":    edit(func(t *turn) { t.pre.Call.Arguments = []byte(t.Text) }),
	"append":         edit(func(t *turn) { t.post.Result.Content += t.text() }),
	"add-arguments":  edit(func(t *turn) { t.post.Result.Content += "\n" + string(t.arguments) }),
}

func edit(f func(*turn)) action {
	return func(_ context.Context, t *turn) (string, error) {
		f(t)
		return "", nil
	}
}

func wait(ctx context.Context) (string, error) {
	waiting.Add(1)
	defer waiting.Add(-1)
	select {
	case <-released:
		return "released", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
