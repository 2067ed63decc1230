package engine

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dop251/goja"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// regexp2 runs one goroutine for all its timeouts. That goroutine stops by itself later, so it is no leak.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

func start(t *testing.T, opts Options) *Engine {
	e := New(opts)
	t.Cleanup(e.Close)
	return e
}

func run(ctx context.Context, e *Engine, source string) (string, error) {
	program, err := Compile("test.js", source)
	if err != nil {
		return "", err
	}
	out, err := e.Await(ctx, func(vm *goja.Runtime) (goja.Value, error) { return vm.RunProgram(program) })
	return string(out), err
}

func define(t *testing.T, e *Engine, name string, f AsyncFunc) {
	t.Helper()
	if err := e.Do(t.Context(), func(vm *goja.Runtime) error { return vm.Set(name, e.Async(f)) }); err != nil {
		t.Fatal(err)
	}
}

func TestGlobals(t *testing.T) {
	for _, c := range [][2]string{
		{`new URL("../b c?x=1&y=%C3%A9#h", "HTTPS://u:p@Example.com:443/a/d/e").href`, `"https://u:p@example.com/a/b%20c?x=1&y=%C3%A9#h"`},
		{`u = new URL("http://h:81?a=1&a=2"); u.searchParams.set("a", "x y&"); u.pathname = "p?"; [u, u.origin]`, `["http://h:81/p%3F?a=x+y%26","http://h:81"]`},
		{`u = new URL("http://h/"); p = u.searchParams; u.search = "?q=%zz+%C3%A9"; [...p]`, `[["q","%zz é"]]`},
		{`["nope", "http://", "http://h:99999", "mailto:a@b", "file:///a"].map(u => URL.parse(u))`, `[null,null,null,"mailto:a@b","file:///a"]`},
		{`String(new URLSearchParams({a: 1, b: "é"}))`, `"a=1&b=%C3%A9"`},
		{`String(new URLSearchParams({a: "~*%2A"}))`, `"a=%7E*%252A"`},
		{`["https://bücher.example", "http://0x7f.1/a/%2e%2e/b?", "s3://Bucket/100%"].map(u => new URL(u))`, `["https://xn--bcher-kva.example/","http://127.0.0.1/b?","s3://Bucket/100%"]`},
		{`u = "a/".repeat(1e4); [new URL("http://h?" + u).search.length, new URL("data:," + u).pathname.length]`, `[20001,20001]`},
		{`try { new URL("http://h/" + "a/".repeat(1e4)) } catch (err) { err.name }`, `"RangeError"`},
		{`try { new URL("http://h/").pathname = "?" + "a/".repeat(1e4) } catch (err) { err.name }`, `"RangeError"`},
		{`URL.canParse("http://h/" + "a/".repeat(1e4))`, `false`},
		{`[...new TextEncoder().encode("é€")]`, `[195,169,226,130,172]`},
		{`d = new TextDecoder(); b = new TextEncoder().encode("\uFEFFa€"); [d.decode(b.subarray(0, 5), {stream: true}), d.decode(b.subarray(5))]`, `["a","€"]`},
		{`try { new TextDecoder("utf8", {fatal: true}).decode(new Uint8Array([255])) } catch (e) { e.name }`, `"TypeError"`},
		{`[btoa("hé"), atob("aO k=")]`, `["aOk=","hé"]`},
		{`[() => btoa("€"), () => atob("*")].map(f => { try { f() } catch (e) { return e.name } })`, `["InvalidCharacterError","InvalidCharacterError"]`},
		{`a = {m: new Map([[1, new Date(0)]])}; a.a = a; b = structuredClone(a); [b !== a, b.a === b, b.m.get(1).getTime()]`, `[true,true,0]`},
		{`structuredClone(JSON.parse('{"__proto__":{"x":1}}'))`, `{"__proto__":{"x":1}}`},
		{`[new Map([["a", new Set([1n])]]), new TypeError("x")]`, `[{"a":[1]},{"name":"TypeError","message":"x"}]`},
		{`URL = 1; URL`, `1`},
		{`Array.fromAsync([Promise.resolve(1), 2], x => x * 2)`, `[2,4]`},
		{`(() => {}) instanceof Function`, `true`},
		{`new Promise(done => {
			const seen = [];
			clearTimeout(setTimeout(() => seen.push("cleared")));
			setTimeout(x => seen.push(x), 0, "a"); setTimeout(() => seen.push("b")); queueMicrotask(() => seen.push("micro"));
			const id = setInterval(() => { if (seen.push("tick") == 5) { clearInterval(id); done(seen) } }, 1);
		})`, `["micro","a","b","tick","tick"]`},
	} {
		if got, err := run(t.Context(), start(t, Options{Script: true}), c[0]); got != c[1] || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", c[0], got, err, c[1])
		}
	}
}

func TestEachAwaitKeepsItsContext(t *testing.T) {
	type key struct{}
	e := start(t, Options{})
	define(t, e, "who", func(ctx context.Context, _ []json.RawMessage) (json.RawMessage, error) {
		return json.Marshal(ctx.Value(key{}))
	})
	waiting := make(chan struct{})
	define(t, e, "waiting", func(context.Context, []json.RawMessage) (json.RawMessage, error) {
		close(waiting)
		return nil, nil
	})
	first := make(chan string)
	go func() {
		got, _ := run(context.WithValue(t.Context(), key{}, 1), e, `waiting(); new Promise(r => open = r).then(() => who())`)
		first <- got
	}()
	<-waiting
	second, err := run(context.WithValue(t.Context(), key{}, 2), e, `open(); who()`)
	if got := <-first; got != "1" || second != "2" {
		t.Errorf("got %s and %s, %v; want 1 and 2", got, second, err)
	}
}

func TestEngineOutlivesFailures(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	e := start(t, Options{Console: func(context.Context, string, string) { cancel() }})
	if _, err := run(ctx, e, `(async () => { await 0; try { console.log(); for (;;); } catch {} })()`); !errors.Is(err, context.Canceled) {
		t.Errorf("an endless loop gave %v", err)
	}
	for source, want := range map[string]string{
		"(async () => { await 0;\n(function f() { f() })() })()": "RangeError: Maximum call stack size exceeded (test.js:2)",
		"new Promise(() => setTimeout(() => {\nthrow 'late' }))": "late (test.js:2)",
		"Promise.reject({get kind() { throw 1 }})":               "cannot be shown",
		"a = {}; a.a = a": "circular",
		"\nlet let":       "SyntaxError",
	} {
		if _, err := run(t.Context(), e, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", source, err, want)
		}
		if got, err := run(t.Context(), e, `(async () => await 1 + 1)()`); got != "2" {
			t.Fatalf("after %s: got %s, %v", source, got, err)
		}
	}
}

func TestSharedEngineReportsUnhandledRejections(t *testing.T) {
	logs := make(chan string, 1)
	e := start(t, Options{Console: func(_ context.Context, level, text string) { logs <- level + " " + text }})
	if got, err := run(t.Context(), e, "Promise.reject(1).catch(() => {});\nPromise.reject(new Error('lost')); 1"); got != "1" {
		t.Fatalf("got %s, %v", got, err)
	}
	if got, want := <-logs, "error Unhandled rejection: Error: lost (test.js:2)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSourceMapFileIsNotRead(t *testing.T) {
	path := filepath.ToSlash(filepath.Join(t.TempDir(), "map"))
	if err := os.WriteFile(path, []byte(`{"version":3,"sources":["secret"],"names":[],"mappings":"AAAA,MAAM,oBAAoB;AACA"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	source := "throw new Error('x')\n//# sourceMappingURL=file://" + path
	if _, err := run(t.Context(), start(t, Options{}), source); err == nil || err.Error() != "Error: x (test.js:1)" {
		t.Errorf("got %v", err)
	}
	if _, err := goja.New().RunScript("test.js", source); !strings.Contains(err.Error(), "secret") {
		t.Errorf("without the guard, goja does not read the map either: %v", err)
	}
}
