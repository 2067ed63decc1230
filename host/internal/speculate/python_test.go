package speculate_test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
)

func needPython(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("Python cells need python3 on the PATH")
	}
	if sandbox := host.ProbeSandbox(host.SandboxRequired); !sandbox.Enforced {
		t.Skip("Python has no shadows here: " + sandbox.Reason)
	}
}

func TestNoShadowStartsBeforeTheLanguageIsKnown(t *testing.T) {
	r := newRig(t, setup{languages: "js, py"})
	for _, c := range []struct{ code, ending string }{
		{"a = tools.get(k='a')\na", `","language":"py"`},
		{getA + "return a", `","language":"js"`},
		{getA + "return a", `"}`},
	} {
		r.expect(`"a"`, func(w *reply) error {
			w.code(c.code)
			linger()
			r.expectRan()
			w.raw(c.ending)
			w.awaitEnded(1)
			if !strings.HasSuffix(c.ending, "}") {
				w.raw("}")
			}
			return nil
		})
		r.expectFigures(1, 0, 0)
	}
}

func TestTheOnlyLanguageIsKnownAtOnce(t *testing.T) {
	r := newRig(t, setup{languages: "py"})
	r.expect(`"a"`, func(w *reply) error {
		w.ahead(1, `a = tools.get(k="a")`)
		w.raw(`a","language":"py"}`)
		return nil
	})
	r.expectFigures(1, 0, 0)
}

func TestAPythonShadowRunsAFencedCellThatEndsInAReturn(t *testing.T) {
	r := newRig(t, setup{languages: "py"})
	r.expect(`"a"`, func(w *reply) error {
		w.in("py").ahead(1, "```python\nreturn tools.get(k='a')")
		return w.end("```")
	})
	r.expectFigures(1, 0, 0)
}

func TestAnotherLanguageInTheEndDiscardsTheReads(t *testing.T) {
	r := newRig(t, setup{languages: "js, py"})
	const either = "tools.get();\n" // This is a call in both languages.
	for _, c := range []struct {
		name         string
		finish       func(*reply)
		hits, wasted int
	}{
		{"the same language", func(w *reply) { w.raw(`"}`) }, 1, 0},
		{"a second language", func(w *reply) { w.raw(`","language":"js"}`) }, 0, 1},
		{"other final arguments", func(w *reply) { w.arguments = strings.Replace(w.arguments, "py", "js", 1) + `"}` }, 0, 1},
		{"final arguments with no language", func(w *reply) { w.arguments = `{"code":"` + escaped(either+"\n") + `"}` }, 0, 1},
	} {
		t.Log(c.name)
		r.play("", func(w *reply) error {
			w.in("py").ahead(1, either)
			c.finish(w)
			return nil
		})
		r.expectFigures(c.hits, 0, c.wasted)
	}
}

func TestAPythonShadowStopsAtEffectsWhateverItCatches(t *testing.T) {
	r := newRig(t, setup{languages: "py"})
	const put = `tools.put(k="x")`
	for _, effect := range []string{
		"try: " + put + "\nexcept BaseException: pass",
		"try: " + put + "\nfinally: tools.get(k='b')",
		"import threading\nt = threading.Thread(target=lambda: " + put + ")\nt.start(); t.join()",
	} {
		r.expect(`"c"`, func(w *reply) error {
			w.in("py").ahead(1, "tools.get(k='a')\n"+effect+"\nc = tools.get(k='c')")
			linger()
			r.expectRan("get a")
			return w.end("c")
		})
		hosttest.Contains(t, strings.Join(r.running(), ","), "get a,put x,get ")
	}
}

func TestReadsFromThreadsOverlapAndAreEachClaimed(t *testing.T) {
	r := newRig(t, setup{languages: "py"})
	r.onGet = func(context.Context, string) error {
		hosttest.Eventually(t, "all three reads have begun", func() bool { return len(r.running()) >= 3 })
		return nil
	}
	r.expect(`["a","b","a"]`, func(w *reply) error {
		// Nothing waits for the threads yet, so the shadow must outlive its last statement.
		w.in("py").ahead(3, "from concurrent.futures import ThreadPoolExecutor\n"+
			"with ThreadPoolExecutor(3) as pool:\n  reads = [pool.submit(tools.get, k=k) for k in 'aba']")
		return w.end("[read.result() for read in reads]")
	})
	r.expectFigures(3, 0, 0)
}

func TestAPythonShadowGetsPastAReadThatOutlastedTheOneBefore(t *testing.T) {
	r := newRig(t, setup{languages: "py"})
	release := make(chan struct{})
	r.onGet = func(context.Context, string) error { <-release; return nil }
	r.expect(`"ab"`, func(w *reply) error {
		w.in("py").code("a = tools.get(k='a')\n")
		hosttest.Eventually(t, "the read has begun", func() bool { return len(r.running()) == 1 })
		w.code("b = tools.get(k=a + 'b')\n") // Newer code cancels the blocked shadow, and not its call.
		linger()
		linger()
		close(release)
		w.awaitEnded(2)
		return w.end("b")
	})
	r.expectRan("get a", "get ab")
	r.expectFigures(2, 0, 0)
}

func TestAPythonShadowKeepsNoStateOrLogs(t *testing.T) {
	r := newRig(t, setup{languages: "py"})
	for _, n := range []string{"1", "2"} {
		got := r.play("kept", func(w *reply) error {
			w.in("py").ahead(1, "state['n'] = state.get('n', 0) + 1\nprint('once')\ntools.get(k=str(state['n']))")
			w.ahead(2, "tools.get(k='again')")
			return w.end("raise ValueError(f'n is {state[\"n\"]}')") // A failure's result is given whole, with the logs.
		})
		r.expectFigures(2, 0, 0)
		hosttest.Contains(t, got, `"logs":["once"]`, "n is "+n)
	}
}

func TestPythonHasNoShadowsWithoutTheSandbox(t *testing.T) {
	r := newRig(t, setup{languages: "js, py", unconfined: true})
	r.expect(`"a"`, func(w *reply) error {
		w.in("js").ahead(1, getA)
		return w.end("return a")
	})
	r.expect(`"once"`, func(w *reply) error {
		w.in("py").code(fmt.Sprintf("path = %q\nopen(path, 'a').write('once')\ntools.get(k='a')\n", filepath.Join(r.Dir, "effects")))
		for range 10 { // An interpreter would have time to start.
			linger()
		}
		return w.end("open(path).read()")
	})
}
