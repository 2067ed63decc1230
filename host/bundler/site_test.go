package bundler_test

import (
	"os"
	"testing"

	"github.com/frockhost/frockhost/host/bundler"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/manifest"
)

var jsRuntime = map[string]any{"kind": manifest.RuntimeJS, "entry": "index.ts"}

// twinManifest is the manifest of both the Go package and its JavaScript twin, so mounting them shows that
// they describe themselves alike. The Go one is a builtin, whose manifest's runtime is ignored.
func twinManifest() []byte {
	return hosttest.Manifest(testplugin.Spec{ID: "twin", Version: "1.0.0", Tools: twinTools, Hooks: []string{
		testplugin.Pre, testplugin.Post, testplugin.PreStep, testplugin.SystemPrompt, testplugin.Window, testplugin.Exposure, testplugin.Continuation,
	}}, map[string]any{
		"runtime":     jsRuntime,
		"permissions": []string{"workspace:read", "workspace:write", "http", "tcp", "secrets", "store", "tools", "model", "notify", "schedule"},
	})
}

// jsSite returns a test project with a JavaScript package in ./js.
func jsSite(t *testing.T, yaml string, frock, source []byte) *hosttest.Site {
	t.Helper()
	site := hosttest.New(t, yaml)
	site.Options.Bundler = bundler.Build
	site.Write("js/"+manifest.FileName, frock)
	site.Write("js/index.ts", source)
	return site
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
