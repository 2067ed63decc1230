package hosttest

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/sdk"
)

// A Host is an open host whose methods fail the test on an error.
type Host struct {
	*host.Host
	t testing.TB
}

// Run begins a run that lasts until the test ends.
func (h *Host) Run(opts *host.RunOptions) *Run {
	h.t.Helper()
	run, err := h.Begin(h.t.Context(), opts)
	must(h.t, err)
	h.t.Cleanup(func() { must(h.t, run.Close()) })
	return &Run{Run: run, t: h.t}
}

// Unclosed begins a run that the test itself must close.
func (h *Host) Unclosed() *Run {
	h.t.Helper()
	run, err := h.Begin(h.t.Context(), nil)
	must(h.t, err)
	return &Run{Run: run, t: h.t}
}

// A Run makes tool calls. Arguments that are a string are sent as JSON text, and any other value is encoded first.
// Any goroutine may use it.
type Run struct {
	*host.Run
	t testing.TB
}

// Call calls a tool under the test's context.
func (r *Run) Call(tool string, args any) Result {
	r.t.Helper()
	return r.CallContext(r.t.Context(), tool, args)
}

// CallContext makes a call under ctx.
func (r *Run) CallContext(ctx context.Context, tool string, args any) Result {
	r.t.Helper()
	raw, err := json.Marshal(args)
	if text, ok := args.(string); ok {
		raw = []byte(text)
	}
	var res *sdk.Result
	if err == nil {
		res, err = r.Run.Call(ctx, tool, raw)
	}
	if err != nil {
		r.t.Errorf("call %s: %v", tool, err)
		return Result{t: r.t}
	}
	return Result{Result: *res, t: r.t}
}

// Go begins a call in the background. Receive its result before the test ends.
func (r *Run) Go(ctx context.Context, tool string, args any) <-chan Result {
	result := make(chan Result, 1)
	go func() { result <- r.CallContext(ctx, tool, args) }()
	return result
}

// A Result is a call's result, with assertions.
type Result struct {
	sdk.Result
	t testing.TB
}

// OK asserts a success, and returns its content.
func (r Result) OK() string {
	r.t.Helper()
	if r.IsError {
		r.t.Errorf("got an error of kind %s, want a success: %.500s", r.ErrorKind, r.Content)
	}
	return r.Content
}

// Is asserts a success with exactly this content.
func (r Result) Is(content string) {
	r.t.Helper()
	if got := r.OK(); !r.IsError && got != content {
		r.t.Errorf("got %.500q, want %.500q", got, content)
	}
}

// Fails asserts an error of this kind, whose content has every part.
func (r Result) Fails(kind sdk.ErrorKind, parts ...string) {
	r.t.Helper()
	if !r.IsError || r.ErrorKind != kind {
		r.t.Errorf("got isError %v and kind %q, want an error of kind %s: %.500s", r.IsError, r.ErrorKind, kind, r.Content)
		return
	}
	Contains(r.t, r.Content, parts...)
}

// Contains asserts that text has every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}

// Eventually polls until holds reports true. It is for a state that no event announces.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// For returns the same host, for a subtest: its runs report to t, and end with it.
func (h *Host) For(t testing.TB) *Host { return &Host{Host: h.Host, t: t} }
