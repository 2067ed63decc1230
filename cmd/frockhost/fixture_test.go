//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/manifest"
)

const (
	releasedFolder = "testdata/released"
	fixtureMenu    = "Crème brûlée. "
)

// TestReleased checks that today's binary can use the project files and data that each earlier release wrote. See
// the README in releasedFolder.
func TestReleased(t *testing.T) {
	t.Parallel()
	for _, folder := range releases(t) {
		for name, test := range map[string]func(fixture){
			"reads": func(f fixture) { f.testReading(filepath.Join(folder, "outputs.txtar")) },
			"pins":  fixture.testPins,
			"works": fixture.testWorking,
			"newer": fixture.testNewerFormats,
		} {
			t.Run(filepath.Base(folder)+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(openFixture(t, folder))
			})
		}
	}
}

func (f fixture) testReading(outputs string) {
	archive, err := txtar.ParseFile(outputs)
	f.check(err)
	if len(archive.Files) == 0 {
		f.t.Fatalf("%s is empty", outputs)
	}
	for _, want := range archive.Files {
		if lost := firstLoss("", jsonValues(f.t, want.Data), jsonValues(f.t, f.json(want.Name))); lost != "" {
			f.t.Errorf("%s: %s", want.Name, lost)
		}
	}
}

// testPins shows that a released manifest still has the same digest. If it did not, no user's lock would verify.
func (f fixture) testPins() {
	for _, name := range []string{"frockhost.yaml", "go.yaml"} {
		file, err := composition.Load(f.path(name))
		f.check(err)
		lock, err := composition.LoadLock(file.LockPath())
		f.check(err)
		for _, member := range file.Members() {
			pin, ok := lock.Find(member.Source)
			if !ok {
				f.t.Fatalf("the lock of %s does not pin %s", name, member.Source)
			}
			if member.Builtin != "" {
				continue
			}
			m, err := manifest.Load(member.Dir)
			f.check(err)
			if m.Hash() != pin.Manifest || pin.Artifact("linux/amd64") == "" {
				f.t.Errorf("the manifest of %s has the digest %s, and its pin is %+v", member.Source, m.Hash(), pin)
			}
		}
	}
}

func (f fixture) testWorking() {
	before := len(f.json("log interrupted"))
	f.expect(f.run(0, "resume", "interrupted"), "Published.")
	resumed := f.json("log interrupted")[before:]
	// After resuming, the call that was cut off is not repeated, and the milestone that unlocked the tool greet
	// still counts as passed.
	f.expect(resumed, `"errorKind":"outcome_unknown"`, `"content":"hello"`)
	if kind := regexp.MustCompile(`rolled_back|agent_spawned|notified|milestone_`).Find(resumed); kind != nil {
		f.t.Errorf("the resumed run logged %s:\n%s", kind, resumed)
	}

	f.expect(f.run(0, "call", "recall", `{"topic": "menu"}`), fixtureMenu)
	f.expect(f.run(1, "call", "recall", `{"topic": "diary"}`), "the diary is private")
	f.expect(f.exec(`return ++state.count`), "42")
	f.serveUntil("overdue")
}

func (f fixture) testNewerFormats() {
	refused := func(what string, args ...string) {
		f.t.Helper()
		out, err := f.command(args...).CombinedOutput()
		if code := exitCode(err); code < 1 || !bytes.Contains(out, []byte(what)) || !bytes.Contains(out, []byte("upgrade frockhost")) {
			f.t.Errorf("%q exited %d, want a refusal that names %q and the remedy:\n%s", args, code, what, out)
		}
	}
	versionField := regexp.MustCompile(`(?i)(version"?: ?)\d+`)
	raise := func(document string) string {
		at := versionField.FindStringSubmatchIndex(document)
		return document[:at[3]] + "99" + document[at[1]:]
	}

	for _, c := range []struct{ file, command string }{
		{"frockhost.yaml", "tools"},
		{"frockhost.lock", "tools"},
		{"frockhost.lock", "lock"},
		{"notes/frock.json", "manifest notes"},
		{"replies.yaml", "run Hello"},
	} {
		old := readFile(f.t, f.path(c.file))
		writeFile(f.t, f.path(c.file), raise(old))
		refused(c.file, strings.Fields(c.command)...)
		if readFile(f.t, f.path(c.file)) != raise(old) {
			f.t.Errorf("%s changed the newer %s", c.command, c.file)
		}
		writeFile(f.t, f.path(c.file), old)
	}

	lock, err := composition.LoadLock(f.path("frockhost.lock"))
	f.check(err)
	pin, _ := lock.Find("./greeter")
	const tree = "frockhost tree 99\n"
	digest := string(manifest.Sum([]byte(tree)))
	writeFile(f.t, f.path(statedir.DefaultName+"/blobs/"+strings.Replace(digest, ":", "/", 1)), tree)
	f.replace("frockhost.lock", string(pin.Artifact(composition.AnyPlatform)), digest)
	refused("newer format", "tools")

	f.withStore(func(db store.Store) {
		records, err := db.Scan(f.t.Context(), store.Range{Prefix: "generation/record/", Limit: 1})
		f.check(err)
		newer := store.Set(records[0].Key, []byte(raise(string(records[0].Value))))
		f.check(db.Apply(f.t.Context(), store.Batch{Writes: []store.Write{newer}}))
	})
	refused("version 99", "generations")

	const database = statedir.DefaultName + "/store/db"
	writeFile(f.t, f.path(database+"/frockhost-format.99"), "")
	before := f.files(database)
	refused("format 99", "sessions")
	refused("format 99", "gc", "--older-than", "1s")
	if !maps.Equal(before, f.files(database)) {
		f.t.Error("the newer database was changed")
	}
}

// firstLoss returns the first place where the JSON value got lacks or contradicts something in want. Only
// objects may have gained members.
func firstLoss(path string, want, got any) string {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		if !ok {
			return path + " is not an object"
		}
		for _, name := range slices.Sorted(maps.Keys(want)) {
			if _, ok := got[name]; !ok {
				return path + "/" + name + " is gone"
			} else if lost := firstLoss(path+"/"+name, want[name], got[name]); lost != "" {
				return lost
			}
		}
	case []any:
		got, ok := got.([]any)
		if !ok || len(got) != len(want) {
			return fmt.Sprintf("%s is not a list of %d", path, len(want))
		}
		for i := range want {
			if lost := firstLoss(fmt.Sprint(path, "/", i), want[i], got[i]); lost != "" {
				return lost
			}
		}
	default:
		if got != want {
			return fmt.Sprintf("%s is %#v, want %#v", path, got, want)
		}
	}
	return ""
}

func TestFirstLoss(t *testing.T) {
	for got, want := range map[string]string{
		`{"a": [1, null], "b": {"c": "d", "new": 0}}`: "",
		`{"a": [1, null], "b": {}}`:                   "/0/b/c is gone",
		`{"a": [1, null], "b": 1}`:                    "/0/b is not an object",
		`{"a": [1, null, 2], "b": {"c": "d"}}`:        "/0/a is not a list of 2",
		`{"a": [1, null], "b": {"c": "e"}}`:           `/0/b/c is "e", want "d"`,
	} {
		if lost := firstLoss("", jsonValues(t, []byte(`{"a": [1, null], "b": {"c": "d"}}`)), jsonValues(t, []byte(got))); lost != want {
			t.Errorf("%s: got %q, want %q", got, lost, want)
		}
	}
}

func jsonValues(t *testing.T, stream []byte) (values []any) {
	dec := json.NewDecoder(bytes.NewReader(stream))
	for dec.UseNumber(); dec.More(); {
		var v any
		if err := dec.Decode(&v); err != nil {
			t.Fatal(err)
		}
		values = append(values, v)
	}
	return values
}

// A fixture is a project in a temporary folder.
type fixture struct {
	t   *testing.T
	dir string
}

// openFixture copies the project in a release's folder.
func openFixture(t *testing.T, folder string) fixture {
	f := fixture{t, t.TempDir()}
	f.check(os.CopyFS(f.dir, os.DirFS(filepath.Join(folder, "project"))))
	f.check(os.Rename(f.path("state"), f.path(statedir.DefaultName)))
	// Git does not keep a blob's file mode, so it is restored here.
	blobs, _ := filepath.Glob(f.path(statedir.DefaultName + "/blobs/sha256/*"))
	for _, blob := range blobs {
		f.check(os.Chmod(blob, 0o500))
	}
	return f
}

func (f fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) expect(output []byte, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !bytes.Contains(output, []byte(part)) {
			f.t.Errorf("want %q in:\n%s", part, output)
		}
	}
}

func (f fixture) replace(name, old, with string) {
	writeFile(f.t, f.path(name), strings.Replace(readFile(f.t, f.path(name)), old, with, 1))
}

func (f fixture) withStore(use func(store.Store)) {
	db, err := pebblestore.Open(f.path(statedir.DefaultName), pebblestore.Options{})
	f.check(err)
	defer func() { f.check(db.Close()) }()
	use(db)
}

func (f fixture) command(args ...string) *exec.Cmd {
	// The timeout ends a test that would otherwise wait forever.
	ctx, cancel := context.WithTimeout(f.t.Context(), 3*time.Minute)
	f.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "frockhost", args...)
	cmd.Dir, cmd.Env = f.dir, environment(f.t)
	return cmd
}

// run returns the standard output of a command that must exit with code.
func (f fixture) run(code int, args ...string) []byte {
	f.t.Helper()
	var stderr bytes.Buffer
	cmd := f.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if exitCode(err) != code {
		f.t.Fatalf("%q: %v, want exit code %d:\n%s%s", args, err, code, out, &stderr)
	}
	return out
}

func (f fixture) json(line string) []byte {
	f.t.Helper()
	return f.run(0, append(strings.Fields(line), "--json")...)
}

func (f fixture) exec(code string) []byte {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "script.js")
	writeFile(f.t, path, code)
	return f.run(0, "exec", path, "--session", "counter")
}

// await reads r up to a line that holds text.
func (f fixture) await(r io.Reader, text string) {
	f.t.Helper()
	var seen strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(r, &seen)); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	f.t.Fatalf("waited for %q, and got:\n%s", text, &seen)
}

// serveUntil runs the server and makes one MCP call. It keeps the server running until a scheduled call has sent
// the user a message with text.
func (f fixture) serveUntil(text string, flags ...string) {
	f.t.Helper()
	serve := f.command(append(flags, "serve")...)
	stdin, err := serve.StdinPipe()
	f.check(err)
	stdout, err := serve.StdoutPipe()
	f.check(err)
	stderr, err := serve.StderrPipe()
	f.check(err)
	f.check(serve.Start())
	send := func(message string) {
		_, err := io.WriteString(stdin, `{"jsonrpc":"2.0",`+message+"}\n")
		f.check(err)
	}
	send(`"id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	f.await(stdout, `"id":1`)
	send(`"method":"notifications/initialized"`)
	send(`"id":2,"method":"tools/call","params":{"name":"greet","arguments":{}}`)
	f.await(stdout, "hello")
	f.await(stderr, text)
	f.check(stdin.Close())
	f.check(serve.Wait())
}
