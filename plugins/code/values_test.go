package code

import (
	"slices"
	"testing"
)

func TestIntegersKeepEveryDigit(t *testing.T) {
	r := newRig(t)
	for _, start := range []string{"", "type T = 1\n"} { // The TypeScript line sends the script through esbuild.
		for code, want := range map[string]string{
			`return tools.echo({a: 9007199254740993, b: [-18446744073709551615]})`:                              `{"a":9007199254740993,"b":[-18446744073709551615]}`,
			`return (await tools.echo({id: 7205759403792793601})).id === 7205759403792793601`:                   `true`,
			`return [9007199254740992, 9007199254740993, 1e21].map(n => typeof n)`:                              `["number","bigint","number"]`,
			`return [0x20000000000001, 9_007_199_254_740_993]`:                                                  `[9007199254740993,9007199254740993]`,
			`return [0.90071992547409931234, 90071992547409931234.5, .90071992547409931234].map(n => typeof n)`: `["number","number","number"]`,
			`return Object.keys({9007199254740993: 9007199254740993n})`:                                         `["9007199254740993"]`,
			"return ['9007199254740993', /9007199254740993/.source, `9007199254740993 ${9007199254740993}`]":    `["9007199254740993","9007199254740993","9007199254740993 9007199254740993"]`,
		} {
			r.returns(start+code, want)
		}
	}
	r.returns(`state.id = 9007199254740995`, "null")
	r.returns(`return [state.id + 2n, state]`, `[9007199254740997,{"id":9007199254740995}]`)
	r.fails(`return 9007199254740993 / 2`, "an integer past 2^53 is a BigInt", 1)
}

func TestASpeculativeRunSendsTheScriptsIntegers(t *testing.T) {
	const code = "const {id} = await tools.echo({id: 4611686018427387905});\nawait tools.echo({next: id + 1n});"
	want := []string{`{"id":4611686018427387905}`, `{"next":4611686018427387906}`}
	r := newRig(t)
	for end := range len(code) + 1 {
		r.echoed = nil
		r.send(true, input{Code: code[:end]})
		if !slices.Equal(r.echoed, want[:min(len(want), len(r.echoed))]) || end == len(code) && len(r.echoed) < len(want) {
			t.Fatalf("%q called %q", code[:end], r.echoed)
		}
	}
}

func TestATimeoutSignalKeepsNoScriptWaiting(t *testing.T) {
	r := newRig(t)
	for _, code := range []string{`AbortSignal.timeout(1e9); return`, `AbortSignal.timeout(1e9); return 1`} {
		if out := r.call(input{Code: code}); out.Error != nil || len(out.Logs) > 0 {
			t.Errorf("%s gave %+v", code, out)
		}
	}
}
