package speculate_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

const getA = `const a = await tools.get({k: "a"});`

func TestAClaimIsForTheSameCallOnce(t *testing.T) {
	r := newRig(t, setup{})
	r.expect(`["a","ab","a","a"]`, func(w *reply) error {
		w.ahead(1, getA)
		w.ahead(2, `const b: string = await tools.get({k: a + "b"});`)
		w.ahead(3, `const again = await tools.get({k: "a"});`)
		return w.end(`return [a, b, again, await tools.get({k: "a"})]`)
	})
	r.expectRan("get a", "get ab", "get a", "get a")
	r.expectFigures(3, 1, 0)

	// Only the first call fails, so the shadow and the script go different ways.
	var calls atomic.Int32
	r.onGet = func(context.Context, string) error {
		if calls.Add(1) == 1 {
			return errors.New("not yet")
		}
		return nil
	}
	r.expect(`"x"`, func(w *reply) error {
		w.ahead(3, `const ahead = await tools.get({k: "a"}).then(() => false, () => true);
			const x = await tools.get(ahead ? {k: "x", n: 1} : {n: 1, k: "x"});
			await tools.get({k: "y", ahead});`)
		return w.end("return x")
	})
	r.expectRan("get a", "get x", "get y", "get a", "get y")
	r.expectFigures(1, 2, 2)
	r.expectMiss("the speculative call failed")
}

func TestAClaimWaitsForACallInFlight(t *testing.T) {
	r := newRig(t, setup{})
	r.onGet = func(context.Context, string) error {
		hosttest.Eventually(t, "the script has made its call", func() bool { return len(logged[journal.ToolStarted](r)) == 2 })
		return nil
	}
	r.expect(`"a"`, func(w *reply) error {
		w.code(getA + "\n")
		hosttest.Eventually(t, "the read has begun", func() bool { return len(r.running()) == 1 })
		w.code("// a newer prefix cancels the shadow, and not its call\n")
		linger()
		linger()
		return w.end("return a")
	})
	r.expectRan("get a")
	r.expectFigures(1, 0, 0)
	if r.figures().SavedMicros <= 0 {
		t.Errorf("no time was saved: %+v", r.figures())
	}
}

func TestAShadowStopsAtACallThatDoesNotQualify(t *testing.T) {
	r := newRig(t, setup{})
	for _, tool := range []string{"put", "unlisted"} {
		r.expect(`"b"`, func(w *reply) error {
			w.ahead(1, getA+`try { await tools.`+tool+`({k: "x"}) } catch {} const b = await tools.get({k: "b"});`)
			linger()
			r.expectRan("get a")
			return w.end("return b")
		})
		r.expectRan("get a", tool+" x", "get b")
	}
}

func TestToolsShadowedByALaterDeclaration(t *testing.T) {
	r := newRig(t, setup{})
	got := r.play("", func(w *reply) error {
		w.ahead(1, `async function main() { `+getA)
		return w.end(`const tools = {get: async () => "mine"}; return a }`)
	})
	hosttest.Contains(t, got, "ReferenceError")
	r.expectFigures(0, 0, 1)

	r.expect(`"mine"`, func(w *reply) error {
		w.ahead(1, `async () => { if (!tools.get) tools.get = async () => "mine"; `+getA)
		return w.end(`function tools() {} return a }`)
	})
	r.expectFigures(0, 0, 1)
}

func TestAClaimIsRefusedWhenWhatWasReadHasChanged(t *testing.T) {
	r := newRig(t, setup{packages: filesPackage + probePackage})
	other := r.Open().Run(nil) // A second host's writes do not move the first host's effect clock.
	editInDisguise := func(content string) func() {
		return func() {
			path := r.Path("w/a.txt")
			was, err := os.Stat(path)
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, was.ModTime(), was.ModTime())); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, c := range []struct {
		name, call string
		ended      int
		change     func()
		want, via  string
	}{
		{"a file edited with its size and time kept", `read_file({path: "a.txt"})`, 1, editInDisguise("new"), "new", "workspace"},
		{"a file in which a search found nothing", `search_files({pattern: "hit"})`, 1, editInDisguise("hit"), "a.txt:1:hit", "workspace"},
		{"a file read by a call below", `peek({Via: "read_file", Args: {path: "a.txt"}})`, 2, editInDisguise("wow"), "wow", "workspace"},
		{"a list", `list_files({})`, 1, func() { r.Write("w/b.txt", nil) }, "b.txt", "workspace"},
		{"a missing file", `peek({Exists: "c.txt"})`, 1, func() { r.Write("w/c.txt", nil) }, "true", "workspace"},
		{"a missing key", `peek({Get: "k"})`, 1, func() { other.Call("poke", `{"Key":"k"}`).OK() }, "value:set", "store"},
		{"the keys", `peek({Keys: true})`, 1, func() { other.Call("poke", `{"Key":"l"}`).OK() }, "keys:kl", "store"},
	} {
		t.Log(c.name)
		play := func(change func()) string {
			return r.play("", func(w *reply) error {
				w.ahead(c.ended, "const x = await tools."+c.call+";")
				change()
				return w.end("return x")
			})
		}
		play(func() {})
		r.expectFigures(1, 0, 0)
		hosttest.Contains(t, play(c.change), c.want)
		r.expectFigures(0, 1, 1)
		r.expectMiss("what it read through " + c.via + " has changed")
	}
}

func TestAClaimIsRefusedAfterEffects(t *testing.T) {
	r := newRig(t, setup{})
	r.expect(`"aside"`, func(w *reply) error {
		w.ahead(1, getA)
		r.callAside("put", `{"k":"a","v":"aside"}`)
		return w.end("return a")
	})
	r.expectMiss("a call with effects")

	r.expect(`"own"`, func(w *reply) error {
		w.ahead(1, "async () => { if (typeof later === 'function') await later();"+getA)
		return w.end(`return a; async function later() { await tools.put({k: "a", v: "own"}) } }`)
	})
	r.expectMiss("a call with effects")

	r.expect(`"before"`, func(w *reply) error {
		w.before = []model.Call{{Name: "put", Arguments: `{"k":"a","v":"before"}`}}
		w.ahead(1, getA)
		return w.end("return a")
	})
	r.expectMiss("a call with effects")
}

func TestAClaimIsRefusedWhenItIsOld(t *testing.T) {
	r := newRig(t, setup{agent: "speculate: [get], speculationAge: 100ms"})
	r.expect(`"a"`, func(w *reply) error {
		w.ahead(1, getA)
		linger()
		return w.end("return a")
	})
	r.expectRan("get a", "get a")
	r.expectMiss("older than 100ms")
}

func TestDiscardingCancelsWhatIsRunning(t *testing.T) {
	r := newRig(t, setup{})
	for name, finish := range map[string]func(*reply) error{
		"a restarted buffer": func(w *reply) error {
			w.restart()
			w.arguments = `{"code":"` + escaped(getA+"return a") + `"}`
			return nil
		},
		"reset": func(w *reply) error {
			w.raw(`return a", "reset": true}`)
			return nil
		},
		"other final arguments": func(w *reply) error {
			w.arguments = `{"code":"` + escaped(getA+" return a") + `"}`
			return nil
		},
		"a changed state":     func(w *reply) error { return w.end("return a") },
		"the end of the step": func(w *reply) error { return w.end(`return "a"; function tools() {}`) },
	} {
		t.Log(name)
		var calls, cancelled atomic.Int32
		r.onGet = func(ctx context.Context, _ string) error {
			if calls.Add(1) == 1 {
				<-ctx.Done()
				cancelled.Add(1)
			}
			return nil // The speculative call succeeds, so only the check under test can keep it from being claimed.
		}
		r.play("", func(w *reply) error {
			if name == "a changed state" {
				w.before = []model.Call{{Name: "run_code", Arguments: `{"code":"state.n = 1"}`}}
			}
			w.code(getA + "\n")
			hosttest.Eventually(t, "the read has begun", func() bool { return calls.Load() == 1 })
			return finish(w)
		})
		if cancelled.Load() != 1 || r.figures().Wasted == 0 {
			t.Errorf("%s: %d calls were cancelled, with %+v", name, cancelled.Load(), r.figures())
		}
	}
}

func TestAPrefixThatEndsMidStatementDiscardsNothing(t *testing.T) {
	r := newRig(t, setup{})
	r.expect(`["a","123"]`, func(w *reply) error {
		w.ahead(1, getA)
		w.code(`const b = await tools.get({k: "12`)
		linger()
		w.ahead(2, `3"});`)
		return w.end("return [a, b]")
	})
	r.expectRan("get a", "get 123")
	r.expectFigures(2, 0, 0)
}

func TestAShadowHasACopyOfTheState(t *testing.T) {
	r := newRig(t, setup{})
	for _, c := range []struct {
		opening string
		n       int
	}{{`{"code":"`, 1}, {`{"code":"`, 2}, {`{"reset":true,"code":"`, 1}} {
		got := r.play("kept", func(w *reply) error {
			w.raw(c.opening)
			w.ahead(1, `state.n = (state.n ?? 0) + 1; await tools.get({k: "n" + state.n});`)
			return w.end("return state.n")
		})
		r.expectFigures(1, 0, 0)
		if got != fmt.Sprint(c.n) {
			t.Errorf("state.n is %s, want %d", got, c.n)
		}
	}
}

func TestSpeculativeCallsAreBounded(t *testing.T) {
	r := newRig(t, setup{})
	release := make(chan struct{})
	r.onGet = func(context.Context, string) error { <-release; return nil }
	r.expect("70", func(w *reply) error {
		w.code(`const some = await Promise.all(Array.from({length: 20}, (_, i) => tools.get({k: "k" + i})));` + "\n")
		hosttest.Eventually(t, "8 reads have begun", func() bool { return len(r.running()) >= 8 })
		linger()
		if n := len(r.running()); n != 8 {
			t.Errorf("%d calls run at once, want 8", n)
		}
		close(release)
		w.ahead(64, `while (some.length < 70) { some.push(await tools.get({k: "k" + some.length})) };`)
		linger()
		return w.end("return some.length")
	})
	r.expectFigures(64, 6, 0)
	if ran := r.running(); len(slices.Compact(slices.Sorted(slices.Values(ran)))) != 70 || len(ran) != 70 {
		t.Errorf("want each of 70 calls once, got %q", ran)
	}
}
