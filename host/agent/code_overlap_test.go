package agent_test

import (
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

// The tool "gate" lets no call return until all ten have begun, so the test ends only if the script's calls run at
// the same time.
func TestTenCallsOfAScriptOverlap(t *testing.T) {
	entered, open := make(chan struct{}, 10), make(chan struct{})
	run := hosttest.New(t, onlyCode).Start().Run(&host.RunOptions{Tools: gate(entered, open)})
	result := run.Go(t.Context(), "run_code", codeInput{Code: `return (await Promise.all(Array.from({length: 10}, () => tools.gate()))).length`})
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

func TestScriptsThatOverlapLoseNoStateInSilence(t *testing.T) {
	entered, open := make(chan struct{}, 2), make(chan struct{})
	run := hosttest.New(t, onlyCode).Start().Run(&host.RunOptions{Tools: gate(entered, open)})
	run.Call("run_code", codeInput{Code: `state = {z: 0, count: 0, gone: 0}`}).OK()

	apart := run.Go(t.Context(), "run_code", codeInput{Code: `state.a = 1; delete state.gone; await tools.gate()`})
	clashing := run.Go(t.Context(), "run_code", codeInput{Code: `state.count++; state.z = 2; await tools.gate()`})
	<-entered
	<-entered
	run.Call("run_code", codeInput{Code: `state.count++; state.b = 3`}).OK()
	close(open)

	(<-apart).OK()
	(<-clashing).Fails(sdk.KindRecoverable, "another script changed", "count")
	returns(t, run.Call("run_code", codeInput{Code: `return state`}), `{"z":2,"count":1,"b":3,"a":1}`)
}
