package frockhost_test

import (
	"bufio"
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/plugins/command"
	"github.com/frockhost/frockhost/plugins/fetch"
	"github.com/frockhost/frockhost/plugins/files"
)

var update = flag.Bool("update", false, "rewrite each builtin's frock.json from its code")

var builtins = map[string]func(){"code": code.Main, "command": command.Main, "fetch": fetch.Main, "files": files.Main}

// builtinVariable makes the test binary serve the builtin that it names, in place of running the tests.
const builtinVariable = "FROCKHOST_TEST_BUILTIN"

func TestMain(m *testing.M) {
	if main := builtins[os.Getenv(builtinVariable)]; main != nil {
		main()
		return
	}
	m.Run()
}

func TestBuiltinManifestsAreTrue(t *testing.T) {
	for name := range builtins {
		path := filepath.Join("plugins", name, manifest.FileName)
		document, err := os.ReadFile(path)
		must(t, err)
		report, err := manifest.ParseReport(describe(t, name))
		must(t, err)
		want, err := manifest.Update(document, report)
		must(t, err)
		if *update {
			must(t, os.WriteFile(path, want, 0o644))
		} else if !bytes.Equal(document, want) {
			t.Errorf("%s differs from the code; run: go test . -update", path)
		}
	}
}

// describe starts a builtin in a process of its own, and returns the report in which it describes itself.
func describe(t *testing.T, name string) []byte {
	self, err := os.Executable()
	must(t, err)
	// The path of t.TempDir can be too long for a socket, whose path may have only about 100 bytes.
	dir, err := os.MkdirTemp("", "fh")
	must(t, err)
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(cmd.Environ(), builtinVariable+"="+name, wire.CookieKey+"="+wire.CookieValue, "PLUGIN_UNIX_SOCKET_DIR="+dir)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	handshake := strings.Split(line, "|")
	network, target := handshake[2], handshake[3]
	if network == "unix" {
		target = "unix:" + target
	}
	client, err := grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer client.Close()
	conn, err := wire.Open(client, nil)
	must(t, err)
	var described wire.Description
	must(t, conn.Call(t.Context(), wire.MethodDescribe, &wire.Empty{}, &described))
	return described.GetReport()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
