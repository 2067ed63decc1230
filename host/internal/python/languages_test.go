package python_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

// These tests hold JavaScript and Python to the same rules, in real processes under a host.

var shared = []scenario{
	{name: "values", steps: []step{
		{js: "const a = 40\na + 2", py: "a = 40\na + 2", result: `42`},
		{js: "const a = 1", py: "a = 1", result: `null`},
		{js: "return 42", py: "return 42", result: `42`},
		{js: "\uFEFF\r\n```ts\r\nconst a = 42\r\na\r\n```\r\n", py: "\uFEFF\r\n```python\r\na = 42\r\na\r\n```\r\n", result: `42`},
		{js: "#!/usr/bin/env frockhost\n42", py: "#!/usr/bin/env frockhost\n42", result: `42`},
		{js: `return {a: [1.5, "<é😀>", true, null]}`, py: `{"a": (1.5, "<é😀>", True, None)}`, result: `{"a":[1.5,"<é😀>",true,null]}`},
		{js: `[NaN, -Infinity, new Set([1, 2]), new Map([[1, 2]])]`, py: `[float("nan"), -1e999, {2, 1}, {1: 2}]`, result: `[null,null,[1,2],{"1":2}]`},
		{js: `return (await tools.echo({n: 2n ** 64n})).n + 1n`, py: `tools.echo(n=2**64)["n"] + 1`, result: `18446744073709551617`},
		{js: `tools.echo({s: "a\ud83d"})`, py: `tools.echo(s="a\ud83d")`, result: `{"s":"a�"}`},
		{js: "const a = {}; a.a = a\nawait tools.echo(a)", py: "a = {}; a['a'] = a\ntools.echo(a)", fails: "circular", line: 2},
	}},
	{name: "tools", steps: []step{
		{js: `tools.echo()`, py: `tools.echo()`, result: `{}`},
		{js: `tools.echo(await tools.echo({from: {b: [1]}}))`, py: `tools.echo(tools.echo({"from": {"b": [1]}}))`, result: `{"from":{"b":[1]}}`},
		{js: `Promise.all([tools["get-text"](), tools.get_text()])`, py: `tools["get-text"](), tools.get_text()`, result: `["12","12"]`},
		{js: `["echo" in tools, "ungranted" in tools]`, py: `["echo" in tools, "ungranted" in tools]`, result: `[true,false]`},
		{js: `tools.broken().catch(e => e.kind)`, py: "try: tools.broken()\nexcept ToolError as e: kind = e.kind\nkind", result: `"fatal"`},
		{js: "\n\nawait tools.broken()", py: "\n\ntools.broken()", fails: "no luck", line: 3, kind: sdk.KindFatal},
		{js: "await tools.forbidden()", py: "tools.forbidden()", fails: "policy", line: 1, kind: sdk.KindDenied},
		{js: "await tools.ungranted()", py: "tools.ungranted()", fails: "This script can call: ", line: 1, kind: sdk.KindDenied},
		{js: `(await tools.run_code({language: "py", code: "6 * 7"})).result`, py: `tools.run_code(code="6 * 7")["result"]`, result: `42`},
	}},
	{name: "attachments are never dropped silently", steps: []step{
		{js: showJS + `show(await tools.shot.withAttachments())`, py: showPy + `show(tools.shot.with_attachments())`, result: `["a picture",[["image/png",137,0]]]`},
		{js: showJS + `tools.shot().catch(show)`, py: showPy + `caught(tools.shot)`, result: `["a picture",[["image/png",137,0]]]`},
		{js: showJS + `tools.broken().catch(show)`, py: showPy + `caught(tools.broken)`, result: `[null,[["image/png",1]]]`},
		{js: `tools.echo.withAttachments({a: 1})`, py: `tools.echo.with_attachments(a=1)`, result: `{"value":{"a":1},"attachments":[]}`},
		{js: `await tools.shot()`, py: `tools.shot()`, fails: "(image/png) that its value would leave out; tools.shot.with", line: 1, kind: sdk.KindRecoverable},
	}, run: func(t *testing.T, s *session) {
		logs := s.do(step{js: `await tools.rows(); tools.rows()`, py: `tools.rows(); tools.rows()`, result: `[1]`}).Logs
		if len(logs) != 1 || !strings.HasSuffix(logs[0], "1 of 9 rows") {
			t.Errorf("text beside a value gave the logs %q", logs)
		}
	}},
	{name: "errors have their line and keep the logs", steps: []step{
		{js: "console.log('kept')\nthrow new RangeError('oops')", py: "print('kept')\nraise IndexError('oops')", fails: "Error: oops", line: 2, logs: []string{"kept"}},
		{js: "```js\nfunction f() {\n  null.x\n}\nf()", py: "```py\ndef f():\n  None + 1\n\nf()", fails: "TypeError", line: 3},
		{js: "\nJSON.parse('{')", py: "import json\njson.loads('{')", fails: "Error", line: 2},
		{js: "console.log('ran')\nconst x = ;\n1", py: "print('ran')\nx = = 1\n1", fails: "SyntaxError", line: 2, logs: []string{}},
		{js: "const f = () => f()\nf()", py: "def f(): f()\nf()", fails: "aximum", line: 1},
		{js: "\nrequire('fs')", py: "\nopen('no such file')", fails: "only through tools", line: 2},
		{js: `console.log("a\nb", 1); console.error("e")`, py: `import sys; print("a\nb", 1); print("e", file=sys.stderr)`, logs: []string{"a\nb 1", "error: e"}},
	}},
	{name: "calls overlap", run: func(_ *testing.T, s *session) {
		finish := s.begin(step{
			js:     `(await Promise.all(Array.from({length: 10}, () => tools.gate()))).length`,
			py:     "from concurrent.futures import ThreadPoolExecutor\nlen(list(ThreadPoolExecutor(10).map(tools.gate, [{}] * 10)))",
			result: `10`,
		})
		s.await(10)
		close(s.opened)
		finish()
	}},
	{name: "calls that nothing waits for still finish", steps: []step{
		{
			js:     `(async () => { await tools.echo(); console.log(await tools.get_text()) })(); 1`,
			py:     "import threading\nthreading.Thread(target=lambda: (tools.echo(), print(tools.get_text()))).start()\n1",
			result: `1`, logs: []string{"12"},
		},
	}},
	{name: "state", steps: []step{
		{js: `state.n = 1`, py: `state["n"] = 1`},
		{js: `state = {n: state.n + 1}; throw new Error("after")`, py: `state = {"n": state["n"] + 1}; raise Exception("after")`, fails: "after", line: 1},
		{js: `state = [1]`, py: `state = [1]`, fails: "it must be an object"},
		{js: `state.self = state; 1`, py: `state["self"] = state`, fails: "state is not saved"},
		{js: `state.big = "x".repeat(1 << 20); 1`, py: `state["big"] = "x" * 2**20`, fails: "1 MiB"},
		{js: `state`, py: `state`, result: `{"n":2}`},
		{js: `state.m = state.n ?? 0; state`, py: `state["m"] = state.get("n", 0); state`, reset: true, result: `{"m":0}`},
		{js: `1`, py: `1`, reset: true},
		{js: `state`, py: `state`, result: `{}`},
	}},
	{name: "scripts that overlap lose no state in silence", run: func(_ *testing.T, s *session) {
		other := s.inOtherLanguage()
		other.do(step{js: `state = {z: 0, count: 0, gone: 0, tiny: 1e-7}`, py: `state = {"z": 0, "count": 0, "gone": 0, "tiny": 1}`})
		apart := s.begin(step{js: `state.a = 1; delete state.gone; await tools.gate()`, py: `state["a"] = 1; del state["gone"]; tools.gate()`})
		clashing := s.begin(step{
			js: `state.count++; state.z = 2; await tools.gate()`, py: `state["count"] += 1; state["z"] = 2; tools.gate()`,
			fails: `another script changed "count" meanwhile`,
		})
		s.await(2)
		other.do(step{js: `state.count++; state.b = 3; state.tiny = 0`, py: `state["count"] += 1; state.update(b=3, tiny=0)`})
		close(s.opened)
		apart()
		clashing()
		s.do(step{js: `state`, py: `state`, result: `{"z":2,"count":1,"tiny":0,"b":3,"a":1}`})
	}},
	{name: "sizes are limited", steps: []step{
		{js: `"x".repeat(1 << 20)`, py: `"x" * 2**20`, fails: "return only what is needed"},
		{js: `"x".repeat(17 << 20)`, py: `"x" * (17 << 20)`, fails: "return only what is needed"},
		{js: `throw new Error("x".repeat(5000))`, py: `raise Exception("x" * 5000)`, fails: "bytes left out", line: 1},
		{js: `console.log("x".repeat(2e6))`, py: `print("x" * 2000000)`, logs: []string{strings.Repeat("x", 16<<10) + "[1983616 bytes left out]"}},
	}, run: func(t *testing.T, s *session) {
		logs := s.do(step{js: `for (let i = 0; i < 100; i++) console.log(String(i), "é".repeat(500))`, py: `for i in range(100): print(i, "é" * 500)`}).Logs
		if all := strings.Join(logs, "\n"); len(all) > 40<<10 || !strings.Contains(all, "lines left out") || !strings.Contains(all, "\n99 ") {
			t.Errorf("got %d bytes in %d lines", len(all), len(logs))
		}
	}},
	{name: "sub-requests are limited", steps: []step{
		{js: `for (let i = 0; i < 20; i++) await tools.echo()`, py: `for i in range(20): tools.echo()`},
		{js: `for (let i = 0; i < 21; i++) await tools.echo()`, py: `for i in range(21): tools.echo()`, fails: "its 20 sub-requests", line: 1, kind: sdk.KindDenied},
	}},
	{name: "scripts share no globals", run: func(_ *testing.T, s *session) {
		look := step{
			js:     `[typeof mine != "undefined", "polluted" in {}, "polluted" in URL]`,
			py:     `import builtins, json; ["mine" in globals(), hasattr(builtins, "polluted"), hasattr(json, "polluted")]`,
			result: `[false,false,false]`,
		}
		finish := s.begin(step{
			js:     `mine = Object.prototype.polluted = URL.polluted = 1; await tools.gate(); ` + look.js,
			py:     `import builtins, json; mine = builtins.polluted = json.polluted = 1; tools.gate(); ` + look.py,
			result: `[true,true,true]`,
		})
		s.await(1)
		s.do(look)
		close(s.opened)
		finish()
		s.do(look)
		s.do(look)
	}},
	{name: "a script that exhausts memory fails alone", run: func(t *testing.T, s *session) {
		if !confined() {
			t.Skip("without the sandbox, nothing limits memory")
		}
		beside := s.begin(step{js: `await tools.gate()`, py: `tools.gate()`, result: `"through"`})
		s.await(1)
		s.do(step{js: `for (const all = [];;) all.push("x".repeat(4096).repeat(4096))`, py: `len("x" * 2**33)`, killed: "limits.memory"})
		s.do(step{js: `1`, py: `1`, result: `1`})
		close(s.opened)
		beside()
	}},
}

const (
	showJS = "const show = r => [r.value, r.attachments.map(a => [a.mediaType, ...a.data])];"
	showPy = `show = lambda r: [r["value"], [[a["mediaType"], *a["data"]] for a in r["attachments"]]]
def caught(tool):
    try: tool()
    except ToolError as e: return show(vars(e))
`
)

// await returns once n more calls are waiting in the tool "gate".
func (s *session) await(n int) {
	for range n {
		<-s.entered
	}
}

func (s *session) inOtherLanguage() *session {
	other := *s
	other.language = map[string]string{"js": "py", "py": "js"}[s.language]
	return &other
}

func TestBothLanguagesFollowTheSameRules(t *testing.T) {
	t.Parallel()
	play(t, open(newSite(t, "js, py", "deadline: 2m, subRequests: 20, memory: 1GiB")), shared, "js", "py")
}

func TestBothLanguagesRunOutOfTimeInTheSameWay(t *testing.T) {
	t.Parallel()
	play(t, open(newSite(t, "js, py", "deadline: 2s")), []scenario{{name: "deadline", run: func(t *testing.T, s *session) {
		t.Parallel()
		res := s.Call("run_code", map[string]any{"language": s.language, "code": step{
			js: "console.log('so far'); state.lost = 1\ntry { await tools.gate() } catch { console.log('caught') }",
			py: "print('so far'); state['lost'] = 1\ntry: tools.gate()\nexcept BaseException: print('caught')",
		}.in(s.language)})
		res.Fails(sdk.KindRecoverable, "deadline of 2s", "tools.call gate", `"kind":"timeout"`, `"logs":["so far"]`)
		s.do(step{js: `state`, py: `state`, result: `{}`})
	}}}, "js", "py")
}

func TestBothLanguagesRunOutOfCPUInTheSameWay(t *testing.T) {
	t.Parallel()
	h := open(newSite(t, "js, py", "deadline: 2m, cpu: 700ms"))
	if !confined() {
		t.Skip("without the sandbox, nothing limits CPU time")
	}
	play(t, h, []scenario{{name: "cpu", steps: []step{
		{js: `for (;;) {}`, py: `while True: pass`, killed: "limits.cpu"},
		{js: `1`, py: `1`, result: `1`},
	}}}, "js", "py")
}

func TestTheSchemaOffersTheLanguagesThatAreOn(t *testing.T) {
	t.Parallel()
	for languages, c := range map[string]struct{ first, absent, refused string }{
		"js":     {first: `"code":`, absent: `[1] + 1`, refused: "py"},
		"py, js": {first: `"language":{"type":"string","enum":["js","py"],"default":"js"`, absent: `[1] + 1`, refused: "rb"},
		"py":     {first: `"language":{"type":"string","enum":["py"],"default":"py"`, absent: `"1" * 2`, refused: "js"},
	} {
		run := open(newSite(t, languages, "")).Run(nil)
		tool := run.Tools()[0]
		hosttest.Contains(t, strings.Join(strings.Fields(string(tool.InputSchema)), ""), `"properties":{`+c.first)
		for language, name := range map[string]string{"js": "Run a JavaScript", "py": "Run a Python"} {
			if strings.Contains(tool.Description, name) != strings.Contains(languages, language) {
				t.Errorf("with [%s], the description is: %s", languages, tool.Description)
			}
		}
		hosttest.Contains(t, run.Call("run_code", map[string]any{"code": c.absent}).OK(), `"result":"11"`)
		run.Call("run_code", fmt.Sprintf(`{"language":%q,"code":"1"}`, c.refused)).Fails(sdk.KindRecoverable, "language")
	}
}
