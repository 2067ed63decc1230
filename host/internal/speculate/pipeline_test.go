package speculate_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/journal"
)

func TestPolicyMustAllowOutright(t *testing.T) {
	for _, c := range []struct {
		rule, want  string
		ended, asks int
	}{
		{"{tool: get, action: deny}", "governance_denied", 1, 0},
		{"{tool: get, action: ask}", "a", 1, 1},
		{"{tool: get, action: allow, rate: 1/1h}", "a", 1, 0}, // Speculation must leave the rate's only call for the real script.
		{"{tool: run_code, action: ask}", "a", 0, 1},
	} {
		r := newRig(t, setup{policy: c.rule})
		r.expect(`"`+c.want+`"`, func(w *reply) error {
			w.ahead(c.ended, `const a = await tools.get({k: "a"}).catch(e => e.kind);`)
			linger()
			r.expectRan()
			return w.end("return a")
		})
		if r.asked != c.asks {
			t.Errorf("%s: %d questions, want %d", c.rule, r.asked, c.asks)
		}
	}
}

func TestAHiddenToolIsNotCalledAhead(t *testing.T) {
	r := newRig(t, setup{})
	hider := hosttest.Package("hider", "agent/tool-exposure")
	r.Declare("hider", hider, nil)
	r.Install("hider", hider)
	r.Compose(setup{packages: filesPackage + ", {source: ./hider, config: {on: {agent/tool-exposure: {do: hide, text: get}}}}"}.yaml())
	r.host = r.Start()
	r.expect(`"refused"`, func(w *reply) error {
		w.ahead(1, `await tools.read_file({path: "a.txt"}); let a; try { a = await tools.get({k: "a"}) } catch { a = "refused" };`)
		linger()
		return w.end("return a")
	})
	r.expectRan()
}

func TestHooksSeeASpeculativeCallAndThenItsClaim(t *testing.T) {
	r := newRig(t, setup{packages: guardPackage})
	r.values["a"] = "hunter2"
	r.expect(`"***/false"`, func(w *reply) error {
		w.ahead(2, getA+`await tools.get({k: a});`)
		return w.end("return a")
	})
	r.expectRan("get a", "get ***/true", "get ***/false")
	r.expectFigures(1, 1, 1)
	for _, e := range r.events {
		if strings.Contains(string(e.Data), "hunter2") {
			t.Errorf("the raw result is logged: %s", e.Data)
		}
	}
	if n := len(logged[journal.ToolRequested](r)); n != 3 {
		t.Errorf("%d calls are logged as requested, want the script and its two", n)
	}

	for key, ran := range map[string][]string{"forbidden": nil, "second thoughts": {"get second thoughts"}} {
		r.expect(`"governance_denied"`, func(w *reply) error {
			w.ahead(1, `const a = await tools.get({k: "`+key+`"}).catch(e => e.kind);`)
			return w.end("return a")
		})
		r.expectRan(ran...)
	}
}

func TestASpeculativeHookHasNoEffectsAndTripsNoBreaker(t *testing.T) {
	r := newRig(t, setup{packages: guardPackage})
	effects := func() int {
		return len(slices.DeleteFunc(logged[journal.BindingUsed](r), func(u journal.BindingUsed) bool { return !u.Effect }))
	}
	r.expect(`"audited/false"`, func(w *reply) error {
		// A shadow stops at its first failure, so the reply restarts to make the hook fail four times.
		for n := 1; n <= 4; n++ {
			w.restart()
			w.ahead(n, `const a = await tools.get({k: "audited"});`)
		}
		r.expectRan()
		if effects() != 0 || len(logged[journal.HookFailed](r)) != 4 {
			t.Errorf("the hook had %d effects and these failures: %+v", effects(), logged[journal.HookFailed](r))
		}
		return w.end("return a")
	})
	if effects() != 1 || len(r.Failures()) != 0 {
		t.Errorf("the real call's hook had %d effects, and %+v are stored", effects(), r.Failures())
	}

	// A hook that stores records only for real calls does not keep their results from being claimed.
	r.expect(`"noted/false"`, func(w *reply) error {
		w.ahead(2, `await tools.get({k: "noted"}); const a = await tools.get({k: "noted"});`)
		return w.end("return a")
	})
	r.expectFigures(2, 0, 0)
}

func TestNoCallIsMadeAheadPastAHookWithATCPGrant(t *testing.T) {
	r := newRig(t, setup{packages: strings.Replace(guardPackage, "store: true", "tcp: ['127.0.0.1:1']", 1)}) // The hook is granted an address, but never connects to it.
	r.expect(`"a/false"`, func(w *reply) error {
		w.ahead(1, getA)
		r.expectRan()
		if len(logged[journal.HookApplied](r)) > 0 {
			t.Error("the hook was asked")
		}
		return w.end("return a")
	})
}

func TestCallsBelowASpeculativeOne(t *testing.T) {
	const script = `const a = await tools.peek({Via: "get", Args: {k: "a"}});`
	for _, c := range []struct {
		setup      setup
		want, miss string
	}{
		{setup{packages: probePackage, policy: "{tool: get, action: ask}"}, `"a"`, "could not be made ahead of time"},
		{setup{packages: probePackage + guardPackage}, `"a/false"`, "a hook has yet to see"},
	} {
		r := newRig(t, c.setup)
		r.expect(c.want, func(w *reply) error {
			w.ahead(2, script)
			return w.end("return a")
		})
		r.expectMiss(c.miss)
	}
}

func TestAuthorityThatIsRevokedMeanwhileIsNotClaimed(t *testing.T) {
	before := setup{packages: probePackage}
	r := newRig(t, before)
	r.host.Run(nil).Call("poke", `{"Key":"k"}`).OK()
	for _, c := range []struct {
		call  string
		ended int
		after setup
		want  string
	}{
		{`get({k: "a"})`, 1, setup{packages: probePackage, policy: "{tool: get, action: deny}"}, "governance_denied"},
		{`peek({Via: "get", Args: {k: "a"}})`, 2, setup{packages: probePackage, policy: "{tool: get, action: deny}"}, "made do"},
		{`peek({Get: "k"})`, 1, setup{packages: strings.Replace(probePackage, "store: true, ", "", 1)}, "value:"},
	} {
		reload := func(s setup) error {
			r.Compose(s.yaml())
			return r.host.Reload(context.Background())
		}
		if err := reload(before); err != nil {
			t.Fatal(err)
		}
		r.expect(`"`+c.want+`"`, func(w *reply) error {
			w.ahead(c.ended, "const a = await tools."+c.call+".catch(e => e.kind);")
			w.code("return a")
			w.raw(`"}`)
			return reload(c.after)
		})
	}
}

func TestAClaimSpendsTheScriptsSubRequests(t *testing.T) {
	r := newRig(t, setup{packages: probePackage})
	r.Compose(strings.Replace(setup{packages: probePackage}.yaml(), "builtin:code,", "builtin:code, limits: {subRequests: 3},", 1))
	r.host = r.Start()
	const call = `await tools.peek({Via: "get", Args: {k: "%s"}})`
	r.expect(`["a","made do"]`, func(w *reply) error {
		w.ahead(4, fmt.Sprintf("const both = ["+call+", "+call+"];", "a", "b"))
		return w.end("return both")
	})
	r.expectMiss("too few sub-requests")
}
