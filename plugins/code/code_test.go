package code

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A rig runs the plugin against a fake host that has a session and a few tools.
type rig struct {
	t    testing.TB
	host fakeHost
	conn *wire.Conn

	mu     sync.Mutex
	echoed []string
}

func newRig(t testing.TB, more ...fakeTool) *rig {
	r := &rig{t: t}
	r.host.tools = append(more,
		fake("echo", func(args json.RawMessage) *sdk.Result {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.echoed = append(r.echoed, string(args))
			return &sdk.Result{Content: string(args), IsJSON: true}
		}),
		fake("get-text", func(json.RawMessage) *sdk.Result { return &sdk.Result{Content: "12"} }),
		fake("broken", func(json.RawMessage) *sdk.Result { return sdk.ErrorResult(sdk.KindFatal, "no luck") }),
	)
	r.conn = connect(t, r.host.serve)
	return r
}

func (r *rig) send(speculative bool, in input) *sdk.Result {
	r.t.Helper()
	res, err := send(r.t.Context(), r.conn, speculative, in)
	if err != nil {
		r.t.Fatal(err)
	}
	return res
}

func (r *rig) call(in input) (out wire.ScriptOutput) {
	r.t.Helper()
	res := r.send(false, in)
	if err := json.Unmarshal([]byte(res.Content), &out); err != nil || res.IsError != (out.Error != nil) || !res.IsJSON {
		r.t.Errorf("%s gave %+v: %v", in.Code, res, err)
	}
	return out
}

func (r *rig) returns(code, want string) {
	r.t.Helper()
	if out := r.call(input{Code: code}); out.Error != nil || string(out.Result) != want {
		r.t.Errorf("%s\n got %s, %+v\nwant %s", code, out.Result, out.Error, want)
	}
}

func (r *rig) fails(code, message string, line int) wire.ScriptOutput {
	r.t.Helper()
	out := r.call(input{Code: code})
	if out.Error == nil || !strings.Contains(out.Error.Message, message) || out.Error.Line != line {
		r.t.Errorf("%s\n got %.80s, %+v\nwant %q on line %d", code, out.Result, out.Error, message, line)
	}
	return out
}

func TestToolsReturnTheirValues(t *testing.T) {
	r := newRig(t)
	r.returns(`return (await tools.echo(await tools.echo({a: {b: [1, "<é>"]}}))).a`, `{"b":[1,"<é>"]}`)
	r.returns(`return Promise.all([tools["get-text"](), tools.get_text(), tools.get-text()])`, `["12","12","12"]`)
	r.returns(`return (await Promise.allSettled([tools.echo({n: 1}), tools.broken()])).map(r => r.value ?? r.reason)`,
		`[{"n":1},{"name":"Error","message":"no luck","kind":"fatal"}]`)
	r.returns(`try { await tools.broken() } catch (e) { return [e instanceof Error, e.kind] }`, `[true,"fatal"]`)
	r.returns(`const a = tools.echo(), b = tools.broken(); await a; await new Promise(r => setTimeout(r, 5)); return b.catch(() => 1)`, `1`)
	r.returns(`const {echo} = await tools; return [Object.keys(tools), "echo" in tools, "x" in tools, await echo()]`,
		`[["echo","get-text","broken"],true,false,{}]`)
	r.returns(`const v = await tools.echo(JSON.parse('{"__proto__":{"x":1}}')); return [v.x, {}.x, v]`, `[null,null,{"__proto__":{"x":1}}]`)
	r.fails("\nawait tools.ecko()", "can call: echo, get-text, broken", 2)
}

func TestWhatModelsWrite(t *testing.T) {
	r := newRig(t)
	for _, code := range []string{
		"return 42",
		"const a = 40\na + 2; // the answer",
		"\uFEFF\r\n```ts\r\nconst a: number = 42\r\nreturn a\r\n```\r\n",
		"````\nreturn `42` * 1\n````",
		"#!/usr/bin/env frockhost\n42",
		"async () => 42",
		"async function main() { return 42 }\nmain().catch(console.error)",
		"const file = {import: 40, export: 2}; return file.import + file?.export",
		"const v = await tools.echo({a: [42]}); return v.a.at(-1) satisfies number",
		"return (1234.5).toLocaleString('en-US', {minimumFractionDigits: 2}) === '1,234.50' && 42",
		"async (tools) => { return (await tools.echo({n: 42})).n };",
		"async ({tools}) => (await tools.echo({n: 42})).n",
		"(async () => 42)()",
		"async function () { return 42 }",
		"async function answer(): Promise<number> { return 42 }",
		"let n = 41\nasync function main() { return ++n }",
		"let n = 41\nasync function main() { return ++n }\nawait main()",
		"export const n = 42\nexport default async function () { return n }",
		"export default function run() { return n }\nconst n = 42",
		"export default async () => 42",
		"export default 42",
		"const s = 'export default', p = /import '/; return s.length * 3",
		"interface A { n: number }\nenum E { X = 42 }\nconst a = {n: E.X} as A\na.n!",
		"new Set<number>([42]).values().next().value",
		"class A { static k = 2; #n = 21; get n() { return this.#n * A.k } }; class B extends A {}; return new B().n",
		"const {a: [, b = 42], ...rest} = {a: [1]}; return rest?.x?.() ?? b",
		"function* g() { yield* [40, 2] }; return [...g()].reduce((a, b) => a + b)",
		"async function* g() { yield 40; yield (await tools.echo({n: 2})).n }\nlet n = 0; for await (const x of g()) n += x; return n",
		"class A { async *[Symbol.asyncIterator]() { yield 42 } }; return (await Array.fromAsync(new A()))[0]",
		"return new Map([[1, 40]]).get(1) + new Set([1, 1, 2]).size",
		"return Number(2n ** 64n / 2n ** 63n) * 21",
		`return +/(?<n>\d+)/.exec("a42").groups.n`,
		`return "é42".replace(/\p{L}/gu, "") * 1`,
		"return Object.groupBy([43, 1, 42], n => n > 9).true.toSorted()[0]",
		"const {promise, resolve} = Promise.withResolvers(); setTimeout(resolve, 1, 42); return promise",
		"return Promise.race([42, new Promise((_, no) => setTimeout(no, 1e9))])",
	} {
		r.returns(code, "42")
	}
	r.returns("", "null")
	r.returns("console.log(1)\nfunction unused() { throw 1 }", "null")
	r.returns("tools.broken", "null")
}

func TestErrorsGiveTheLineAndKeepTheLogs(t *testing.T) {
	r := newRig(t)
	for _, first := range []string{"console.log('kept')\n\n", "```ts\ntype T = 1\nconsole.log('kept' as string)\n"} {
		line := strings.Count(first, "\n") + 1
		for code, message := range map[string]string{
			"throw new RangeError('oops')":                     "RangeError: oops",
			"await 0; throw 'oops'":                            "oops",
			"throw {code: 7}":                                  `{"code":7}`,
			"null.x":                                           "TypeError",
			"JSON.parse('{')":                                  "SyntaxError",
			"await Promise.reject('oops')":                     "oops",
			"Promise.reject(new Error('lost')); return 1":      "lost (in a promise that nothing awaits",
			"tools.broken(); return 1":                         "no luck (in a promise",
			"setTimeout(() => { throw new Error('late') }, 1)": "late",
			"const f = () => f(); f()":                         "Maximum call stack size",
			"const f = async () => { await f() }; await f()":   "Maximum call stack size",
			"require('fs')":                                    "only through tools",
		} {
			if out := r.fails(first+code, message, line); !slices.Equal(out.Logs, []string{"kept"}) {
				t.Errorf("%s: got the logs %q", code, out.Logs)
			}
		}
		r.fails(first+"const x = ;\nreturn 1", "SyntaxError", line)
		r.fails(first+"if (1) {\n", "ends too soon", line)
		r.fails(first+"/(/.test('')", "SyntaxError", line)
		r.fails(first+"import fs from 'fs'", "cannot import", line)
	}
	r.fails("await new Promise(() => {})", "can never settle", 0)
	r.fails("}); (function () {", "bracket", 0)
}

func TestNothingMakesCodeFromText(t *testing.T) {
	r := newRig(t)
	for _, code := range []string{
		`Function("return 1")`,
		`new (() => {}).constructor("return 1")`,
		`(async () => {}).constructor("return 1")`,
		`(function* () {}).constructor("yield 1")`,
		`(async function* () {}).constructor("yield 1")`,
		`(function* () {})().constructor.constructor("yield 1")`,
		`Object.getPrototypeOf((async () => {}).constructor).constructor("return 1")`,
		`tools.echo.constructor("return 1")`,
		`Reflect.construct(Object.constructor, ["return 1"])`,
		`new (class extends Function {})("return 1")`,
	} {
		r.fails(code, "EvalError", 1)
	}
	r.fails(`eval("1")`, "eval is not defined", 1)
	r.fails(`process.env`, "process is not defined", 1)
	r.fails(`setTimeout("1")`, "must be a function", 1)
	r.fails(`await import("fs")`, "cannot import", 1)
}

func TestConsole(t *testing.T) {
	r := newRig(t)
	out := r.call(input{Code: `const a = {n: 1n}; a.a = a
		console.log("%s is", "a", a, new Map([[1, "x"]]), undefined); console.error(new Error("e")); setTimeout(() => console.info("last"), 1)`})
	if want := []string{`a is {"n":1n,"a":[Circular]} Map{1=>"x"} undefined`, "error: Error: e", "last"}; !slices.Equal(out.Logs, want) {
		t.Errorf("got %q, want %q", out.Logs, want)
	}
}

func TestBacktrackingEndsByItself(t *testing.T) {
	t.Parallel()
	newRig(t).fails("\n"+`/^(a+)+\1$/.test("a".repeat(64) + "!")`, "timeout", 2)
}

func TestStateIsSavedOnlyWhenItChanges(t *testing.T) {
	r := newRig(t)
	r.returns(`state.n = 1`, "null")
	r.returns(`state.n = 1; return state.n`, "1")
	r.returns(`const state = 5; return state`, "5")
	if state, saves := r.host.session(); state != `{"n":1}` || saves != 1 {
		t.Errorf("got %s after %d saves", state, saves)
	}
}

func BenchmarkScript(b *testing.B) {
	for _, c := range [][2]string{
		{"trivial", "return 1 + 1"},
		{"typescript", "const n: number = 1; return n + 1"},
		{"call", "console.log(await tools.echo({n: 1}))"},
	} {
		b.Run(c[0], func(b *testing.B) {
			r := newRig(b)
			for b.Loop() {
				r.call(input{Code: c[1]})
			}
		})
	}
}

func TestAThrowLetsTheCallsBesideItFinish(t *testing.T) {
	failed := make(chan struct{})
	r := newRig(t,
		fake("noticed", func(json.RawMessage) *sdk.Result { close(failed); return &sdk.Result{} }),
		fake("slow", func(json.RawMessage) *sdk.Result { <-failed; return &sdk.Result{} }))
	out := r.fails(`await Promise.all([tools.slow().then(() => console.log("finished")), tools.broken()]).finally(() => { tools.noticed() })`, "no luck", 1)
	if !slices.Contains(out.Logs, "finished") {
		t.Errorf("the slow call was cut short; logs: %q", out.Logs)
	}
}

func TestEdgesOfValuesAndErrors(t *testing.T) {
	r := newRig(t)
	r.returns(`return 1234567n.toLocaleString("en-US")`, `"1,234,567"`)
	r.fails(`return (0.25).toLocaleString("en-US", {style: "percent"})`, "no Intl", 1)
	r.fails("class E extends Error {\nconstructor(m) { super(m) }\n}\n\nthrow new E('m')", "m", 5)
	if out := r.call(input{Code: `setTimeout(() => {}, 1000); return 1`}); len(out.Logs) != 1 || !strings.Contains(out.Logs[0], "did not run") {
		t.Errorf("a dropped timer gives the logs %q", out.Logs)
	}
}
