package speculate_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/internal/journal"
)

// A dialect holds the parts from which scripts in one language are drawn.
type dialect struct {
	// languages is the setting of builtin:code, and language is the argument of run_code, if it has one.
	languages, language string
	// A script is first, some statements, and last. In a statement, K and L stand for keys, each of which also names a file.
	first, last string
	statements  []string
	// setState and getState are whole scripts.
	setState, getState string
}

var dialects = map[string]dialect{
	"JavaScript": {
		first: `const out = [await tools.get({k: "a"})];`, statements: javaScriptStatements,
		last: "state.out = out;\nreturn out", setState: "state.n = 5", getState: "return state",
	},
	"Python": {
		languages: "js, py", language: "py", first: `out = [tools.get(k="a")]`, statements: pythonStatements,
		last: "state['out'] = out\nout", setState: "state['n'] = 5", getState: "state",
	},
}

var pythonStatements = []string{
	`out.append(tools.get(k="K"))`,
	"out.append(tools.get(\r\n  k='K',  # a comment )\r\n)); out += \\\r\n [tools.get(k=\"\"\"L\"\"\")]\r",
	"try:\n  out.append(tools.read_file(path='K'))\nexcept ToolError as e:\n  out.append(e.kind)",
	`out.append(tools.get(k=tools.get(k="K")))`,
	"from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor() as pool:\n  out += pool.map(lambda k: tools.get(k=k), 'KL')",
	"for path in 'KL':\n  try: out.append(tools.read_file(path=path))\n  except ToolError: out.append('none')\n  out.append(tools.get(k=path))",
	`out.append(tools.list_files())`,
	`state["n"] = state.get("n", 0) + len(out); out.append(tools.get(k=f"é😀{state['n']}"))`,
	"if tools.get(k='K') == 'L':\n  tools.put(k='L', v='seen')\nelse:\n  out.append(tools.get(k='L'))",
	"try:\n  tools.put(k='K', v='L')\nexcept BaseException:\n  out.append('refused')",
	`tools.write_file(path="K", content=str(len(out)))`,
	`if out[-1] == "L": raise ValueError("K")`,
}

var javaScriptStatements = []string{
	`out.push(await tools.get({k: "K"}));`,
	`out.push(await tools.get({k: "K"}))`,
	`out.push(await tools.read_file({path: "K"}).catch(e => e.kind));`,
	`out.push(await tools.get({k: await tools.get({k: "K"})}));`,
	`out.push(...await Promise.all(["K", "L"].map(k => tools.get({k}))));`,
	`for (const path of ["K", "L"]) { try { out.push(await tools.read_file({path})) } catch { out.push("none") } }`,
	`out.push(await tools.list_files({}));`,
	`state.n = (state.n ?? 0) + out.length; out.push(await tools.get({k: "é😀" + state.n}));`,
	`if (await tools.get({k: "K"}) === "L") { await tools.put({k: "L", v: "seen"}) }`,
	`await tools.put({k: "K", v: "L"});`,
	`await tools.write_file({path: "K", content: String(out.length)});`,
	`if (out.at(-1) === "L") throw new Error("K");`,
}

// A piece is a fragment of the streamed arguments, and the outside change that follows the fragment.
type piece struct {
	Text, Then string
	Key, Value string
}

func (d dialect) drawPieces(t *rapid.T) (pieces []piece) {
	key := rapid.SampledFrom([]string{"a", "b", "c"})
	script := ""
	for _, s := range rapid.SliceOfN(rapid.SampledFrom(d.statements), 3, 7).Draw(t, "statements") {
		script += strings.NewReplacer("K", key.Draw(t, "K"), "L", key.Draw(t, "L")).Replace(s) + "\n"
	}
	rest := escaped(script+d.last) + rapid.SampledFrom([]string{`"}`, `"}`, `"}`, `","reset":true}`}).Draw(t, "end")
	for rest != "" {
		n := min(160-rapid.IntRange(0, 159).Draw(t, "size"), len(rest))
		then := rapid.SampledFrom([]string{"", "write", "", "remove", "put"}).Draw(t, "then")
		pieces, rest = append(pieces, piece{rest[:n], then, key.Draw(t, "key"), key.Draw(t, "value")}), rest[n:]
	}
	return pieces
}

// outcome plays the pieces from a fixed start, and describes all that the script leaves behind.
func (r *rig) outcome(d dialect, session string, pieces []piece, speculating bool) (outcome string, hits, misses int) {
	ended, pause := 0, time.Duration(0)
	if speculating {
		ended, pause = 1, 30*time.Millisecond
	}
	clear(r.values)
	_ = os.Remove(r.Path("w/c")) // The file exists only if an earlier script has created it.
	r.Write("w/a", []byte("a"))
	r.Write("w/b", []byte("b"))
	r.play(session, func(w *reply) error { return w.in(d.language).end(d.setState) })
	result := r.play(session, func(w *reply) error {
		// Waiting for the first speculative call ensures that, however slow the machine, there is a result to claim or refuse.
		w.in(d.language).ahead(ended, d.first)
		for _, p := range pieces {
			w.raw(p.Text)
			time.Sleep(pause) // The pause imitates the speed at which a model writes.
			switch p.Then {
			case "write":
				r.Write("w/"+p.Key, []byte(p.Value))
			case "remove":
				_ = os.Remove(r.Path("w/" + p.Key))
			case "put":
				r.callAside("put", fmt.Sprintf(`{"k":%q,"v":%q}`, p.Key, p.Value))
			}
		}
		return nil
	})
	figures := r.figures()
	effects := slices.DeleteFunc(r.running(), func(call string) bool { return !strings.HasPrefix(call, "put") })
	for _, used := range logged[journal.BindingUsed](r) {
		if used.Effect {
			effects = append(effects, used.Operation+" "+used.Target)
		}
	}
	state := r.play(session, func(w *reply) error { return w.in(d.language).end(d.getState) })
	return fmt.Sprintf("result %s\nstate %s\neffects %q\nvalues %v", result, state, effects, r.values), figures.Hits, figures.Misses
}

func TestSpeculationChangesNoOutcome(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	for name, d := range dialects {
		t.Run(name, d.checkOutcomes)
	}
}

func (d dialect) checkOutcomes(t *testing.T) {
	on := newRig(t, setup{languages: d.languages, packages: filesPackage})
	off := newRig(t, setup{languages: d.languages, packages: filesPackage, agent: "speculate: []"})
	var sessions, allHits, allMisses int
	rapid.Check(t, func(t *rapid.T) {
		pieces := d.drawPieces(t)
		sessions++
		want, _, _ := off.outcome(d, fmt.Sprint("s", sessions), pieces, false)
		got, hits, misses := on.outcome(d, fmt.Sprint("s", sessions), pieces, true)
		allHits, allMisses = allHits+hits, allMisses+misses
		if got != want {
			t.Fatalf("with speculation:\n%s\nwithout:\n%s\nfrom %+v", got, want, pieces)
		}
	})
	t.Logf("%d hits and %d misses", allHits, allMisses)
	if allHits == 0 || allMisses == 0 {
		t.Error("the scripts did not try both")
	}
}
