package agent_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

// With these variables set, the test binary is a process for a test to kill: it runs prompts on the given
// composition until the given tool is called, and waits inside that call.
const (
	victimVariable = "AGENT_TEST_VICTIM"
	stopVariable   = "AGENT_TEST_STOP_AT"
)

func victimModel() *hosttest.Model {
	return costing100(
		hosttest.Say("first"),
		hosttest.Use(call("write", ""), call("put", ""), call("read", "")),
		hosttest.Say("second"),
	)
}

func beVictim(file string) {
	m := victimModel()
	if composition, _ := os.ReadFile(file); strings.Contains(string(composition), oneKid) {
		m = parentAndKid.model()
	}
	ctx := context.Background()
	h, err := host.Open(ctx, file, &host.Options{Sandbox: host.SandboxBestEffort, Providers: m.Providers()})
	fatalIf(err)
	s, err := agent.Open(ctx, h, &agent.Options{Session: "s", Tools: localTools(func(tool, _ string) {
		fmt.Println(tool)
		if tool == os.Getenv(stopVariable) {
			// The read returns if the test's process exits, so this process is never left behind.
			_, err := os.Stdin.Read(make([]byte, 1))
			log.Fatal(err)
		}
	})})
	fatalIf(err)
	for _, prompt := range []string{"one", "two"} {
		_, err = s.Run(ctx, prompt)
		fatalIf(err)
	}
	log.Fatal("the victim outlived its runs")
}

// startVictim runs the agent of the test project site in another process, until the tool stopAt is called. It
// returns the tools that have been called, and a function that kills the process.
func startVictim(t *testing.T, site *hosttest.Site, stopAt string) (ran []string, kill func()) {
	t.Helper()
	site.Lock()
	program, err := os.Executable()
	must(t, err)
	victim := exec.CommandContext(t.Context(), program)
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+site.File, stopVariable+"="+stopAt), os.Stderr
	_, err = victim.StdinPipe()
	must(t, err)
	stdout, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	for lines := bufio.NewScanner(stdout); !slices.Contains(ran, stopAt) && lines.Scan(); {
		ran = append(ran, lines.Text())
	}

	return ran, func() {
		must(t, victim.Process.Kill())
		_ = victim.Wait() // Wait's error only reports the kill.
	}
}

func TestKilledProcess(t *testing.T) {
	t.Parallel()
	for stopAt, want := range map[string]string{"write": "write put read", "put": "write put put read", "read": "write put read read"} {
		t.Run(stopAt, func(t *testing.T) {
			t.Parallel()
			site := newSite(t, "packages: []\n"+agentYAML("")).WithModel(victimModel())
			ran, kill := startVictim(t, site, stopAt)
			h := site.Open()
			opts := agent.Options{Session: "s", Tools: localTools(func(tool, _ string) { ran = append(ran, tool) })}
			_, err := agent.Open(t.Context(), h.Host, &opts)
			hosttest.Contains(t, fmt.Sprint(err), "session s is in use")

			kill()
			s := openSession(t, h, opts)
			out := s.Finish(agent.Completed)
			if got := strings.Join(ran, " "); got != want || out.Steps != 2 || out.TotalTokens != 200 {
				t.Errorf("%q ran, want %q; the outcome is %+v", got, want, out)
			}
			if got := s.Results()[0]; (got.ErrorKind == sdk.KindOutcomeUnknown) != (stopAt == "write") {
				t.Errorf("the result of write is %+v", got)
			}
			s.Log()
		})
	}
}
