package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// capped is a shell script that runs its arguments with at most 512 MiB of memory and 10 s of CPU time. CPU
// time, unlike a timeout, does not run out sooner on a busy machine.
const capped = `ulimit -d 524288 && ulimit -t 10 && exec "$0" "$@"`

const (
	mib = 1 << 20

	emptyFile  = "version: 1\n"
	onePackage = emptyFile + "packages: [{source: ./p}]\n"
	builtinsOn = emptyFile + "packages:\n- {source: 'builtin:files', grants: {workspace: [{path: .}]}}\n- source: builtin:code\n"

	manifestHead = `{"schemaVersion":1,"id":"p","version":"1.0.0",`
	jsHead       = manifestHead + `"runtime":{"kind":"js","entry":"index.js"},`
	schemaHead   = jsHead + `"tools":[{"name":"t","inputSchema":{"type":"object",`
	schemaTail   = `}}]}`

	handshake = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},` +
		`"clientInfo":{"name":"test","version":"1"}}}` + "\n"
	callHead = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"read_file",`
)

// A maker writes an input file only when its test case runs, so that few large files exist at a time.
type maker func(path string) error

func holding(content string) maker {
	return func(path string) error { return os.WriteFile(path, []byte(content), 0o600) }
}

// filled returns a maker of a file that holds head, then unit as often as fits in size bytes, then tail.
func filled(size int, head, unit, tail string) maker {
	return func(path string) error {
		return holding(head + strings.Repeat(unit, (size-len(head)-len(tail))/len(unit)) + tail)(path)
	}
}

func sparse(size int64) maker {
	return func(path string) error {
		if err := holding("")(path); err != nil {
			return err
		}
		return os.Truncate(path, size)
	}
}

func endless(path string) error   { return os.Symlink("/dev/zero", path) }
func namedPipe(path string) error { return syscall.Mkfifo(path, 0o600) }

// counted joins n items. In format, %[1]d is an item's number and %[2]d is the next.
func counted(n int, format, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i, i+1)
	}
	return strings.Join(items, separator)
}

type folder map[string]maker

// A limitCase runs a command in a folder. A file there named stdin is its standard input.
type limitCase struct {
	name    string
	command string
	files   folder
	exit    int
	want    string
}

func compositionCase(name string, file maker, exit int, want string) limitCase {
	return limitCase{"composition/" + name, "lock", folder{"frockhost.yaml": file}, exit, want}
}

func lockCase(name string, lock maker, want string) limitCase {
	return limitCase{"lock/" + name, "tools", folder{"frockhost.yaml": holding(builtinsOn), "frockhost.lock": lock}, exitFailed, want}
}

func packageCase(name string, manifest, program maker, want string) limitCase {
	return limitCase{name, "lock", folder{"frockhost.yaml": holding(onePackage), "p/frock.json": manifest, "p/index.js": program}, exitFailed, want}
}

func manifestCase(name string, manifest maker, want string) limitCase {
	return packageCase("manifest/"+name, manifest, holding(""), want)
}

func inputCase(name, command string, stdin maker, exit int, want string) limitCase {
	return limitCase{name, command, folder{"frockhost.yaml": holding(builtinsOn), "frockhost.lock": holding(builtinsLock), "stdin": stdin}, exit, want}
}

func agentCase(name, model string, file maker, exit int, want string) limitCase {
	yaml := emptyFile + "secrets: {key: {file: ./file}}\nagent: {model: " + model + "}\n"
	return limitCase{name, "run hello", folder{"frockhost.yaml": holding(yaml), "frockhost.lock": holding(`{"version":1}`), "file": file}, exit, want}
}

const builtinsLock = `{"version":1,"packages":[{"source":"builtin:code","id":"code","version":"1.0.0"},` +
	`{"source":"builtin:files","id":"files","version":"1.0.0"}]}`

func limitCases() []limitCase {
	const (
		huge     = 4 << 30
		tokens   = "more than 100000 keys, values"
		accepted = "frockhost.lock"
		tool     = `{"name":"t%[1]d","inputSchema":{"type":"object"}}`
		scripted = "{provider: script, script: ./file}"
	)
	js := holding(jsHead + `"hooks":["tools/pre-execute"]}`)
	return []limitCase{
		compositionCase("at the limit", filled(4*mib, emptyFile+"#", "a", ""), exitOK, accepted),
		compositionCase("a byte over", filled(4*mib+1, emptyFile+"#", "a", ""), exitInvalid, "limit of 4 MiB"),
		compositionCase("huge", sparse(huge), exitInvalid, "limit of 4 MiB"),
		compositionCase("endless", endless, exitInvalid, "not a regular file"),
		compositionCase("named pipe", namedPipe, exitInvalid, "not a regular file"),
		compositionCase("brackets", filled(4*mib, "", "[", ""), exitInvalid, tokens),
		compositionCase("dashes", filled(4*mib, "", "- ", ""), exitInvalid, tokens),
		compositionCase("blank lines", filled(4*mib, "x-a: |\n a", "\n", ""), exitInvalid, "more than 16 blank lines"),
		compositionCase("tabs", filled(4*mib, `x-a: "`, "a\t", `"`), exitInvalid, "tabs in a line"),
		compositionCase("deepest", holding(emptyFile+"x-a: "+strings.Repeat("[", 63)+strings.Repeat("]", 63)), exitOK, accepted),
		compositionCase("too deep", filled(90_000, "", "[", ""), exitInvalid, "deeper than 64 levels"),
		compositionCase("keys", holding(counted(30_000, "k%[1]d: 1", "\n")), exitInvalid, "more than 4096 keys"),
		compositionCase("long keys", filled(150_000, strings.Repeat("{"+strings.Repeat("k", 1000)+": ", 60)+"[", "a,", "]"+strings.Repeat("}", 60)),
			exitInvalid, "longer than 1024 bytes"),
		compositionCase("aliases", holding("x-0: &a0 a\n"+counted(40, "x-%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]", "\n")),
			exitInvalid, "aliases expand to more than 4 MiB"),
		compositionCase("errors", filled(90_000, emptyFile+"checks: [", "1,", "]"), exitInvalid, "too many errors"),
		compositionCase("schema repeats", holding(emptyFile+"policy: {rules: [{tool: a, action: allow, args: {allOf: ["+
			counted(1000, `{pattern: "%[1]d`+strings.Repeat("a{999}", 20)+`"}`, ",")+"]}}]}"), exitInvalid, "limit of 100000 steps"),
		compositionCase("packages", holding(emptyFile+"packages:\n"+counted(513, "- source: p%[1]d", "\n")), exitInvalid, "the most is 512"),

		lockCase("huge", sparse(huge), "limit of 16 MiB"),
		lockCase("named pipe", namedPipe, "not a regular file"),
		lockCase("pins", filled(16*mib, `{"version":1,"packages":[`, "{},", "{}]}"), "limit of 200000 JSON values"),
		lockCase("long key", filled(mib, `{"`, "k", `":1}`), "unknown field"),

		manifestCase("huge", sparse(huge), "limit of 64 MiB"),
		manifestCase("named pipe", namedPipe, "not a regular file"),
		manifestCase("too deep", filled(1000, `{"a":`, "[", ""), "limit of 64 levels"),
		manifestCase("values", filled(64*mib, schemaHead+`"required":[`, "0,", "0]"+schemaTail), "limit of 1000000 JSON values"),
		manifestCase("objects", filled(mib, jsHead+`"tools":[`, "{},", "{}]}"), "limit of 250000 objects"),
		manifestCase("tools", holding(jsHead+`"tools":[`+counted(10_001, tool, ",")+"]}"), "10001 tools are more than the limit of 10000"),
		manifestCase("dependencies", holding(jsHead+`"dependencies":{`+counted(513, `"p%[1]d":"1"`, ",")+"}}"), "limit of 512"),
		manifestCase("schema parts", filled(100_000, schemaHead+`"allOf":[`, "{},", "{}]"+schemaTail), "the limit is 5000"),
		manifestCase("schema references", holding(schemaHead+`"$ref":"#/$defs/a0","$defs":{"a40":{},`+
			counted(40, `"a%[1]d":{"allOf":[{"$ref":"#/$defs/a%[2]d"},{"$ref":"#/$defs/a%[2]d"}]}`, ",")+"}"+schemaTail), "once its references are expanded"),
		manifestCase("schema pattern", filled(4*mib, schemaHead+`"pattern":"`, "(a|b)", `"`+schemaTail), "limit of 16 KiB"),
		{"manifest/wrap", "wrap p", folder{"frockhost.yaml": holding(emptyFile), "p/frock.json": sparse(huge)}, exitFailed, "limit of 64 MiB"},

		packageCase("artifact", holding(manifestHead+`"runtime":{"kind":"exec","entry":"index.js"}}`), sparse(huge), "limit of 1 GiB"),
		packageCase("tree", holding(manifestHead+`"runtime":{"kind":"mcp","command":["sh"]}}`), sparse(huge), "limit of 1 GiB"),
		packageCase("bundle/sources", js, sparse(huge), "limit of 32 MiB"),
		packageCase("bundle/result", js, filled(9*mib, `export default "`, "a", `"`), "limit of 8 MiB"),
		packageCase("bundle/too deep", js, filled(mib, "", "[", ""), "nested too deeply"),
		packageCase("bundle/errors", js, holding(counted(50_000, `import "./%[1]d"`, "\n")), "too many errors"),

		inputCase("call/at the limit", "call read_file -", filled(16*mib, `{"path":"frockhost.yaml"`, " ", "}"), exitOK, "builtin:code"),
		inputCase("call/a byte over", "call read_file -", filled(16*mib+1, `{"path":"frockhost.yaml"`, " ", "}"), exitFailed, "limit of 16 MiB"),
		inputCase("call/endless", "call read_file -", endless, exitInvalid, "more than 64 MiB"),
		inputCase("call/too deep", "call read_file -", holding(strings.Repeat("[", 65)+strings.Repeat("]", 65)), exitFailed, "limit of 64 levels"),
		inputCase("call/values", "call read_file -", filled(16*mib, `{"path":[`, "{},", "0]}"), exitFailed, "limit of 500000 values"),
		inputCase("exec/endless", "exec -", endless, exitInvalid, "more than 64 MiB"),
		inputCase("exec/huge", "exec -", sparse(63*mib), exitInvalid, "limit of 16 MiB"),
		inputCase("run/endless", "run -", endless, exitInvalid, "more than 64 MiB"),
		inputCase("serve/long line", "serve", sparse(512*mib), exitOK, "the message is larger than"),
		inputCase("serve/values", "serve", filled(16*mib, handshake+callHead+`"_meta":{"a":[`, "{},", "0]}}}\n"), exitOK, "JSON values"),
		inputCase("serve/token", "serve --http 127.0.0.1:0 --token-file stdin", endless, exitInvalid, "1 to 4096 bytes"),

		agentCase("replies/huge", scripted, sparse(huge), exitInvalid, "limit of 4 MiB"),
		agentCase("replies/brackets", scripted, filled(4*mib, "", "[", ""), exitInvalid, tokens),
		agentCase("secret", `{provider: openai, name: m, baseURL: "https://model.invalid", apiKey: "${secret:key}"}`, endless, exitFailed, "limit of 64 KiB"),
	}
}

// TestLimits runs frockhost under caps on memory and CPU time, with input far past each of its size limits and
// with the costliest input that each limit allows.
func TestLimits(t *testing.T) {
	t.Parallel()
	// The test runs the real program and not the test binary, because the race detector's memory would not fit
	// under the cap.
	program := realProgram(t)
	for _, c := range limitCases() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			cmd := cappedCommand(t, program, c.command, c.files)
			out, _ := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != c.exit || !bytes.Contains(out, []byte(c.want)) || len(out) > 8<<10 {
				t.Errorf("got %v and %d bytes, want exit status %d and a short message with %q:\n%.1000s", cmd.ProcessState, len(out), c.exit, c.want, out)
			}
		})
	}

	t.Run("http", func(t *testing.T) {
		t.Parallel()
		c := inputCase("", "serve --http 127.0.0.1:0", holding(""), 0, "")
		checkHTTPLimits(t, cappedCommand(t, program, c.command, c.files))
	})
}

func cappedCommand(t *testing.T, program, command string, files folder) *exec.Cmd {
	t.Helper()
	// The timeout catches a command that blocks, which the cap on CPU time would never stop.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", capped, program}, strings.Fields(command)...)...)
	// GOMAXPROCS is low because each idle core would spend capped CPU time on garbage collection.
	cmd.Dir, cmd.Env = t.TempDir(), append(environment(t), "GOMAXPROCS=2")
	for name, create := range files {
		path := filepath.Join(cmd.Dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), create(path)); err != nil {
			t.Fatal(err)
		}
	}
	if files["stdin"] != nil {
		stdin, err := os.Open(filepath.Join(cmd.Dir, "stdin"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { stdin.Close() })
		cmd.Stdin = stdin
	}
	return cmd
}

// checkHTTPLimits checks that the server refuses HTTP requests past its limits, and keeps serving afterwards.
func checkHTTPLimits(t *testing.T, server *exec.Cmd) {
	stderr, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := errors.Join(server.Process.Signal(os.Interrupt), server.Wait()); err != nil {
			t.Errorf("the server did not last until its signal: %v", err)
		}
	}()
	var url string
	for lines := bufio.NewScanner(stderr); url == "" && lines.Scan(); {
		_, url, _ = strings.Cut(lines.Text(), "serving MCP at ")
	}
	go io.Copy(io.Discard, stderr) //nolint:errcheck // The copy ends when the process does.

	var session string
	for _, c := range []struct {
		body   string
		status int
		want   string
	}{
		{handshake, http.StatusOK, "serverInfo"},
		{callHead + `"arguments":{"path":"` + strings.Repeat("a", 16*mib) + `"}}}`, http.StatusOK, "limit of 16 MiB"},
		{callHead + `"_meta":{"a":[` + strings.Repeat("{},", 5*mib) + "0]}}}", http.StatusRequestEntityTooLarge, "JSON values"},
		{strings.Repeat(" ", 64*mib+1), http.StatusRequestEntityTooLarge, ""},
		{callHead + `"arguments":{"path":"frockhost.yaml"}}}`, http.StatusOK, "builtin:code"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(c.body))
		if err != nil {
			t.Fatal(err)
		}
		req.Close = true
		req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatalf("%.100s: %v", c.body, err)
		}
		body, err := io.ReadAll(res.Body)
		res.Body.Close()
		if res.StatusCode != c.status || !bytes.Contains(body, []byte(c.want)) {
			t.Errorf("%.100s: got %s (%v), want %d and %q:\n%.1000s", c.body, res.Status, err, c.status, c.want, body)
		}
		session = cmp.Or(session, res.Header.Get("Mcp-Session-Id"))
	}
}
