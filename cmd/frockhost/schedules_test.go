package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

// plannerProject returns a folder whose one package has the tool "do", and may schedule and notify.
func plannerProject(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	program, err := buildTestPlugin()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(filepath.Join(dir, "planner"), 0o700); err != nil {
		t.Fatal(err)
	}
	spec := testplugin.Spec{ID: "planner", Version: "1.0.0", Tools: []sdk.Tool{
		{Name: "do", Description: "Does as it is told.", InputSchema: json.RawMessage(`{"type":"object"}`)},
	}}
	trailer, err := spec.Trailer()
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"planner/program.exe": string(program) + string(trailer),
		"planner/frock.json": `{"schemaVersion": 1, "id": "planner", "version": "1.0.0",
			"runtime": {"kind": "exec", "entry": "program.exe"}, "permissions": ["schedule", "notify"]}`,
		"frockhost.yaml": "version: 1\npackages: [{source: ./planner, grants: {schedule: true, notify: true}}]\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAScheduleFiresOnceWithTwoServers(t *testing.T) {
	dir := plannerProject(t)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "frockhost", args...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, environment(t), t.Output()
		return cmd
	}
	run := func(args ...string) string {
		t.Helper()
		out, err := command(args...).Output()
		if err != nil {
			t.Fatalf("%v: %v", args, err)
		}
		return strings.TrimSpace(string(out))
	}
	plan := func(text string, when sdk.When) (id string) {
		t.Helper()
		args, err := json.Marshal(testplugin.Later{
			Step: testplugin.Step{Do: "schedule"}, Tool: "do", Args: testplugin.Step{Do: "notify", Text: text}, When: when,
		})
		if err != nil {
			t.Fatal(err)
		}
		return run("call", "do", string(args))
	}
	await := func(text string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !strings.Contains(run("notifications", "--json"), text); {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting for %q", text)
			}
		}
	}
	// serve starts the server, and returns once it answers.
	serve := func() (stop func()) {
		t.Helper()
		cmd := command("serve")
		stdin, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err == nil {
			_, err = stdin.Write([]byte(`{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n"))
		}
		if err == nil {
			err = json.NewDecoder(stdout).Decode(&struct{}{})
		}
		if err != nil {
			t.Fatal(err)
		}
		return func() {
			_ = stdin.Close()
			if err := cmd.Wait(); err != nil {
				t.Errorf("serve: %v", err)
			}
		}
	}

	run("manifest", "planner")
	run("lock")
	plan("planned before", sdk.When{After: time.Millisecond})
	daily := plan("daily", sdk.When{Every: 24 * time.Hour})
	func() {
		defer serve()()
		defer serve()()
		await("planned before")
		plan("planned while \x1b[2J", sdk.When{After: time.Millisecond})
		await("planned while")
	}()

	got := run("notifications")
	if strings.Count(got, "planned before") != 1 || strings.Count(got, `planned while \x1b[2J`) != 1 {
		t.Errorf("want each once, as text:\n%s", got)
	}
	if got := run("sessions", "--json"); strings.Count(got, `"kind":"schedule"`) != 2 {
		t.Errorf("want two sessions of kind schedule:\n%s", got)
	}
	if got := run("schedules"); !strings.HasPrefix(got, daily) || !strings.Contains(got, "planner (every 24h0m0s)") {
		t.Errorf("want the daily one:\n%s", got)
	}
	run("schedules", "cancel", daily)
	if got := run("schedules", "--json"); got != "" {
		t.Errorf("left after the cancellation: %s", got)
	}
}
