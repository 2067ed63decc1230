package sdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

type (
	none  struct{}
	point struct {
		X int64 `json:"x"`
	}
)

// withTool returns a plugin whose one tool is named "tool".
func withTool[In, Out any](handler func(context.Context, In) (Out, error)) *sdk.Plugin {
	p := sdk.New("test", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "tool"}, handler)
	return p
}

func returning[Out any](out Out, err error) *sdk.Plugin {
	return withTool(func(context.Context, none) (Out, error) { return out, err })
}

func identity[T any](_ context.Context, v T) (T, error) { return v, nil }

func TestResults(t *testing.T) {
	jsonResult := func(content string) *sdk.Result { return &sdk.Result{Content: content, IsJSON: true} }
	image := sdk.Result{Content: "a dot", Attachments: []sdk.Attachment{{MediaType: "image/png", Data: []byte{0x89, 0}}}}
	for _, tc := range []struct {
		name   string
		plugin *sdk.Plugin
		want   *sdk.Result
	}{
		{"string", returning("a \"b\"\n", nil), &sdk.Result{Content: "a \"b\"\n"}},
		{"struct", returning(point{X: 1}, nil), jsonResult(`{"x":1}`)},
		{"markup", returning([]string{"<a>&"}, nil), jsonResult(`["<a>&"]`)},
		{"raw JSON", returning(json.RawMessage(`[1e999]`), nil), jsonResult(`[1e999]`)},
		{"nil pointer", returning[*point](nil, nil), jsonResult(`{"x":0}`)},
		{"nil map", returning[map[string]int](nil, nil), jsonResult(`{}`)},
		{"nil interface", returning[any](nil, nil), jsonResult(`null`)},
		{"Result", returning(image, nil), &image},
		{"*Result", returning(&image, nil), &image},
		{"nil *Result", returning[*sdk.Result](nil, nil), &sdk.Result{}},
		{"error", returning("unseen", errors.New("100% full")), sdk.ErrorResult(sdk.KindRecoverable, "100%% full")},
		{"wrapped Fatal", returning("", fmt.Errorf("a: %w", sdk.Fatal(errors.New("b")))), sdk.ErrorResult(sdk.KindFatal, "a: b")},
		{"nil Fatal", returning("fine", sdk.Fatal(nil)), &sdk.Result{Content: "fine"}},
		{"no JSON form", returning(math.NaN(), nil), sdk.ErrorResult(sdk.KindFatal, "encode the output: json: unsupported value: NaN")},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := sdktest.New(t, tc.plugin, nil).Call("tool", nil); !reflect.DeepEqual(got, tc.want) {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestArgumentsKeepEveryDigit(t *testing.T) {
	const args = `{"x":9007199254740993}`
	for _, p := range []*sdk.Plugin{
		withTool(identity[point]), withTool(identity[*point]),
		withTool(identity[map[string]json.Number]), withTool(identity[json.RawMessage]),
	} {
		if got := sdktest.New(t, p, nil).Call("tool", args); got.Content != args {
			t.Errorf("got %+v, want %s", got, args)
		}
	}
}

func TestBadArgumentsAreAResult(t *testing.T) {
	got := sdktest.New(t, withTool(identity[point]), nil).Call("tool", `{"x":"one"}`)
	if got.ErrorKind != sdk.KindRecoverable || !strings.HasPrefix(got.Content, "invalid arguments: ") {
		t.Errorf("got %+v, want invalid arguments", got)
	}
}

func TestPanicFailsOnlyItsCall(t *testing.T) {
	h := sdktest.New(t, withTool(func(_ context.Context, in point) (int64, error) { return 6 / in.X, nil }), nil)
	want := sdk.ErrorResult(sdk.KindRecoverable, "panic: runtime error: integer divide by zero")
	if got := h.Call("tool", point{}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := h.Call("tool", point{X: 2}); got.Content != "3" {
		t.Errorf("the next call gave %+v, want 3", got)
	}
}

func TestSetupMistakesPanic(t *testing.T) {
	type tree struct{ Children []tree }
	start := func(context.Context) error { return nil }
	hook := func(context.Context, *sdk.PreExecute) error { return nil }
	for want, mistake := range map[string]func(*sdk.Plugin){
		"added twice":         func(p *sdk.Plugin) { sdk.AddTool(p, sdk.Tool{Name: "tool"}, identity[none]) },
		"not a struct":        func(*sdk.Plugin) { withTool(identity[string]) },
		"set InputSchema":     func(*sdk.Plugin) { withTool(identity[tree]) },
		"set OutputSchema":    func(*sdk.Plugin) { returning(make(chan int), nil) },
		"OnStart is already":  func(p *sdk.Plugin) { p.OnStart(start); p.OnStart(start) },
		"hook is already set": func(p *sdk.Plugin) { p.OnPreExecute(hook); p.OnPreExecute(hook) },
		"at least one":        func(p *sdk.Plugin) { p.SetCores(0) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got the panic %q", got)
				}
			}()
			mistake(returning("", nil))
		})
	}
}
