package sdktest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

// newPlugin is what a plugin's main function serves.
func newPlugin() *sdk.Plugin {
	type config struct {
		Greeting string `json:"greeting"`
	}
	type input struct {
		Name string `json:"name"`
	}
	p := sdk.New("greeter", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "greet"}, func(ctx context.Context, in input) (string, error) {
		c, err := sdk.Config[config](ctx)
		return c.Greeting + ", " + in.Name, err
	})
	p.OnPreExecute(func(_ context.Context, ev *sdk.PreExecute) error {
		if ev.Call.Name == "insult" {
			ev.Deny("be kind")
		}
		return nil
	})
	return p
}

func Example() {
	t := &standIn{} // A test would pass its own *testing.T.
	defer t.end()

	h := sdktest.New(t, newPlugin(), &sdktest.Options{Config: `{"greeting": "Hello"}`})
	fmt.Println(h.Call("greet", `{"name": "world"}`).Content)

	ev, err := h.PreExecute("insult", nil)
	if err != nil {
		t.Fatalf("the hook failed: %v", err)
	}
	fmt.Println(ev.Denied, ev.Reason)
	// Output:
	// Hello, world
	// true be kind
}

// This example tests that a plugin remembers what it stored, across a restart.
func ExampleStore() {
	t := &standIn{} // A test would pass its own *testing.T.
	defer t.end()

	visitors := func() *sdk.Plugin {
		p := sdk.New("visitors", "1.0.0")
		sdk.AddTool(p, sdk.Tool{Name: "visit"}, func(ctx context.Context, in struct{ Name string }) (string, error) {
			err := sdk.StoreSwap(ctx, in.Name, nil, []byte("seen"))
			if errors.Is(err, sdk.ErrConflict) {
				return "Welcome back", nil
			}
			return "Welcome", err
		})
		return p
	}
	var store sdktest.Store
	for range 2 {
		h := sdktest.New(t, visitors(), &sdktest.Options{Bindings: []sdktest.Binding{&store}})
		fmt.Println(h.Call("visit", `{"Name": "world"}`).Content)
	}
	fmt.Println(store.Get("world"))
	// Output:
	// Welcome
	// Welcome back
	// seen true
}

// A standIn replaces the testing.TB that an example does not get. It reports a failure by panicking.
type standIn struct {
	testing.TB
	cleanups []func()
}

func (*standIn) Helper()                           {}
func (*standIn) Context() context.Context          { return context.Background() }
func (*standIn) Output() io.Writer                 { return os.Stderr }
func (*standIn) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (s *standIn) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }

func (s *standIn) end() {
	for _, f := range s.cleanups {
		f()
	}
}
