package codetest

import (
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
)

// No call may return until all ten have begun.
func TestTenCallsOfAScriptOverlap(t *testing.T) {
	entered, open := make(chan struct{}, 10), make(chan struct{})
	run := hosttest.New(t, onlyCode).Start().Run(&host.RunOptions{Tools: gate(entered, open)})
	result := run.Go(t.Context(), "run_code", script{Code: `return (await Promise.all(Array.from({length: 10}, () => tools.gate()))).length`})
	for n := range 10 {
		select {
		case <-entered:
		case res := <-result:
			t.Fatalf("only %d calls began: %s", n, res.Content)
		}
	}
	close(open)
	returns(t, <-result, "10")
}
