package main

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
)

func TestEveryFloodIsAnswered(t *testing.T) {
	if sandbox := host.ProbeSandbox(host.SandboxRequired); !sandbox.Enforced {
		t.Skip(sandbox.Reason)
	}
	var out strings.Builder
	f := flood{callers: 3, size: 100_000}
	if err := run(t.Context(), options{schedule: schedule{rounds: 1}, flood: f}, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Count(out.String(), " MiB"), 2*len(f.cases()); got != want {
		t.Errorf("got %d figures, want %d:\n%s", got, want, &out)
	}
}
