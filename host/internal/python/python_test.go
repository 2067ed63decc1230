package python_test

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

// raw begins a cell that goes behind the driver's back: send writes bytes straight to the host.
const raw = "import os; send = lambda data: os.write(tools._channel.fd, data)\n"

var pythonOnly = []scenario{
	{name: "values that JSON lacks", steps: []step{
		{py: `[b"text", range(2), {"a": 1}.keys(), (n for n in [1]), {(1, 2): None, None: 1}]`, result: `["text",[0,1],["a"],[1],{"[1,2]":null,"null":1}]`},
		{py: `10**5000`, result: "1" + strings.Repeat("0", 5000)},
		{py: `"\ud83d\ude00\ud83d"`, result: `"😀�"`},
		{py: "import dataclasses, datetime, decimal\n@dataclasses.dataclass\nclass Row:\n    day: 'datetime.date'\n    sum: object\n" +
			"Row(datetime.date(2020, 1, 2), decimal.Decimal('1.10'))", result: `{"day":"2020-01-02","sum":"1.10"}`},
		{py: `len`, result: `"<built-in function len>"`},
		{py: `tools.echo(f=len)`, fails: "cannot be written as JSON", line: 1},
		{py: `b"\xff"`, fails: "use base64"},
		{py: `{1: "a", "1": "b"}`, fails: "two keys"},
		{py: `tools.echo("text")`, fails: "keyword arguments or one dict", line: 1},
		{py: `tools.echo({"a-b": 1}, self=2, arguments=3)`, result: `{"a-b":1,"self":2,"arguments":3}`},
	}},
	{name: "ways to end", steps: []step{
		{py: `import sys; state["n"] = 1; print("unfinished", end=""); sys.exit()`, result: `null`, logs: []string{"unfinished"}},
		{py: "\nexit(state['n'])", fails: "SystemExit: 1", line: 2},
		{py: `input()`, fails: "EOFError", line: 1},
		{py: "print('ran')\nawait tools.echo()", fails: "tools are called without await", line: 2, logs: []string{}},
		{py: `import numpy`, fails: "only the standard library", line: 1},
		{py: "import threading, time\nthreading.Thread(target=time.sleep, args=[1e6], daemon=True).start()"},
		{py: `import threading; threading.active_count()`, result: `1`},
		{py: `import os; tools.echo(); os._exit(3)`, killed: "exited with code 3"},
		{py: `__name__`, result: `"__main__"`},
	}},
	{name: "a return in a block ends the cell", steps: []step{
		{py: "if True:\n  return 1\n2", result: `1`},
		{py: "if False: return 1\n2", result: `2`},
		{py: "return\nprint(1)", result: `null`, logs: []string{}},
		{py: "try: return 1\nexcept: print(1)\nfinally:\n  for i in [2]: print(i)\nprint(3)", result: `1`, logs: []string{"2"}},
		{py: "for i in range(9):\n  while True:\n    if i == 2: return i\n    break\nelse: print(1)", result: `2`, logs: []string{}},
		{py: "for i in [1]:\n  for j in []: pass\n  else: return i\n2", result: `1`},
		{py: "for i in [1]:\n  try:\n    try: return 1\n    finally: 1 / 0\n  except Exception: pass\n2", result: `2`},
		{py: "if False: return\nfrom math import *\nn: int = 1\ndef f():\n  global n; n += 1; return n\nf(), floor(n)", result: `[2,2]`},
		{py: "class C:\n  def __enter__(c): pass\n  def __exit__(c, e, *_): print(e)\nwith C(): return 1", result: `1`, logs: []string{"None"}},
		{py: "if True:\n  return (\n    1 / 0)\n2", fails: "ZeroDivisionError", line: 3},
		{py: "if False: return\nbreak", fails: "outside loop", line: 2},
	}},
	{name: "the standard library works", steps: []step{
		{py: "import sqlite3\nsqlite3.connect(\":memory:\").execute(\"\"\"with t(n) as (select 1 union all select n + 1 from t limit 9000)\n" +
			`select count(*) from (select 1 from t group by n || hex(zeroblob(500)))""").fetchone()`, result: `[9000]`},
		{py: `import sqlite3; c = sqlite3.connect(":memory:"); c.row_factory = sqlite3.Row; c.execute("select 1 a, 2 A")`, result: `[{"a":1,"A":2}]`},
		{py: `import email; email.message_from_string("To: me")`, result: `{"To":"me"}`},
		{py: "import asyncio\nasync def main(): return await asyncio.to_thread(tools.get_text)\nasyncio.run(main())", result: `"12"`},
		{py: `import hashlib, mimetypes; hashlib.sha256().hexdigest()[:4], mimetypes.guess_type("a.png")[0]`, result: `["e3b0","image/png"]`},
	}, run: func(t *testing.T, s *session) {
		draw := step{py: `import random; random.getrandbits(128)`}
		if first, second := s.do(draw).Result, s.do(draw).Result; string(first) == string(second) {
			t.Errorf("two cells drew %s", first)
		}
	}},
	{name: "a cell that breaks the protocol fails alone", steps: []step{
		{py: raw + `send(b"nonsense\n")`, killed: "not a message"},
		{py: raw + `while True: send(b" " * 65536)`, killed: "over 16 MiB"},
		{py: raw + `send(b'{"end":{"result":"%s"}}\n' % (b"x" * 2**20))`, fails: "return only what is needed"},
		{py: raw + `send(b'{"end":{"state":[]}}\n')`, fails: "it must be an object"},
		{py: raw + `send(b'{"end":{"state":{"a":%s}}}\n' % (b"[" * 5000 + b"]" * 5000))`},
		{py: `1`, fails: "RecursionError"},
		{py: `state`, reset: true, result: `{}`},
		// What follows an ending reaches no later cell, and the process that sent it does not live on.
		{py: raw + `send(b'{"end":{"result":1}}\n{"end":{"result":2}}\n')` + "\nwhile True: pass", result: `1`},
		{py: `3`, result: `3`},
	}},
}

func TestPythonCells(t *testing.T) {
	t.Parallel()
	play(t, open(newSite(t, "py", "deadline: 2m")), pythonOnly, "py")
}

func TestACellThatHoldsTooMuchMemoryIsKilled(t *testing.T) {
	t.Parallel()
	if !confined() {
		t.Skip("without the sandbox, nothing limits memory")
	}
	s := newSession(t, open(newSite(t, "py", "memory: 64MiB")), "py")
	s.do(step{py: "a = 'x' * 2**27\ntools.gate()", killed: "limits.memory"})
}

func TestACellThatIsStoppedSaysHowFarItGot(t *testing.T) {
	t.Parallel()
	s := newSession(t, open(newSite(t, "py", "deadline: 2s")), "py")
	s.do(step{py: "import time\nprint('so far', end='')\ntime.sleep(1e6)", fails: "deadline of 2s", line: 3, kind: sdk.KindTimeout, logs: []string{"so far"}})
}

func TestOnlyACompositionWithPythonNeedsIt(t *testing.T) {
	site := hosttest.New(t, `packages: [{source: "builtin:code"}]`)
	t.Setenv("PATH", t.TempDir())
	site.Lock()
	for config, want := range map[string]string{"[js, py]": "need python3", "[python]": "languages", "[]": "languages"} {
		site.Compose(`packages: [{source: "builtin:code", config: {languages: ` + config + `}}]`)
		if _, err := host.Lock(t.Context(), site.File, &site.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s, lock gave %v, want an error with %q", config, err, want)
		}
	}
}
