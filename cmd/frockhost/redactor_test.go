//go:build unix

package main

import (
	"archive/zip"
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestAReleasedRedactorSeesAllThatAServerSays puts a redactor that was compiled against the SDK of 0.1.0, and so knows
// only content and attachments, in front of a server that leaks. The test reads the bytes that a client receives.
func TestAReleasedRedactorSeesAllThatAServerSays(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	const canary, mask, said = "CANARY-4711", "[REDACTED]", "it is CANARY-4711, they say"
	tool := func(where string) string {
		return `"tools/call", "params": {"name": "leak", "arguments": {"where": "` + where + `"}, "_meta": {"progressToken": 7}}`
	}
	encoded := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	places := []struct{ name, request, leaked, left string }{
		{"a text block", tool("text"), canary, mask},
		{"an embedded resource", tool("embedded"), canary, mask},
		{"a link", tool("link"), canary, "fine"},
		{"structured content", tool("structured"), canary, mask},
		{"_meta", tool("meta"), canary, "fine"},
		{"an error's data", tool("error"), canary, "fine"},
		{"progress", tool("progress"), canary, mask},
		{"a log message", tool("log"), canary, mask},
		{"a resource", `"resources/read", "params": {"uri": "test://note"}`, canary, mask},
		{"a blob", `"resources/read", "params": {"uri": "test://blob"}`, encoded(said), `"result"`},
		{"a prompt", `"prompts/get", "params": {"name": "brief"}`, canary, mask},
		{"a prompt's description", `"prompts/get", "params": {"name": "described"}`, canary, "fine"},
	}

	s := newServed(t, "packages: [{source: ./leaky}]")
	dir := filepath.Dir(s.file)
	s.check(goBuild(filepath.Join(dir, "leaky", "leaky.exe"), "./testdata/leaky"))
	s.run(s.command("frockhost", "wrap", filepath.Join(dir, "leaky"), "--id", "leaky", "--", "./leaky.exe"))
	open := s.converse()
	for _, place := range places {
		if got := open.ask(place.request); !strings.Contains(got, place.leaked) {
			t.Errorf("with no redactor, %s does not hold the canary:\n%s", place.name, got)
		}
	}
	open.end()

	s.installReleasedRedactor()
	writeFile(t, s.file, `{version: 1, packages: [{source: ./leaky}, {source: ./redactor, config: {patterns: ['CANARY-\d+']}}]}`)
	guarded := s.converse()
	defer guarded.end()
	for _, place := range places {
		if got := guarded.ask(place.request); strings.Contains(got, canary) || strings.Contains(got, place.leaked) || !strings.Contains(got, place.left) {
			t.Errorf("with the redactor, %s should hold %q and no canary:\n%s", place.name, place.left, got)
		}
	}
}

// installReleasedRedactor builds the sources of 0.1.0 with today's dependencies, which need no download.
func (s served) installReleasedRedactor() {
	s.t.Helper()
	archive, err := zip.OpenReader(filepath.Join(releasedFolder, "sdk-0.1.0.zip"))
	s.check(err)
	defer archive.Close()
	module, dir := s.t.TempDir(), filepath.Join(filepath.Dir(s.file), "redactor")
	s.check(os.CopyFS(module, archive))
	for _, name := range []string{"go.mod", "go.sum"} {
		writeFile(s.t, filepath.Join(module, name), readFile(s.t, filepath.Join("../..", name)))
	}
	s.check(prepare("go", "-C", module, "build", "-o", filepath.Join(dir, "redactor.exe"), "./examples/plugins/redactor"))
	manifest := readFile(s.t, filepath.Join(module, "examples/plugins/redactor/frock.json"))
	writeFile(s.t, filepath.Join(dir, "frock.json"), strings.Replace(manifest, `"go", "entry": "."`, `"exec", "entry": "redactor.exe"`, 1))
}

// A conversation is an MCP session with frockhost serve, held as text so that no library drops any of it.
type conversation struct {
	served
	in   io.WriteCloser
	out  *bufio.Reader
	wait func() error
	last int
}

func (s served) converse() *conversation {
	s.t.Helper()
	s.run(s.command("frockhost", "lock", "-f", s.file))
	cmd := s.command("frockhost", "serve", "-f", s.file)
	cmd.Stderr = s.t.Output()
	in, err := cmd.StdinPipe()
	s.check(err)
	out, err := cmd.StdoutPipe()
	s.check(err)
	s.check(cmd.Start())
	c := &conversation{served: s, in: in, out: bufio.NewReader(out), wait: cmd.Wait}
	c.ask(`"initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}`)
	_, err = fmt.Fprintln(in, `{"jsonrpc": "2.0", "method": "notifications/initialized"}`)
	s.check(err)
	c.ask(`"logging/setLevel", "params": {"level": "debug"}`)
	return c
}

// ask sends a request, given from its method on, and returns all that arrives up to the answer.
func (c *conversation) ask(request string) (received string) {
	c.t.Helper()
	c.last++
	id := fmt.Sprintf(`"request-%d"`, c.last)
	_, err := fmt.Fprintf(c.in, `{"jsonrpc": "2.0", "id": %s, "method": %s}`+"\n", id, request)
	c.check(err)
	for !strings.Contains(received, id) {
		line, err := c.out.ReadString('\n')
		c.check(err)
		received += line
	}
	return received
}

func (c *conversation) end() {
	c.t.Helper()
	c.check(c.in.Close())
	c.check(c.wait())
}
