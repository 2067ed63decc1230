package bundler

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dop251/goja"
	"github.com/go-json-experiment/json"

	"github.com/frockhost/frockhost/internal/composition"
)

// files maps file names to contents. A content that begins with "-> " makes a symbolic link.
type files map[string]string

// write puts the files in a new folder called name. A file named "../x" is put beside that folder.
func (fs files) write(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), name)
	for name, content := range fs {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			if err := os.Symlink(filepath.FromSlash(target), path); err != nil {
				t.Skipf("no links here: %v", err)
			}
		} else if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustBuild(t *testing.T, dir string) []byte {
	t.Helper()
	script, err := build(dir, "index.ts")
	if err != nil {
		t.Fatal(describe(err))
	}
	return script
}

func describe(err error) string {
	if p, ok := errors.AsType[*composition.Problem](err); ok {
		return p.Message + "\n" + strings.Join(p.Diagnostics, "\n")
	}
	return err.Error()
}

func from(spec string) string { return `import x from "` + spec + `"; export default x` }

func TestImports(t *testing.T) {
	const yes, no, dep = `export default "yes"`, `export default "no"`, "node_modules/dep/"
	for name, fs := range map[string]files{
		"no extension":                      {"index.ts": from("./a"), "a.ts": yes, "a.js": no},
		"ts as js":                          {"index.ts": from("./a.js"), "a.ts": yes},
		"folder":                            {"index.ts": from("./a/"), "a/index.js": yes, "a.ts": no},
		"parent":                            {"index.ts": from("./a/b"), "a/b.ts": from("../é c"), "é c.ts": yes},
		"json":                              {"index.ts": from("./a.json"), "a.json": "\ufeff\"yes\""},
		"text":                              {"index.ts": from("./a.txt"), "a.txt": "yes"},
		"link":                              {"index.ts": from("./a"), "a.ts": "-> lib/b.ts", "lib/b.ts": from("./c"), "lib/c.ts": yes, "c.ts": no},
		"commonjs":                          {"index.ts": from("dep"), dep + "package.json": `{"main": "lib/m", "module": false}`, dep + "lib/m.js": `module.exports = require("./n")`, dep + "lib/n.js": `module.exports = "yes"`},
		"scope":                             {"index.ts": from("@s/p/sub"), "node_modules/@s/p/sub.js": yes, "node_modules/@s/p/sub.ts": no},
		"nearest":                           {"index.ts": from("dep"), dep + "index.js": from("b"), dep + "node_modules/b/index.js": yes, "node_modules/b/index.js": no},
		"pnpm":                              {"index.ts": from("a"), "node_modules/a": "-> .pnpm/a/node_modules/a", "node_modules/.pnpm/a/node_modules/a/index.js": from("b"), "node_modules/.pnpm/a/node_modules/b/index.js": yes},
		"polyfill":                          {"index.ts": from("path"), "node_modules/path/index.js": yes},
		"conditions":                        {"index.ts": from("dep"), dep + "package.json": `{"main": "n.js", "exports": {"node": "./n.js", "require": "./n.js", "import": [{"types": "./n.js"}, "./y.js"], "default": "./n.js"}}`, dep + "y.js": yes, dep + "n.js": no},
		"patterns":                          {"index.ts": from("dep/a/y"), dep + "package.json": `{"exports": {"./*": "./n.js", "./a/*": "./*.js"}}`, dep + "y.js": yes, dep + "n.js": no},
		"private":                           {"index.ts": from("./a/b"), "a/b.ts": from("#y"), "package.json": `{"imports": {"#y": "./y.js"}}`, "y.ts": yes},
		"utf-16":                            {"index.ts": from("./a.txt"), "a.txt": "\xff\xfey\x00e\x00s\x00"},
		"no browser build if another works": {"index.ts": from("dep"), dep + "package.json": `{"exports": {"browser": "./n.js", "default": "./y.js"}}`, dep + "y.js": yes, dep + "n.js": no},
		"browser condition":                 {"index.ts": from("dep"), dep + "package.json": `{"exports": {"browser": "./y.js", "default": "./n.js"}}`, dep + "y.js": yes, dep + "n.js": from("node:crypto")},
		"browser field":                     {"index.ts": from("dep"), dep + "package.json": `{"main": "n.js", "browser": "y.js"}`, dep + "y.js": yes, dep + "n.js": from("crypto")},
		"types are gone":                    {"index.ts": `import type { T } from "../types"; ` + yes},
		"strict":                            {"index.ts": `export default (function (this: unknown) { return this ? "no" : "yes" })()`},
		"new syntax":                        {"index.ts": `async function* g() {}; class A { static #x = 2n ** 64n; static y = A.#x > 0n }; export default A?.y && g() ? "yes" : "no"`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := goja.New().RunString(string(mustBuild(t, fs.write(t, "p"))) + "globalThis.__package.default")
			if err != nil || got.String() != "yes" {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	const code = "export default 1"
	for name, tt := range map[string]struct {
		files
		want string
	}{
		"no entry":        {files{"a.ts": code}, `entry "index.ts": there is no such file`},
		"entry outside":   {files{"index.ts": "-> ../a.ts", "../a.ts": code}, "leads out of"},
		"syntax":          {files{"index.ts": from("./lib/a"), "lib/a.ts": "\r\nlet é = ;"}, `lib/a.ts:2:9: Unexpected ";"`},
		"no export":       {files{"index.ts": from("./a"), "a.ts": "export let b"}, `index.ts:1:8: No matching export in "a.ts"`},
		"missing":         {files{"index.ts": from("./a")}, `index.ts:1:15: cannot import "./a": there is no such file`},
		"above":           {files{"index.ts": from("../secret.txt"), "../secret.txt": "s"}, "leads out of"},
		"absolute":        {files{"index.ts": from("/a.ts"), "a.ts": code}, "use a relative path"},
		"url":             {files{"index.ts": from("data:text/javascript,export default 1")}, "use a relative path"},
		"link":            {files{"index.ts": from("./a.txt"), "a.txt": "-> ../secret.txt", "../secret.txt": "s"}, "leads out of"},
		"modules above":   {files{"index.ts": from("dep"), "../node_modules/dep/index.js": code}, "own node_modules"},
		"linked modules":  {files{"index.ts": from("dep"), "node_modules": "-> ../node_modules", "../node_modules/dep/index.js": code}, "leads out of"},
		"main above":      {files{"index.ts": from("./a"), "a/package.json": `{"main": "../../b.js"}`, "../b.js": code}, "leads out of"},
		"exports above":   {files{"index.ts": from("a"), "node_modules/a/package.json": `{"exports": "./../../../b.js"}`, "../b.js": code}, "leads out of"},
		"imports above":   {files{"index.ts": from("#a"), "a.js": code, "../package.json": `{"imports": {"#a": "./p/a.js"}}`}, `not among the "imports"`},
		"not exported":    {files{"index.ts": from("a/b"), "node_modules/a/package.json": `{"exports": "./b.js"}`, "node_modules/a/b.js": code}, `does not export "./b"`},
		"bad package":     {files{"index.ts": from("a"), "node_modules/a/package.json": `{"exports": [`}, "node_modules/a/package.json: "},
		"node":            {files{"index.ts": from("node:fs")}, "none of Node.js's modules"},
		"bare node":       {files{"index.ts": from("fs/promises")}, "none of Node.js's modules"},
		"dynamic":         {files{"index.ts": `import("./a")`, "a.ts": code}, "index.ts:1:8: cannot import \"./a\": a package has no dynamic import()"},
		"computed":        {files{"index.ts": `import(name)`}, "index.ts:1:1: a package has no dynamic import()"},
		"computed, tried": {files{"index.ts": `import(name).catch(() => {})`}, "no dynamic import()"},
		"import pattern":  {files{"index.ts": "import(`../${name}.js`)", "../a.js": code}, "no dynamic import()"},
		"require pattern": {files{"index.ts": "require(`../${name}.js`)", "../a.js": code}, "cannot be computed"},
		"other type":      {files{"index.ts": from("./a.node"), "a.node": ""}, "only JavaScript"},
		"large bundle":    {files{"index.ts": from("./a.txt"), "a.txt": strings.Repeat("a", maxScript)}, "over the limit of 8 MiB"},
		"large sources":   {files{"index.ts": strings.Repeat(" ", maxSources+1)}, "over the limit of 32 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			script, err := build(tt.write(t, "p"), "index.ts")
			if err == nil {
				t.Fatalf("it built:\n%.1000s", script)
			}
			if got := describe(err); !strings.Contains(got, tt.want) {
				t.Errorf("got %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestPatternThatReachesTheDisk(t *testing.T) {
	// The computed import matches a file in the first case, and none in the second.
	for _, outside := range []files{{"a.js": ""}, {"a.txt": ""}} {
		pattern := strings.Repeat("../", 1000) + filepath.ToSlash(outside.write(t, "outside")) + "/${name}.js"
		_, _, err := Build(t.Context(), files{"index.ts": "require(`" + pattern + "`)"}.write(t, "p"), "index.ts")
		if err == nil || !strings.Contains(describe(err), "cannot be computed") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOnlyTheSourcesCount(t *testing.T) {
	const sourceMap = `{"version": 3, "sources": ["elsewhere.ts"], "names": [], "mappings": "AAAA"}`
	plain := files{
		"index.ts":                  "import a from './lib/a'\nimport b from './b.txt'\nimport 'dep'\nexport default class { x; y = `1\n2` + a + b }\n",
		"lib/a.js":                  "export default Math.random()\n//# sourceMappingURL=../../a.map",
		"b.txt":                     "one\ntwo\n",
		"node_modules/dep/index.js": "globalThis.dep = 1\n//# sourceMappingURL=data:application/json;base64," + base64.StdEncoding.EncodeToString([]byte(sourceMap)),
	}
	other := files{
		"../a.map":          sourceMap,
		"../package.json":   `{"sideEffects": false,`,
		"../.pnp.data.json": `{`,
		"../tsconfig.json":  `{"compilerOptions": {"useDefineForClassFields": false}}`,
		"tsconfig.json":     `{"extends": "../tsconfig.json"}`,
	}
	for name, content := range plain {
		other[name] = "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")
	}
	want := mustBuild(t, plain.write(t, "p"))
	t.Chdir(other.write(t, "a földer"))
	if got := mustBuild(t, "."); !bytes.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}

	_, encoded, _ := strings.Cut(string(want), "//# sourceMappingURL=data:application/json;base64,")
	got, err := base64.StdEncoding.DecodeString(encoded)
	if sources := `"sources":["index.ts","lib/a.js","b.txt","node_modules/dep/index.js"]`; err != nil || !strings.Contains(string(got), sources) {
		t.Errorf("the source map is %s, %v; want %s", got, err, sources)
	}
}

func TestStackNamesTheSource(t *testing.T) {
	dir := files{"index.ts": `import "./lib/b"`, "lib/b.ts": "type T = 1\n\nthrow new Error('x')"}.write(t, "p")
	if _, err := goja.New().RunScript("bundle.js", string(mustBuild(t, dir))); err == nil || !strings.Contains(err.Error(), "lib/b.ts:3:") {
		t.Errorf("got %v", err)
	}
}

func TestWorker(t *testing.T) {
	dir := files{"index.ts": "export default 1", "deep.ts": strings.Repeat("[", 1<<20), "bad.ts": "let ="}.write(t, "p")
	if got, _, err := Build(t.Context(), dir, "index.ts"); err != nil || !bytes.Equal(got, mustBuild(t, dir)) {
		t.Errorf("got %s, %v", got, err)
	}
	for entry, want := range map[string]string{"deep.ts": "nested too deeply", "bad.ts": "bad.ts:1:"} {
		if _, _, err := Build(t.Context(), dir, entry); err == nil || !strings.Contains(describe(err), want) {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
}

func TestCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := Build(ctx, files{"index.ts": ""}.write(t, "p"), "index.ts"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBundlerVersion(t *testing.T) {
	mod, err := os.ReadFile("../../go.mod")
	if want := "github.com/evanw/" + strings.Replace(bundler, " ", " v", 1); err != nil || !bytes.Contains(mod, []byte(want)) {
		t.Errorf("go.mod does not require %s (%v): update the constant bundler", want, err)
	}
}

func FuzzRoute(f *testing.F) {
	f.Add(`{"./*": [{"import": "./*.js"}, null], "./a": 1}`, "./b")
	f.Fuzz(func(t *testing.T, exports, subpath string) {
		var r route
		if json.Unmarshal([]byte(exports), &r) != nil {
			return
		}
		if target, ok := r.exported(subpath, []string{"import"}); ok && (target == "" || !r.present()) {
			t.Errorf("found %q", target)
		}
	})
}
