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

// In a statement, K and L stand for keys, each of which also names a file.
var statements = []string{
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

func drawPieces(t *rapid.T) (pieces []piece) {
	key := rapid.SampledFrom([]string{"a", "b", "c"})
	script := ""
	for _, s := range rapid.SliceOfN(rapid.SampledFrom(statements), 3, 7).Draw(t, "statements") {
		script += strings.NewReplacer("K", key.Draw(t, "K"), "L", key.Draw(t, "L")).Replace(s) + "\n"
	}
	rest := escaped(script+"state.out = out;\nreturn out") + rapid.SampledFrom([]string{`"}`, `"}`, `"}`, `","reset":true}`}).Draw(t, "end")
	for rest != "" {
		n := min(160-rapid.IntRange(0, 159).Draw(t, "size"), len(rest))
		then := rapid.SampledFrom([]string{"", "write", "", "remove", "put"}).Draw(t, "then")
		pieces, rest = append(pieces, piece{rest[:n], then, key.Draw(t, "key"), key.Draw(t, "value")}), rest[n:]
	}
	return pieces
}

// outcome plays the pieces from a fixed start, and describes all that the script leaves behind.
func (r *rig) outcome(session string, pieces []piece, speculating bool) (outcome string, hits, misses int) {
	ended, pause := 0, time.Duration(0)
	if speculating {
		ended, pause = 1, 30*time.Millisecond
	}
	clear(r.values)
	_ = os.Remove(r.Path("w/c")) // The file exists only if an earlier script has created it.
	r.Write("w/a", []byte("a"))
	r.Write("w/b", []byte("b"))
	r.play(session, func(w *reply) error { return w.end("state.n = 5") })
	result := r.play(session, func(w *reply) error {
		// Waiting for the first speculative call ensures that, however slow the machine, there is a result to claim or refuse.
		w.ahead(ended, `const out = [await tools.get({k: "a"})];`)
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
	state := r.play(session, func(w *reply) error { return w.end("return state") })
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
	on, off := newRig(t, setup{packages: filesPackage}), newRig(t, setup{packages: filesPackage, agent: "speculate: []"})
	var sessions, allHits, allMisses int
	rapid.Check(t, func(t *rapid.T) {
		pieces := drawPieces(t)
		sessions++
		want, _, _ := off.outcome(fmt.Sprint("s", sessions), pieces, false)
		got, hits, misses := on.outcome(fmt.Sprint("s", sessions), pieces, true)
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
