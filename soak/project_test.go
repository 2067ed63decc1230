//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// These are the soak's packages. Only brief has a deadline that a slow machine can reach, so a timeout in any
// other package means that an answer was lost.
const (
	worker = "worker"
	relay  = "relay"
	guard  = "guard"
	brief  = "brief"

	briefDeadline = time.Second
)

var packages = []string{worker, relay, guard, brief}

const (
	// The hosts that are run to start the store's process read a composition of their own, since the main one may
	// be broken on purpose when they start.
	mainFile    = "frockhost.yaml"
	starterFile = "starter.yaml"

	starterComposition = `version: 1
packages:
  - source: ./worker
    config: {revision: %d}
    limits: {deadline: 90s, memory: 192MiB, cpu: 90s}
    grants: {store: true}
  - source: ./guard
    config: {revision: 0}
    limits: {deadline: 90s}
    hooks: {onFailure: block, deadline: 90s, tools: [worker_echo, worker_write]}
`
	mainComposition = starterComposition + `  - source: ./relay
    config: {revision: 0}
    limits: {deadline: 90s}
    grants: {tools: [worker_echo, worker_write]}
  - source: ./brief
    config: {revision: 0}
    limits: {deadline: 1s}
`
)

// A project is the soak's folder, with the frockhost binary, the packages, both compositions, their locks and
// the state.
type project string

// holderPID returns the id of the process that holds the store or was killed while holding it, or else 0.
func (s project) holderPID() int { return statedir.Owner(s.path(".frockhost", "store"), "store").PID }

func newProject(t *testing.T) project {
	t.Helper()
	s := project(t.TempDir())
	// The programs are built with the flags of packages, so they share that build cache and are free of the
	// race detector.
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", s.path("bin")+"/",
		"../cmd/frockhost", ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	run(t, build)

	s.install(t, worker, []string{"store"}, nil, "echo", "write", "dump", "flood", "hog")
	s.install(t, relay, []string{"tools"}, nil, "ask", "tell")
	s.install(t, guard, nil, []string{testplugin.Pre, testplugin.Post})
	s.install(t, brief, nil, nil, "echo")
	must(t, s.save(mainFile, fmt.Sprintf(mainComposition, 0)))
	must(t, s.save(starterFile, fmt.Sprintf(starterComposition, 0)))
	for _, file := range []string{mainFile, starterFile} {
		lock := s.frockhost("lock", "-f", file)
		lock.Env = environment(t.TempDir())
		run(t, lock)
	}
	return s
}

func (s project) path(names ...string) string {
	return filepath.Join(string(s), filepath.Join(names...))
}

func (s project) install(t *testing.T, id string, permissions, hooks []string, actions ...string) {
	t.Helper()
	spec := testplugin.Spec{ID: id, Version: "1.0.0", Hooks: hooks}
	for _, action := range append(actions, "status") {
		spec.Tools = append(spec.Tools, sdk.Tool{
			Name: id + "_" + action, Description: "Plays its part.", InputSchema: json.RawMessage(`{"type":"object"}`),
			ReadOnly: action != "write" && action != "tell",
		})
	}
	document, err := json.Marshal(map[string]any{
		"schemaVersion": manifest.SchemaVersion, "id": id, "version": spec.Version,
		"runtime": map[string]any{"kind": manifest.RuntimeExec, "entry": "program"}, "configSchema": map[string]any{"type": "object"},
		"permissions": append([]string{}, permissions...), "tools": spec.Tools, "hooks": append([]string{}, hooks...),
	})
	must(t, err)
	program, err := os.ReadFile(s.path("bin", "soak"))
	must(t, err)
	trailer, err := spec.Trailer()
	must(t, err)
	must(t, os.Mkdir(s.path(id), 0o755))
	must(t, os.WriteFile(s.path(id, manifest.FileName), document, 0o644))
	must(t, os.WriteFile(s.path(id, "program"), slices.Concat(program, trailer), 0o755))
}

// save replaces a file by renaming a new one over it, so that no host reads half of it.
func (s project) save(name, content string) error {
	if err := os.WriteFile(s.path(name+".new"), []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(s.path(name+".new"), s.path(name))
}

func (s project) frockhost(args ...string) *exec.Cmd {
	cmd := exec.Command(s.path("bin", "frockhost"), args...)
	cmd.Dir = string(s)
	return cmd
}

// environment returns the only variables that a host inherits. They make it use the sandbox wherever the
// machine has one.
func environment(temp string) []string {
	return []string{"TMPDIR=" + temp, "FROCKHOST_SANDBOX=best-effort", "GORACE=atexit_sleep_ms=0"}
}

func run(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
