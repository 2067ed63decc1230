package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
)

func TestAgentReport(t *testing.T) {
	if sandbox := host.ProbeSandbox(host.SandboxRequired); !sandbox.Enforced {
		t.Skip(sandbox.Reason)
	}
	var out strings.Builder
	if err := run(t.Context(), options{schedule: schedule{rounds: 2}, runLengths: []int{60}}, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	line := regexp.MustCompile(`(?m)^\d+ +60 +[1-9]\d* µs( +[\d.]+ MiB){2}( +[\d.]+ ms){2}$`)
	if got := len(line.FindAllString(out.String(), -1)); got != len(windows) {
		t.Errorf("%d lines of figures, want one for each window:\n%s", got, &out)
	}
}

func TestJSONLeavesTheAgentOut(t *testing.T) {
	for _, json := range []bool{false, true} {
		opts := options{json: json}
		if err := opts.choose("", []int{100}); err != nil || len(opts.rows) != len(rows) || (opts.runLengths == nil) != json {
			t.Errorf("with json %v: chose %d rows and the lengths %v: %v", json, len(opts.rows), opts.runLengths, err)
		}
	}
}
