package sdktest_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestArgumentForms(t *testing.T) {
	h := sdktest.New(t, newPlugin(), &sdktest.Options{Config: map[string]string{"greeting": "Hi"}})
	for want, args := range map[string]any{
		"Hi, ":      nil,
		"Hi, text":  `{"name": "text"}`,
		"Hi, value": map[string]string{"name": "value"},
	} {
		if got := h.Call("greet", args).Content; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPreExecuteReturnsTheWholeEvent(t *testing.T) {
	h := sdktest.New(t, newPlugin(), nil)
	for name, denied := range map[string]bool{"greet": false, "insult": true} {
		ev, err := h.PreExecute(name, `{"a":1}`)
		if err != nil {
			t.Fatal(err)
		}
		if ev.Denied != denied || ev.Call.Name != name || string(ev.Call.Arguments) != `{"a":1}` {
			t.Errorf("%s: got %+v", name, ev)
		}
	}
}

func TestPostExecuteKeepsClearedFieldsClear(t *testing.T) {
	p := sdk.New("withhold", "1.0.0")
	p.OnPostExecute(func(_ context.Context, ev *sdk.PostExecute) error {
		ev.Result = sdk.Result{Content: "withheld"}
		return nil
	})
	res := sdk.Result{Content: "1", IsJSON: true, Attachments: []sdk.Attachment{{MediaType: "text/plain"}}}
	got, err := sdktest.New(t, p, nil).PostExecute("tool", nil, res)
	if err != nil || !reflect.DeepEqual(got, &sdk.Result{Content: "withheld"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesFailTheTest(t *testing.T) {
	broken := newPlugin()
	broken.OnStart(func(context.Context) error { return errors.New("no greeting") })
	for want, mistake := range map[string]func(testing.TB){
		"start the plugin: no greeting": func(tb testing.TB) { sdktest.New(tb, broken, nil) },
		`has no tool "great"`:           func(tb testing.TB) { sdktest.New(tb, newPlugin(), nil).Call("great", nil) },
		"encode chan int":               func(tb testing.TB) { sdktest.New(tb, newPlugin(), nil).Call("greet", make(chan int)) },
	} {
		t.Run(want, func(t *testing.T) {
			tb := &standIn{}
			defer tb.end()
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("it failed with %q", got)
				}
			}()
			mistake(tb)
		})
	}
}
