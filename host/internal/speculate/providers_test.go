package speculate_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
)

// The fake holds its stream in the middle of the script, and only the script's second read releases it. So the reply
// cannot end unless both reads start while the model is still writing.
func TestWithEachProviderReadsStartWhileTheModelIsWriting(t *testing.T) {
	const marker = "MIDWAY"
	for _, api := range fakeapi.All {
		for _, c := range []struct{ name, languages, opening, code string }{
			{"JavaScript", "", `{`, getA + "\nconst b = await tools.get({k: a + 'b'});\n// " + marker + "\nreturn b"},
			{"Python", "js, py", `{"language":"py",`, "a = tools.get(k='a')\nb = tools.get(k=a + 'b')\n# " + marker + "\nb"},
		} {
			t.Run(fmt.Sprint(api, " ", c.name), func(t *testing.T) {
				call := model.Call{Name: "run_code", Arguments: c.opening + `"code":"` + escaped(c.code) + `"}`}
				replies := fakeapi.Script(fakeapi.Reply{Text: "I will look.", Calls: []model.Call{call}}, fakeapi.Reply{Text: "Done."})
				fake := fakeapi.Start(t, api, replies, fakeapi.Options{Think: true})
				hold := fake.HoldAfter(marker)
				r := newRig(t, setup{languages: c.languages, model: fake.Settings("m"), agent: "speculate: [get], timeout: 1m"})
				r.onGet = func(_ context.Context, key string) error {
					if key == "ab" {
						<-hold.Reached()
						hold.Release()
					}
					return nil
				}
				r.expect(`"ab"`, nil)
				r.expectRan("get a", "get ab")
				r.expectFigures(2, 0, 0)
				if refusals := fake.Refusals(); len(refusals) > 0 {
					t.Errorf("the API refused a request: %v", refusals)
				}
			})
		}
	}
}
