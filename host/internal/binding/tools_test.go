package binding_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

// args are the arguments of a test tool: the step to do, and the arguments of the call that the step relays, if
// any.
type args struct {
	step
	Then *args `json:"then,omitempty"`
}

func relay(tool string, then args) args { return args{step{Do: "relay", Text: tool}, &then} }
func do(action string) args             { return args{step: step{Do: action}} }
func say(text string) args              { return args{step: step{Do: "say", Text: text}} }

// pkg returns a package with the tools ID_write and the read-only ID_read.
func pkg(id string) testplugin.Spec {
	spec := hosttest.Package(id, id+"_write", id+"_read")
	spec.Tools[1].ReadOnly = true
	return spec
}

// newSite returns a test project in which each package asks for the tools permission.
func newSite(t *testing.T, yaml string, packages ...testplugin.Spec) *hosttest.Site {
	t.Helper()
	site := hosttest.New(t, yaml, packages...)
	for _, spec := range packages {
		site.Declare(spec.ID, spec, map[string]any{"permissions": []string{"tools"}})
	}
	return site
}

// logOf closes the run, and returns its log as a line for each event.
func logOf(t *testing.T, site *hosttest.Site, run *hosttest.Run) string {
	t.Helper()
	if err := run.Close(); err != nil {
		t.Fatal(err)
	}
	state, err := host.OpenState(site.File, &site.Options)
	if err != nil {
		t.Fatal(err)
	}
	defer state.Close()
	var log strings.Builder
	for e, err := range state.Log(t.Context(), run.SessionID(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		log.WriteString(e.Kind + " " + string(e.Data) + "\n")
	}
	return log.String()
}

func TestReach(t *testing.T) {
	site := newSite(t, `packages:
  - {source: ./a, grants: {tools: [a_*, b_*]}, limits: {subRequests: 12}}
  - {source: ./b, grants: {tools: ["*"]}}
  - {source: ./c}`, pkg("a"), pkg("b"), pkg("c"))
	h := site.Start()
	run, narrow := h.Run(nil), h.Run(&host.RunOptions{Only: []string{"b_write", "c_read"}})

	t.Log("the grant")
	run.Call("a_write", relay("b_write", say("hi"))).Is("hi")
	run.Call("a_write", relay("c_write", say("hi"))).Fails(sdk.KindRecoverable, "governance_denied", "beyond the caller's tools grant")
	run.Call("a_write", do("relay-list")).Is("a_write a_read b_write b_read")
	run.Call("c_write", relay("a_write", say("hi"))).Fails(sdk.KindRecoverable, "has no tools grant")

	t.Log("the outer caller's tools")
	run.Call("b_write", relay("c_write", say("hi"))).Is("hi")
	run.Call("a_write", relay("b_write", relay("c_write", say("hi")))).Fails(sdk.KindRecoverable, "beyond the caller's tools grant")
	narrow.Call("b_write", relay("c_read", say("hi"))).Is("hi")
	narrow.Call("b_write", relay("c_write", say("hi"))).Fails(sdk.KindRecoverable, "not among this run's tools")

	t.Log("a process for each set of tools")
	full, viaA, few := run.Call("b_write", do("pid")).OK(), run.Call("a_write", relay("b_write", do("pid"))).OK(), narrow.Call("b_write", do("pid")).OK()
	if full == viaA || full == few || viaA == few {
		t.Errorf("callers with different tools share a process: %s, %s, %s", full, viaA, few)
	}
	h.Run(nil).Call("b_read", do("pid")).Is(full)
	// Package c has no tools grant, so runs that may call different tools can share its process.
	narrow.Call("c_read", do("pid")).Is(run.Call("c_read", do("pid")).OK())

	t.Log("a read-only caller")
	run.Call("a_read", relay("b_read", say("hi"))).Is("hi")
	run.Call("a_read", relay("b_write", say("hi"))).Fails(sdk.KindRecoverable, "its caller is read-only")

	t.Log("a call that has ended")
	run.Call("a_write", do("relay-keep")).OK()
	late := relay("b_write", say("hi"))
	late.Do = "relay-kept"
	run.Call("a_write", late).Fails(sdk.KindRecoverable, "only during a call")

	t.Log("one budget for the tree")
	tree := relay("b_write", relay("b_read", say("hi")))
	tree.N, tree.Then.N = 3, 3
	run.Call("a_write", tree).Is("hi")
	tree.N, tree.Then.N = 1, 12
	run.Call("a_write", tree).Fails(sdk.KindRecoverable, "used its 12 sub-requests")

	t.Log("a tool that calls itself")
	run.Call("b_write", step{Do: "relay", Text: "b_write"}).Fails(sdk.KindRecoverable, "nested 8 deep")

	t.Log("a crash after effects")
	crash := relay("b_write", say("hi"))
	crash.Do = "relay-and-exit"
	run.Call("a_write", crash).Fails(sdk.KindOutcomeUnknown, "These effects had begun: tools.call b_write.")
	crash.Text = "b_read"
	unseen := run.Call("a_write", crash)
	unseen.Fails(sdk.KindOutcomeUnknown)
	if !strings.HasSuffix(unseen.Content, "check before calling it again.") {
		t.Errorf("with no effect seen, the result lists some or rules them out: %s", unseen.Content)
	}

	hosttest.Contains(t, logOf(t, site, run), `"by":"a","tool":"b_write"`, `"by":"admission"`,
		`"package":"c","operation":"tools.call","refused":"package c has no tools grant`)
}

func TestHookSkipsItsOwnCalls(t *testing.T) {
	site := newSite(t, `packages:
  - {source: ./a}
  - {source: ./g, grants: {tools: ["*"]}, hooks: {onFailure: block}, config: {pre: {do: relay, text: a_write}}}`,
		pkg("a"), hosttest.Package("g", testplugin.Pre))
	run := site.Start().Run(nil)
	run.Call("a_read", do("count")).Is("2")
	if log := logOf(t, site, run); strings.Count(log, "hook_applied") != 1 || strings.Count(log, "tool_completed") != 2 {
		t.Errorf("want two calls and one turn of the hook:\n%s", log)
	}
}

func TestTheLogLacksWhatARedactorHasNotSeen(t *testing.T) {
	for event, logged := range map[string]bool{"pre": true, "post": false} {
		site := newSite(t, `packages:
  - {source: ./a}
  - {source: ./r, grants: {tools: ["*"]}, config: {`+event+`: {do: relay, text: a_read}}}`,
			pkg("a"), hosttest.Package("r", testplugin.Pre, testplugin.Post))
		run := site.Start().Run(nil)
		run.Call("a_write", args{step: step{Do: "count"}, Then: &args{step: step{Do: "say", Text: "ab", N: 4}}}).OK()
		if log := logOf(t, site, run); strings.Contains(log, "abababab") != logged {
			t.Errorf("for a call by a %s hook, want logged = %v:\n%s", event, logged, log)
		}
	}
}

func TestHooksThatCallEachOtherEndWithAnError(t *testing.T) {
	const guard = `grants: {tools: ["*"]}, hooks: {onFailure: block}, config: {pre: {do: relay, text: a_read}}`
	site := newSite(t, "packages: [{source: ./a}, {source: ./g, "+guard+"}, {source: ./h, "+guard+"}]",
		pkg("a"), hosttest.Package("g", testplugin.Pre), hosttest.Package("h", testplugin.Pre))
	run := site.Start().Run(nil)
	run.Call("a_read", say("hi")).Fails(sdk.KindHookFailed, "package g")
	hosttest.Contains(t, logOf(t, site, run), "may be calling each other")
}

func TestNestedCallsRunUnderBusyAncestors(t *testing.T) {
	// Each of 255 outer calls makes a nested call to the same package. Those outer calls and their arguments fill
	// the limit on what a package is sent at once, and the nested calls must run all the same.
	const ancestors = 255
	arrived, proceed := make(chan struct{}), make(chan struct{})
	site := newSite(t, `packages: [{source: ./a, grants: {tools: ["*"]}, limits: {deadline: 2m}}]
policy: {rules: [{tool: a_read, action: ask}]}`, pkg("a"))
	run := site.Start().Run(&host.RunOptions{Approve: func(context.Context, host.Approval) (bool, error) {
		arrived <- struct{}{}
		<-proceed
		return true, nil
	}})
	var results []<-chan hosttest.Result
	for range ancestors + 1 {
		results = append(results, run.Go(t.Context(), "a_write", relay("a_read", say("hi"))))
	}
	for range ancestors {
		<-arrived
	}
	close(proceed)
	<-arrived
	for _, result := range results {
		(<-result).Is("hi")
	}
}

func TestNestedAskPausesTheDeadlinesAboveIt(t *testing.T) {
	site := newSite(t, `packages: [{source: ./a, grants: {tools: ["*"]}, limits: {deadline: 2s}}]
policy: {rules: [{tool: a_read, action: ask}]}`, pkg("a"))
	asked, answer := make(chan struct{}), make(chan bool)
	run := site.Start().Run(&host.RunOptions{Approve: func(context.Context, host.Approval) (bool, error) {
		close(asked)
		return <-answer, nil
	}})
	paused := run.Go(t.Context(), "a_write", relay("a_write", relay("a_read", say("hi"))))
	select {
	case <-asked:
	case <-time.After(time.Minute):
		t.Fatal("nobody was asked")
	}
	// The first call is waiting for approval. A second call with the same 2s deadline now times out, which shows
	// that the first would have timed out too if its deadline had not been paused.
	run.Call("a_write", do("wait")).Fails(sdk.KindOutcomeUnknown, "deadline of 2s")
	answer <- true
	(<-paused).Is("hi")
}

func TestTheLogHoldsWhatARedactorLeft(t *testing.T) {
	for hook, leaks := range map[string]bool{"{}": true, "{do: strike, text: ab}": false, "{do: fail}": false} {
		site := newSite(t, `packages:
  - {source: ./a, grants: {tools: ["*"]}}
  - {source: ./r, hooks: {onFailure: block}, config: {post: `+hook+`}}`, pkg("a"), hosttest.Package("r", testplugin.Post))
		run := site.Start().Run(nil)
		res := run.Call("a_write", relay("a_read", args{step: step{Do: "say", Text: "ab", N: 4}}))
		if log := logOf(t, site, run); strings.Contains(log, "abababab") != leaks || strings.Contains(res.Content, "abababab") != leaks {
			t.Errorf("with the hook %s, the result is %q and the log holds:\n%s", hook, res.Content, log)
		}
	}
}
