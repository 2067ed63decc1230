package code

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

var cutCases = [][2]string{
	{"const b=12", ""},
	{"a(); const b=12", "a();"},
	{"f()\n", ""},
	{"f()\n.then(g)", ""},
	{"f()\n(g)", ""},
	{"f()\n`x`", ""},
	{"f()\nin", ""},
	{"f()\ninstanceof A", ""},
	{"f()\nconst", "f()"},
	{"f() // c\ng", "f()"},
	{"const a = await\nf", ""},
	{"if (x)\nf()", ""},
	{"if (x) {a()}", ""},
	{"if (x) {a()} el", ""},
	{"if (x) {a()} elk", "if (x) {a()}"},
	{"if (x) a();", ""},
	{"if (x) a(); else b(); g", "if (x) a(); else b();"},
	{"do a(); while (x)", ""},
	{"a()\nwhile (x)", "a()"},
	{"for (a; b; c) { d(); e", ""},
	{"f(';', \"\\\";\", /[/;]/, `;${ {a: `;`}.a };`, a / b) /* ; */", ""},
	{"const a = b / 2; c = d / 3", "const a = b / 2;"},
	{"const a = f<T>(x)!\nlet", "const a = f<T>(x)!"},
	{"try { a(); b", "try { a();\n} finally {}"},
	{"try { a() } catch (e) { b(); ", "try { a()\n} finally {}"},
	{"async ({tools}) => { a(); b", "async ({tools}) => { a();\n}"},
	{"(async () => { try { a(); ", "(async () => { try { a();\n} finally {}\n})()"},
	{"export default async function f(): Promise<{a: 1}> { a(); ", "export default async function f(): Promise<{a: 1}> { a();\n}"},
	{"const f = async () => { a(); ", ""},
	{"xs.map(x => { a(); ", ""},
}

func TestCuts(t *testing.T) {
	for _, c := range cutCases {
		got := ""
		if all := cuts(c[0]); len(all) > 0 {
			got = all[len(all)-1].of(c[0])
		}
		if got != c[1] {
			t.Errorf("%q\n got %q\nwant %q", c[0], got, c[1])
		}
	}
}

// A place at which a prefix may be cut must stay such a place, whatever text is added to the prefix.
func FuzzCuts(f *testing.F) {
	for _, c := range cutCases {
		f.Add(c[0], "se {}\n.x; y")
	}
	f.Fuzz(func(t *testing.T, prefix, more string) {
		before, after := cuts(prefix), cuts(prefix+more)
		if len(before) > len(after) || !slices.Equal(before, after[:len(before)]) {
			t.Errorf("%q has the cuts %v, but with %q it has %v", prefix, before, more, after)
		}
		compilePrefix(t.Context(), unfence(prefix)) // Compiling any prefix must not panic.
	})
}

// A speculative run of any prefix must make the first few of the whole script's calls, in order, and no other call.
func TestSpeculativeRunsMakeOnlyTheScriptsCalls(t *testing.T) {
	const body = `state.n = 5
  const a = await tools.echo({n: 1})
  let n = a.n + 123
  await tools.echo({n, s: ";}"})
    .then(r => n++)
  if (n < 0) n = 1
  else n = 2;
  for (const i of [1, 2]) { await tools.echo({i, n}) }
  return n
`
	for _, code := range []string{
		body,
		"```ts\nasync function main(): Promise<number> {\ntry {\n" + body + "} catch { await tools.echo({}) }\n}\n```",
		"(async () => {\n" + body + "})()",
	} {
		r := newRig(t)
		r.returns(code, "2")
		want := r.echoed
		r.host.setState("{}")
		var reached []int
		for end := range len(code) + 1 {
			r.echoed = nil
			if res := r.send(true, input{Code: code[:end]}); res.Content != "" || res.IsError {
				t.Fatalf("a speculative run gave %+v", res)
			}
			if !slices.Equal(r.echoed, want[:min(len(want), len(r.echoed))]) {
				t.Fatalf("%q called %q, and the script %q", code[:end], r.echoed, want)
			}
			reached = append(reached, len(r.echoed))
		}
		state, _ := r.host.session()
		if got := slices.Compact(reached); !slices.Equal(got, []int{0, 1, 2, 4}) || state != "{}" {
			t.Errorf("%s: the speculative runs made %v calls and left the state %s", code, got, state)
		}
	}
}

// refusingHost starts the plugin with a host that passes each called tool's name to onCall, and then denies the call.
func refusingHost(t *testing.T, onCall func(name string)) *wire.Conn {
	return connect(t, func(_ context.Context, req *wire.Request) (proto.Message, error) {
		if req.Method == wire.MethodToolsList {
			return &wire.ToolList{Tools: []byte("[]")}, nil
		}
		var call wire.ToolCall
		if err := req.Decode(&call); err != nil {
			return nil, err
		}
		onCall(call.GetName())
		return nil, wire.Errorf(wire.CodeDenied, "not now")
	})
}

func TestASpeculativeRunCannotCatchARefusal(t *testing.T) {
	for speculative, want := range map[bool]string{false: "a b", true: "a"} {
		var called []string
		conn := refusingHost(t, func(name string) { called = append(called, name) })
		if _, err := send(t.Context(), conn, speculative, input{Code: `try { await tools.a() } catch { await tools.b() };`}); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(called, " "); got != want {
			t.Errorf("speculative %v: called %q, want %q", speculative, got, want)
		}
	}
}

func TestABusySpeculativeRunCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	conn := refusingHost(t, func(string) {
		cancel()
		<-t.Context().Done() // The fake host delays its denial, so that only cancellation can stop the script.
	})
	_, err := send(ctx, conn, true, input{Code: `tools.a(); for (;;) {};`})
	abandoned, ok := errors.AsType[*wire.AbandonedError](err)
	if !ok {
		t.Fatalf("got %v, want the call abandoned", err)
	}
	<-abandoned.Settled
}

func BenchmarkCompilePrefix(b *testing.B) {
	prefix := strings.Repeat("await tools.echo({path: `a/${b}`, n: 1})\n", 40) + "const"
	for b.Loop() {
		compilePrefix(b.Context(), prefix)
	}
}
