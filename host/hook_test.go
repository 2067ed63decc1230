package host_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

var (
	hello   = step{Do: "say", Text: "hello"}
	failing = step{Do: "fail", Text: "oops"}
	denyByH = args{Step: hello, Pre: steps{"h": {Do: "deny", Text: "no"}}}
)

func hookedBy(settings string) string {
	return "packages: [{source: ./a}, {source: ./h, hooks: {" + settings + "}}]"
}

// newFailures returns a function that gives the failures stored since its last use.
func newFailures(s *hosttest.Site) func() []host.StoredFailure {
	seen := 0
	return func() []host.StoredFailure {
		fresh := s.Failures()[seen:]
		seen += len(fresh)
		return fresh
	}
}

func wantStored(t *testing.T, stored []host.StoredFailure, event, message string) {
	t.Helper()
	if len(stored) != 1 {
		t.Errorf("stored %+v, want one failure that says %q", stored, message)
		return
	}
	if f := stored[0]; f.PackageID != "h" || string(f.Event) != event || f.GenerationID == "" || f.Time.IsZero() || !strings.Contains(f.Message, message) {
		t.Errorf("stored %+v, want a failure of h in %s that says %q", f, event, message)
	}
}

func TestHooksRunInPackageOrder(t *testing.T) {
	t.Parallel()
	a := hosttest.Package("a", "echo", "other", pre, post)
	s := hosttest.New(t, `
packages:
  - {source: ./c, config: {post: {do: append, text: c}}, hooks: {tools: ["ec*"]}}
  - {source: ./a, config: {post: {do: append, text: a}}}
  - {source: ./b, config: {post: {do: append, text: b}}}`, a, hosttest.Package("b", pre, post), hosttest.Package("c", pre, post))
	s.Declare("a", a, map[string]any{"dependencies": map[string]string{"b": "^1.0.0"}})
	run := s.Start().Run(nil)

	run.Call("echo", hello).Is("hellocba") // Package a depends on b, so the hook of b runs first.
	run.Call("other", hello).Is("helloba")
	run.Call("echo", failing).Fails(sdk.KindRecoverable, "oopscba")
	denials := steps{"a": {Do: "deny", Text: "third"}, "b": {Do: "deny", Text: "second"}, "c": {Do: "deny", Text: "first"}}
	run.Call("echo", args{Pre: denials}).Fails(sdk.KindDenied, "denied by c: first")
	run.Call("other", args{Pre: denials}).Fails(sdk.KindDenied, "denied by b: second")
}

func TestAFailedHookIsRecordedAndSkippedOrBlocks(t *testing.T) {
	t.Parallel()
	faults := map[string]step{
		"oops":            failing,
		"panic: oops":     {Do: "panic", Text: "oops"},
		"exit status 7":   {Do: "exit"},
		"deadline of 1.5": {Do: "wait"},
	}
	for onFailure, setting := range map[string]string{"skip": ", onFailure: skip", "block": ", onFailure: block", "default": ""} {
		t.Run(onFailure, func(t *testing.T) {
			t.Parallel()
			s := hosttest.New(t, hookedBy("deadline: 1500ms"+setting), hosttest.Package("a", "echo"), hosttest.Package("h", pre, post))
			run, stored := s.Start().Run(nil), newFailures(s)
			for message, fault := range faults {
				before := run.Call("echo", args{Step: hello, Pre: steps{"h": fault}})
				wantStored(t, stored(), pre, message)
				after := run.Call("echo", args{Step: hello, Post: steps{"h": fault}})
				wantStored(t, stored(), post, message)
				if onFailure == "skip" {
					before.Is("hello")
					after.Is("hello")
				} else {
					before.Fails(sdk.KindHookFailed, "did not run", "package h")
					after.Fails(sdk.KindHookFailed, "withheld", "package h")
					if told := before.Content + after.Content; strings.Contains(told, "hello") || strings.Contains(told, "oops") {
						t.Errorf("the caller learns the result or the hook's words: %s", told)
					}
				}
				// After the failure, the hooks still work for the next call.
				run.Call("echo", args{Step: hello, Post: steps{"h": {Do: "append", Text: "!"}}}).Is("hello!")
			}
			run.Call("echo", args{Pre: steps{"h": {Do: "change-call", Text: `{"do":"exit"}`}}})
			wantStored(t, stored(), pre, "may not change the call")
		})
	}
}

func TestAHookThatRunsOutOfMemoryBlocksByDefault(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("memory is limited only on Linux")
	}
	s := hosttest.New(t, "packages: [{source: ./a}, {source: ./h, limits: {memory: 64MiB}}]",
		hosttest.Package("a", "echo"), hosttest.Package("h", pre, post))
	run, stored := s.Start().Run(nil), newFailures(s)
	greedy := steps{"h": {Do: "allocate", N: 128}}
	run.Call("echo", args{Step: hello, Pre: greedy}).Fails(sdk.KindHookFailed, "did not run")
	wantStored(t, stored(), pre, "memory")
	run.Call("echo", args{Step: hello, Post: greedy}).Fails(sdk.KindHookFailed, "withheld")
	wantStored(t, stored(), post, "memory")
	run.Call("echo", hello).Is("hello")
}

func TestWhatAReplacementMayDo(t *testing.T) {
	t.Parallel()
	h := hosttest.Package("h", pre, post)
	h.Mode = testplugin.Raw
	s := hosttest.New(t, hookedBy("onFailure: block"), hosttest.Package("a", "echo", pre), h)
	run, stored := s.Start().Run(nil), newFailures(s)
	replace := func(value string) step { return step{Do: "replace", Text: value} }
	// value is a ToolResult in protobuf's JSON form, where content is base64.
	review := func(tool step, value string) hosttest.Result {
		return run.Call("echo", args{Step: tool, Post: steps{"h": {Do: "result", Text: value}}})
	}

	for _, nonsense := range []step{
		{Do: "outcome", N: 0}, {Do: "outcome", N: 99}, replace(``), replace(`null`), replace(`{}`), replace(`{"denied":`),
		replace(`{"denied":"yes","result":7}`), replace(`{"denied":true,"denied":false,"result":{},"result":{}}`),
	} {
		run.Call("echo", args{Pre: steps{"h": nonsense}}).Fails(sdk.KindHookFailed)
		wantStored(t, stored(), pre, "")
	}
	for _, nonsense := range []step{{Do: "outcome", N: 0}, {Do: "outcome", N: 99}, replace("\n\x7f"), replace(`{"denied":`)} {
		run.Call("echo", args{Post: steps{"h": nonsense}}).Fails(sdk.KindHookFailed)
		wantStored(t, stored(), post, "")
	}

	run.Call("echo", args{Pre: steps{"a": {Do: "deny", Text: "no"}, "h": replace(`{"denied":false}`)}}).Fails(sdk.KindDenied, "by a: no")
	wantStored(t, stored(), pre, "may not lift a denial")
	review(failing, `{"content":"ZmluZQ=="}`).Fails(sdk.KindHookFailed)
	wantStored(t, stored(), post, "may not make an error a success")
	review(hello, `{"attachments":[{"mediaType":"png"}]}`).Fails(sdk.KindHookFailed)
	wantStored(t, stored(), post, "media type")

	swap := replace(`{"denied":false,"call":{"arguments":{"do":"exit"}},"arguments":{"do":"exit"}}`)
	run.Call("echo", args{Step: hello, Pre: steps{"h": swap}}).Is("hello")
	review(hello, `{"content":"ZWRpdGVk"}`).Is("edited")
	review(hello, `{"content":"dW5maXQ=","isError":true}`).Fails(sdk.KindRecoverable, "unfit")
	review(hello, `{"isError":true,"errorKind":"timeout"}`).Fails(sdk.KindRecoverable)
	review(hello, `{"isError":true,"errorKind":"governance_denied"}`).Fails(sdk.KindRecoverable)
	review(step{Do: "exit"}, `{"content":"cmV0cnk=","isError":true,"errorKind":"recoverable"}`).Fails(sdk.KindOutcomeUnknown, "retry")
	if left := stored(); len(left) > 0 {
		t.Errorf("allowed replacements were recorded as failures: %+v", left)
	}
}

func TestOnlyASkippableHookIsBypassed(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, hookedBy("onFailure: skip"), hosttest.Package("a", "echo"), hosttest.Package("h", pre))
	fail := args{Step: hello, Pre: steps{"h": failing}}
	run := s.Start().Run(nil)
	for range 2 { // A success resets the count of failures in a row, so the hook is not bypassed.
		run.Call("echo", fail).Is("hello")
		run.Call("echo", fail).Is("hello")
		run.Call("echo", denyByH).Fails(sdk.KindDenied)
	}
	for range 3 {
		run.Call("echo", fail).Is("hello")
	}
	run.Call("echo", denyByH).Is("hello")
	wantStored(t, s.Failures()[6:], pre, "is bypassed for 30s")
	hosttest.Contains(t, s.Log(), "a failing hook was bypassed")

	s.Compose(hookedBy(""))
	run = s.Open().Run(nil)
	for range 5 {
		run.Call("echo", fail).Fails(sdk.KindHookFailed)
	}
	run.Call("echo", denyByH).Fails(sdk.KindDenied)
	run.Call("echo", step{Do: "count"}).Is("1")
}

// hookWithDoor starts a composition whose hook package also has a tool, which its hook does not see.
func hookWithDoor(t *testing.T) (*hosttest.Site, *hosttest.Host) {
	t.Helper()
	s := hosttest.New(t, hookedBy("tools: [echo], onFailure: skip"), hosttest.Package("a", "echo"), hosttest.Package("h", "door", pre))
	return s, s.Start()
}

func TestOneCrashCountsOnce(t *testing.T) {
	t.Parallel()
	_, h := hookWithDoor(t)
	run := h.Run(nil)
	var calls []<-chan hosttest.Result
	for range 5 {
		calls = append(calls, run.Go(t.Context(), "echo", args{Step: hello, Pre: steps{"h": {Do: "wait"}}}))
	}
	run.Call("door", step{Do: "waiting", N: len(calls)}).OK()
	run.Call("door", step{Do: "exit"}).Fails(sdk.KindOutcomeUnknown)
	for _, call := range calls {
		(<-call).Is("hello")
	}
	run.Call("echo", denyByH).Fails(sdk.KindDenied)
}

func TestLeavingIsNoFailureOfTheHook(t *testing.T) {
	t.Parallel()
	s, h := hookWithDoor(t)
	run, waiting := h.Run(nil), args{Step: step{Do: "count"}, Pre: steps{"h": {Do: "wait"}}}
	for range 4 {
		ctx, cancel := context.WithCancel(t.Context())
		call := run.Go(ctx, "echo", waiting)
		run.Call("door", step{Do: "waiting", N: 1}).OK()
		cancel()
		(<-call).Fails(sdk.KindInterrupt, "did not run")
		run.Call("door", step{Do: "waiting", N: 0}).OK()
	}
	run.Call("echo", step{Do: "count"}).Is("1")

	call := run.Go(t.Context(), "echo", waiting)
	run.Call("door", step{Do: "waiting", N: 1}).OK()
	check(t, h.Close())
	(<-call).Fails(sdk.KindInterrupt, "did not run")
	if stored := s.Failures(); len(stored) > 0 {
		t.Errorf("stored %+v", stored)
	}
}

// The result must not be an interrupt, since that would tell the caller that the call is safe to repeat.
func TestLeavingAfterTheToolRanIsAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, hookedBy("tools: [echo]"), hosttest.Package("a", "echo"), hosttest.Package("h", "door", post))
	run := s.Start().Run(nil)
	ctx, cancel := context.WithCancel(t.Context())
	call := run.Go(ctx, "echo", args{Step: step{Do: "count"}, Post: steps{"h": {Do: "wait"}}})
	run.Call("door", step{Do: "waiting", N: 1}).OK()
	cancel()
	(<-call).Fails(sdk.KindOutcomeUnknown, "was run")
	run.Call("echo", step{Do: "count"}).Is("2")
}

// If hooks could not take the largest result, whoever can pad a result could get it past a redactor.
func TestAHookSeesTheLargestCallAndResult(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, hookedBy(""), hosttest.Package("a", "echo"), hosttest.Package("h", post))
	const n = 15 << 20
	padded := args{Step: step{Do: "say", Text: "\x01", N: n}, Post: steps{"h": {Do: "append", Text: "!"}, "pad": {Text: strings.Repeat("x", n)}}}
	if got := s.Start().Run(nil).Call("echo", padded).OK(); len(got) != n+1 {
		t.Errorf("got %d bytes, want %d; stored: %v", len(got), n+1, s.Failures())
	}
}

func TestStoringFailures(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, hookedBy("onFailure: block"), hosttest.Package("a", "echo"), hosttest.Package("h", pre))
	h := s.Start()
	run := h.Unclosed()
	run.Call("echo", args{Pre: steps{"h": {Do: "fail", Text: "€", N: 5000}}}).Fails(sdk.KindHookFailed)
	wantStored(t, s.Failures(), pre, "€")
	for _, f := range s.Failures() {
		if len(f.Message) > 2048 || len(f.Message) < 2040 || !utf8.ValidString(f.Message) {
			t.Errorf("the message has %d bytes and ends in %q", len(f.Message), f.Message[len(f.Message)-3:])
		}
	}

	check(t, host.BreakStore(h.Host))
	run.Call("echo", args{Pre: steps{"h": failing}}).Fails(sdk.KindHookFailed)
	run.Call("echo", hello).Fails(sdk.KindProviderFailure, "did not run", "could not be logged")
	if run.Close() == nil {
		t.Error("closing the run does not say that events were lost")
	}
	hosttest.Contains(t, s.Log(), "a failure could not be stored", "oops")
}
