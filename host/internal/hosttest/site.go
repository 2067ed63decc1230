// Package hosttest sets up compositions of real plugin processes for tests.
//
//	run := hosttest.New(t, "packages: [{source: ./a}]", hosttest.Package("a", "echo")).Start().Run(nil)
//	run.Call("echo", testplugin.Step{Do: "say", Text: "hi"}).Is("hi")
//
// Every package is the program of [testplugin], built once for each test binary.
package hosttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// program returns the test plugin's executable. It is built with the flags that packages get, so it shares their
// build cache and does not use the race detector.
var program = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "testplugin-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "program")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", path,
		"github.com/frockhost/frockhost/internal/testplugin/program")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the test plugin: %w\n%s", err, output)
	}
	return os.ReadFile(path)
})

// Package returns version 1.0.0 of a package. Each part is a hook event, or the name of a [Tool].
func Package(id string, parts ...string) testplugin.Spec {
	spec := testplugin.Spec{ID: id, Version: "1.0.0"}
	for _, part := range parts {
		if strings.Contains(part, "/") {
			spec.Hooks = append(spec.Hooks, part)
		} else {
			spec.Tools = append(spec.Tools, Tool(part))
		}
	}
	return spec
}

// Tool returns a tool that takes any object and may have effects.
func Tool(name string) sdk.Tool {
	return sdk.Tool{Name: name, Description: "Does as it is told.", InputSchema: json.RawMessage(`{"type":"object"}`)}
}

// Manifest returns a manifest that matches spec, with the members of more added.
func Manifest(spec testplugin.Spec, more map[string]any) []byte {
	document := map[string]any{
		"schemaVersion": manifest.SchemaVersion, "id": spec.ID, "version": spec.Version,
		"runtime":      map[string]any{"kind": manifest.RuntimeExec, "entry": "program"},
		"configSchema": map[string]any{"type": "object"},
		"tools":        append([]sdk.Tool{}, spec.Tools...), "hooks": append([]string{}, spec.Hooks...),
	}
	maps.Copy(document, more)
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		panic(err)
	}
	return data
}

// A Site is a temporary folder with a composition in it. Its methods fail the test on an error.
type Site struct {
	Dir, File string
	// Options use the best-effort sandbox, so that tests which are not about confinement run on any system.
	Options host.Options

	t     testing.TB
	logMu sync.Mutex
	log   bytes.Buffer
}

// New writes a composition from YAML that lacks only the version, and each package into a folder named by its id.
func New(t testing.TB, yaml string, packages ...testplugin.Spec) *Site {
	t.Helper()
	s := &Site{t: t, Dir: filepath.Join(t.TempDir(), "café au lait")}
	s.File = s.Path(composition.FileName)
	s.Options = host.Options{
		Sandbox: host.SandboxBestEffort,
		Logger:  hclog.New(&hclog.LoggerOptions{Output: &s.log, Mutex: &s.logMu, Level: hclog.Info}),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the host's log:\n%.4000s", s.Log())
		}
	})
	s.Compose(yaml)
	for _, spec := range packages {
		s.Declare(spec.ID, spec, nil)
		s.Install(spec.ID, spec)
	}
	return s
}

// Path returns the absolute path of a name in the folder.
func (s *Site) Path(name string) string { return filepath.Join(s.Dir, filepath.FromSlash(name)) }

// Write replaces a file in the folder.
func (s *Site) Write(name string, content []byte) {
	s.t.Helper()
	path := s.Path(name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.RemoveAll(path))
	must(s.t, os.WriteFile(path, content, 0o755))
}

// Read returns a file in the folder.
func (s *Site) Read(name string) []byte {
	s.t.Helper()
	content, err := os.ReadFile(s.Path(name))
	must(s.t, err)
	return content
}

// Compose replaces the composition.
func (s *Site) Compose(yaml string) {
	s.t.Helper()
	s.Write(composition.FileName, []byte("version: 1\n"+yaml+"\n"))
}

// Declare replaces the manifest in a package's folder. See [Manifest].
func (s *Site) Declare(folder string, spec testplugin.Spec, more map[string]any) {
	s.t.Helper()
	s.Write(folder+"/"+manifest.FileName, Manifest(spec, more))
}

// Install replaces the program in a package's folder.
func (s *Site) Install(folder string, spec testplugin.Spec) {
	s.t.Helper()
	code, err := program()
	must(s.t, err)
	trailer, err := spec.Trailer()
	must(s.t, err)
	s.Write(folder+"/program", code)
	f, err := os.OpenFile(s.Path(folder+"/program"), os.O_WRONLY|os.O_APPEND, 0)
	must(s.t, err)
	defer f.Close()
	_, err = f.Write(trailer)
	must(s.t, err)
}

// Log returns what has been logged so far.
func (s *Site) Log() string {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return s.log.String()
}

// Lock locks the composition.
func (s *Site) Lock() *host.LockReport {
	s.t.Helper()
	report, err := host.Lock(s.t.Context(), s.File, &s.Options)
	must(s.t, err)
	return report
}

// Verify verifies the composition, which need not pass.
func (s *Site) Verify() *host.Report {
	s.t.Helper()
	report, err := host.Verify(s.t.Context(), s.File, &s.Options)
	must(s.t, err)
	return report
}

// Open opens the composition until the test ends.
func (s *Site) Open() *Host {
	s.t.Helper()
	h, err := host.Open(s.t.Context(), s.File, &s.Options)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, h.Close()) })
	return &Host{Host: h, t: s.t}
}

// Start locks the composition and opens it.
func (s *Site) Start() *Host {
	s.t.Helper()
	s.Lock()
	return s.Open()
}

// Failures returns the stored failures, oldest first.
func (s *Site) Failures() []host.StoredFailure {
	s.t.Helper()
	state, err := host.OpenState(s.File, &s.Options)
	must(s.t, err)
	defer state.Close()
	var all []host.StoredFailure
	for f, err := range state.Failures(s.t.Context()) {
		must(s.t, err)
		all = append(all, f)
	}
	return all
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
