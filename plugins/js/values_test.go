package js

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk/sdktest"
)

// mount starts a package that has the fields given, beside its id and version.
func mount(t *testing.T, fields string, bindings ...sdktest.Binding) *sdktest.Host {
	t.Helper()
	p := newPackage(slog.New(slog.DiscardHandler))
	t.Cleanup(p.engine.Close)
	plugin, err := p.load(t.Context(), `"use strict"; globalThis.__package = {default: `+named+fields+"}}")
	if err != nil {
		t.Fatal(err)
	}
	return sdktest.New(t, plugin, &sdktest.Options{Bindings: bindings})
}

// runs calls a tool whose function has the given body, and returns the result's content.
func runs(t *testing.T, body, input string, bindings ...sdktest.Binding) string {
	t.Helper()
	return mount(t, `tools: {t: {async run(input, ctx) {`+body+`}}}`, bindings...).Call("t", input).Content
}

func TestToolsKeepIntegersAndLiteralsTheirMeaning(t *testing.T) {
	got := runs(t, `return [input.id + 1n, JSON.parse("[9007199254740993]"), 18446744073709552000 / 2 ** 64]`, `{"id": 4611686018427387905}`)
	if want := `[4611686018427387906,[9007199254740993],1]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyUneditedArgumentsAreRestored(t *testing.T) {
	for edited, want := range map[string]bool{
		`{"f":0.1,"id":4611686018427387905}`: true,
		`{"f":0.1,"id":4611686018427387906}`: false,
	} {
		original := json.RawMessage(`{"id": 4611686018427387905, "f": 0.10000000000000000001}`)
		if sameInJavaScript(original, json.RawMessage(edited)) != want {
			t.Errorf("%s: want the same to be %v", edited, want)
		}
	}
}

func TestHooksSeeEveryDigit(t *testing.T) {
	h := mount(t, `hooks: {"tools/pre-execute"(ev) { ev.deny(ev.call.arguments.id) }}`)
	ev, err := h.PreExecute("rm", `{"id": 4611686018427387905}`)
	if err != nil {
		t.Fatal(err)
	}
	if ev.Reason != "4611686018427387905" {
		t.Errorf("the hook saw %q", ev.Reason)
	}
}

func TestTextFilesKeepTheirEncoding(t *testing.T) {
	const edit = `const was = await ctx.workspace.readText("f", input)
		await ctx.workspace.write("f", was + (was === "é" ? "!" : "☃"), {was, ...input})
		return was`
	for _, c := range []struct{ before, options, result, after string }{
		{"é", `{}`, "é", "é!"},
		{"\uFEFFé", `{}`, "é", "\uFEFFé!"},
		{"\xFF\xFE\xE9\x00", `{}`, "é", "\xFF\xFE\xE9\x00!\x00"},
		{"\xFE\xFF\x00\xE9", `{}`, "é", "\xFE\xFF\x00\xE9\x00!"},
		{"\xE9", `{"encoding": "latin1"}`, "é", "\xE9!"},
		{"a\n\xE9", `{}`, "line 2 is not utf-8; name the file's encoding", "a\n\xE9"},
		{"a", `{"encoding": "latin1"}`, "has no character", "a"},
		{"a", `{"encoding": "klingon"}`, "is not known", "a"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "f"), []byte(c.before), 0o600); err != nil {
			t.Fatal(err)
		}
		got := runs(t, edit, c.options, sdktest.Workspace(dir))
		after, err := os.ReadFile(filepath.Join(dir, "f"))
		if !strings.Contains(got, c.result) || string(after) != c.after || err != nil {
			t.Errorf("%q gave %q and became %q, %v; want %q and %q", c.before, got, after, err, c.result, c.after)
		}
	}
}

func TestResponsesAreDecodedOrRefused(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"text/plain; charset=iso-8859-1", "caf\xE9", "<café>"},
		{"text/html", "<meta charset=shift_jis>\x93\xFA", "日>"},
		{"application/json", "\uFEFF{}", "<{}>"},
		{"text/csv", "\xFF\xFEa\x00", "<a>"},
		{"text/plain", "caf\xE9", "use bytes()"},
	} {
		server := sdktest.HTTP(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			_, _ = w.Write([]byte(c.body))
		}))
		if got := runs(t, `return "<" + await (await ctx.fetch("http://localhost/")).text() + ">"`, `{}`, server); !strings.Contains(got, c.want) {
			t.Errorf("%s, %q: got %q, want %q", c.contentType, c.body, got, c.want)
		}
	}
}

func TestFetchTakesHeadersAndASignal(t *testing.T) {
	arrived, cancelled := make(chan struct{}), make(chan struct{})
	server := sdktest.HTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/slow":
			close(arrived)
			<-r.Context().Done()
			close(cancelled)
		case "/arrived":
			<-arrived
		case "/cancelled":
			<-cancelled
			w.Header()["Set-Cookie"] = []string{r.Header.Get("X-Asked"), "b"}
		}
	}))
	got := runs(t, `const c = new AbortController()
		const slow = ctx.fetch("http://localhost/slow", {signal: AbortSignal.any([c.signal, ctx.signal])}).catch(e => e)
		await ctx.fetch("http://localhost/arrived")
		c.abort("enough")
		const res = await ctx.fetch("http://localhost/cancelled", {headers: new Headers({"X-Asked": "a"})})
		return [await slow, res.headers.getSetCookie(), await ctx.fetch("http://localhost/", {signal: c.signal}).catch(e => e)]`, `{}`, server)
	if want := `["enough",["a","b"],"enough"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
