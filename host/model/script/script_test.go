package script_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/script"
)

func load(t *testing.T, source string) (model.Provider, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "replies.yaml")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return script.New(model.Config{Script: path})
}

func mustLoad(t *testing.T, source string) model.Provider {
	t.Helper()
	p, err := load(t, source)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func ignore(model.Delta) {}

func TestWhichReplyIsPlayed(t *testing.T) {
	p := mustLoad(t, `
replies:
  - one
  - error: overloaded
  - error: {kind: too_long, message: too long}
  - two
purposes:
  binding: [yes, no]
`)
	for i, c := range []struct {
		req  model.Request
		want string
	}{
		{model.Request{Turn: 1}, "transient: overloaded (scripted at "},
		{model.Request{Turn: 0}, "one"},
		{model.Request{Purpose: "summary", Turn: 1}, "[The model is scripted"},
		{model.Request{Turn: 1}, "too_long: too long"},
		{model.Request{Turn: 1}, "two"},
		{model.Request{Turn: 1}, "two"},
		{model.Request{Purpose: "binding"}, "yes"},
		{model.Request{Purpose: "binding"}, "no"},
		{model.Request{Purpose: "binding"}, "no"},
		{model.Request{Turn: 2}, "permanent: the script has run out: the session needs reply 3"},
	} {
		var got string
		reply, err := p.Stream(t.Context(), &c.req, ignore)
		if failure, ok := errors.AsType[*model.Error](err); ok {
			got = fmt.Sprintf("%s: %v", failure.Kind, failure)
		} else if err == nil {
			got = reply.Text
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("request %d got %q, %v; want %q", i, got, err, c.want)
		}
	}
}

func TestCallsInAFileFromWindows(t *testing.T) {
	p := mustLoad(t, "\uFEFF"+strings.ReplaceAll(`
replies:
  - stop: max_tokens
    calls:
      - tool: run_code
        args:
          language: js
          code: |
            const n = 1; // "é"
            return `+"`${n}`"+`;
          id: 9007199254740993
      - {tool: list}
      - {tool: save, args: '{"cut'}
`, "\n", "\r\n"))
	got, err := p.Stream(t.Context(), &model.Request{}, ignore)
	want := &model.Reply{Stop: model.StopMaxTokens, Calls: []model.Call{
		{ID: "script_1_1", Name: "run_code", Arguments: `{"language":"js","code":"const n = 1; // \"é\"\nreturn ` + "`${n}`" + `;\n","id":9007199254740993}`},
		{ID: "script_1_2", Name: "list", Arguments: "{}"},
		{ID: "script_1_3", Name: "save", Arguments: `{"cut`, CutOff: true},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestPace(t *testing.T) {
	p := mustLoad(t, `
replies:
  - {text: café noir, calls: [{tool: t, args: {a: 1}}]}
  - {text: all at once, pace: instant, delay: 0}
pace: 10
delay: 1s
`)
	synctest.Test(t, func(t *testing.T) {
		var got []string
		began := time.Now()
		for turn := range 2 {
			_, err := p.Stream(t.Context(), &model.Request{Turn: turn}, func(d model.Delta) {
				got = append(got, fmt.Sprint(time.Since(began), " ", d.Name, ":", d.Text))
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		want := []string{"1.1s :café", "1.2s : noi", "1.3s :r", `1.4s t:{"a"`, "1.5s t::1}", "1.5s :all at once"}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := p.Stream(ctx, &model.Request{}, func(model.Delta) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled stream ended with %v", err)
		}
	})
}

func TestFaultsHaveAPlace(t *testing.T) {
	for source, want := range map[string]string{
		"- hello":                              `1:1: expected a mapping with "replies:"`,
		"version: 2\nnovel: 1":                 "1:10: version: the script has version 2",
		"replies:\n  - txet: hi":               `2:5: replies: unknown field "txet" (did you mean "text"?)`,
		"replies:\n  - pace: 5":                "2:5: replies: the reply is empty",
		"pace: fast":                           `1:7: pace: "fast" is not a number of tokens a second`,
		"replies: [{calls: [{args: {}}]}]":     `1:20: replies.calls: missing field "tool"`,
		"replies: [{error: {kind: too_long}}]": `1:19: replies.error: missing field "message"`,
		"purposes: {recap: [a]}":               `1:12: purposes: "recap" is not one of`,
	} {
		if _, err := load(t, source); err == nil || !strings.Contains(err.Error(), "replies.yaml:"+want) {
			t.Errorf("%q: got %v, want %s", source, err, want)
		}
	}
}
