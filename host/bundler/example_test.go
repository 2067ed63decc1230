package bundler_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/bundler"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/js"
)

// TestMain stands for the program's main function, which must offer the JavaScript runtime to host.Main before
// it does anything else. The second builtin is the Go package that tests compare with a JavaScript one.
func TestMain(m *testing.M) {
	host.Main(host.Builtin{Runtime: manifest.RuntimeJS, Main: js.Main}, host.Builtin{Manifest: twinManifest(), Main: twinMain})
	m.Run()
}

var project = fstest.MapFS{
	"frockhost.yaml": {Data: []byte("version: 1\npackages: [{source: ./words}]")},
	"words/frock.json": {Data: []byte(`{
		"schemaVersion": 1, "id": "words", "version": "1.0.0", "runtime": {"kind": "js", "entry": "index.ts"},
		"tools": [{"name": "shout", "inputSchema": {"type": "object"}}]
	}`)},
	"words/index.ts": {Data: []byte(`export default {
		id: "words", version: "1.0.0",
		tools: {shout: {inputSchema: {type: "object"}, run: (input: {text: string}) => input.text.toUpperCase()}},
	}`)},
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleBuild() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example-")
	check(err)
	defer os.RemoveAll(dir)
	check(os.CopyFS(dir, project))

	opts := &host.Options{Bundler: bundler.Build, Dev: true, Sandbox: host.SandboxBestEffort}
	h, err := host.Open(ctx, filepath.Join(dir, "frockhost.yaml"), opts)
	check(err)
	defer h.Close()
	run, err := h.Begin(ctx, nil)
	check(err)
	defer run.Close()

	res, err := run.Call(ctx, "shout", json.RawMessage(`{"text": "hello"}`))
	check(err)
	fmt.Println(res.Content)
	// Output: HELLO
}
