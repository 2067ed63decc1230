package main

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
)

func TestEveryEditIsMade(t *testing.T) {
	if sandbox := host.ProbeSandbox(host.SandboxRequired); !sandbox.Enforced {
		t.Skip(sandbox.Reason)
	}
	var out strings.Builder
	if err := run(t.Context(), options{schedule: schedule{rounds: 1}, editSize: 100_000}, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Count(out.String(), " MiB"), 2*len(editCases); got != want {
		t.Errorf("got %d figures, want %d:\n%s", got, want, &out)
	}
}
