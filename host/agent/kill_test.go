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
	"github.com/frockhost/frockhost/host/agent/internal/agenttest"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

// With these set, the test binary is a victim: it runs a composition until it reaches a tool, and waits there.
const (
	victimVariable = "AGENT_TEST_VICTIM"
	stopVariable   = "AGENT_TEST_STOP_AT"
)

func victimModel() *hosttest.Model {
	return costing100(
		hosttest.Say("first"),
		hosttest.Use(agenttest.Call("write", ""), agenttest.Call("put", ""), agenttest.Call("read", "")),
		hosttest.Say("second"),
	)
}

func beVictim(file string) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	h, err := host.Open(ctx, file, &host.Options{Sandbox: host.SandboxBestEffort, Providers: victimModel().Providers()})
	check(err)
	s, err := agent.Open(ctx, h, &agent.Options{Session: "s", Tools: agenttest.Tools(func(tool, _ string) {
		fmt.Println(tool)
		if tool == os.Getenv(stopVariable) {
			_, err := os.Stdin.Read(make([]byte, 1)) // ends if the test does
			log.Fatal(err)
		}
	})})
	check(err)
	for _, prompt := range []string{"one", "two"} {
		_, err = s.Run(ctx, prompt)
		check(err)
	}
	log.Fatal("the victim outlived its runs")
}

func TestKilledProcess(t *testing.T) {
	t.Parallel()
	for stopAt, want := range map[string]string{"write": "write put read", "put": "write put put read", "read": "write put read read"} {
		t.Run(stopAt, func(t *testing.T) {
			t.Parallel()
			site := hosttest.New(t, "packages: []\n"+agenttest.YAML("")).WithModel(victimModel())
			site.Lock()
			program, err := os.Executable()
			agenttest.Must(t, err)
			victim := exec.CommandContext(t.Context(), program)
			victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+site.File, stopVariable+"="+stopAt), os.Stderr
			_, err = victim.StdinPipe()
			agenttest.Must(t, err)
			stdout, err := victim.StdoutPipe()
			agenttest.Must(t, err)
			agenttest.Must(t, victim.Start())
			var ran []string
			for lines := bufio.NewScanner(stdout); !slices.Contains(ran, stopAt) && lines.Scan(); {
				ran = append(ran, lines.Text())
			}

			h := site.Open()
			opts := agent.Options{Session: "s", Tools: agenttest.Tools(func(tool, _ string) { ran = append(ran, tool) })}
			_, err = agent.Open(t.Context(), h.Host, &opts)
			hosttest.Contains(t, fmt.Sprint(err), "session s is in use")

			agenttest.Must(t, victim.Process.Kill())
			_ = victim.Wait() // it reports the kill
			s := agenttest.Open(t, h, opts)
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
