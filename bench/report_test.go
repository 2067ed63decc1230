package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
)

func TestReports(t *testing.T) {
	if sandbox := host.ProbeSandbox(host.SandboxRequired); !sandbox.Enforced {
		t.Skip(sandbox.Reason)
	}
	var out strings.Builder
	opts := options{schedule: schedule{rounds: 2}, runLengths: []int{60}, shapes: []shape{{packages: 2, hooks: 2}}}
	if err := run(t.Context(), opts, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	line := regexp.MustCompile(`(?m)^\d+ +60 +[1-9]\d* µs( +[\d.]+ MiB){2}( +[\d.]+ ms){2}$`)
	if got := len(line.FindAllString(out.String(), -1)); got != len(windows) {
		t.Errorf("%d lines of figures, want one for each window:\n%s", got, &out)
	}
	if !regexp.MustCompile(`(?m)^2 +2 +[1-9]\d* ms +[1-9]\d* µs( +[1-9][\d.]* MiB){4}$`).MatchString(out.String()) {
		t.Errorf("no line on growth:\n%s", &out)
	}
}
