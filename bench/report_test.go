package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
)

func needSandbox(t *testing.T) {
	t.Helper()
	if sandbox := host.ProbeSandbox(host.SandboxRequired); !sandbox.Enforced {
		t.Skip(sandbox.Reason)
	}
}

// runReports runs the benchmark with opts, and returns the tables that it prints.
func runReports(t *testing.T, opts options) string {
	t.Helper()
	needSandbox(t)
	var out strings.Builder
	if err := run(t.Context(), opts, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestReports(t *testing.T) {
	opts := options{schedule: schedule{rounds: 2}, runLengths: []int{60}, shapes: []shape{{packages: 2, hooks: 2}}}
	out := runReports(t, opts)
	line := regexp.MustCompile(`(?m)^\d+ +60 +[1-9]\d* µs( +[\d.]+ MiB){2}( +[\d.]+ ms){2}$`)
	if got := len(line.FindAllString(out, -1)); got != len(windows) {
		t.Errorf("%d lines of figures, want one for each window:\n%s", got, out)
	}
	if !regexp.MustCompile(`(?m)^2 +2 +[1-9]\d* ms +[1-9]\d* µs( +[1-9][\d.]* MiB){4}$`).MatchString(out) {
		t.Errorf("no line on growth:\n%s", out)
	}
}

func TestEveryEditIsMade(t *testing.T) {
	out := runReports(t, options{schedule: schedule{rounds: 1}, editSize: 100_000})
	if got, want := strings.Count(out, " MiB"), 2*len(editCases); got != want {
		t.Errorf("got %d figures, want %d:\n%s", got, want, out)
	}
}

func TestEveryFloodIsAnswered(t *testing.T) {
	f := flood{callers: 3, size: 100_000}
	out := runReports(t, options{schedule: schedule{rounds: 1}, flood: f})
	if got, want := strings.Count(out, " MiB"), 2*len(f.cases()); got != want {
		t.Errorf("got %d figures, want %d:\n%s", got, want, out)
	}
}
