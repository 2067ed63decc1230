package sdktest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestToolsFake(t *testing.T) {
	kept := make(chan context.Context, 1)
	p := sdk.New("relay", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "relay", Description: "Calls the first tool."}, func(ctx context.Context, _ struct{}) (string, error) {
		tools, err := sdk.Tools(ctx)
		if err != nil {
			return "", err
		}
		kept <- context.WithoutCancel(ctx)
		known, err1 := sdk.CallTool(ctx, tools[0].Name, map[string]int{"n": 1})
		unknown, err2 := sdk.CallTool(ctx, "other", nil)
		bindings, err3 := sdk.Bindings(ctx)
		if err := errors.Join(err1, err2, err3); err != nil {
			return "", err
		}
		return fmt.Sprintf("%s %s %s", known.Content, unknown.ErrorKind, bindings[0].Name), nil
	})
	echo := sdktest.FakeTool{
		Tool:    sdk.Tool{Name: "echo"},
		Handler: func(arguments json.RawMessage) *sdk.Result { return &sdk.Result{Content: string(arguments)} },
	}

	granted := sdktest.New(t, p, &sdktest.Options{Bindings: []sdktest.Binding{sdktest.Tools(echo)}})
	if res := granted.Call("relay", struct{}{}); res.Content != `{"n":1} recoverable tools` {
		t.Fatalf("got %+v", res)
	}
	if _, err := sdk.CallTool(<-kept, "echo", nil); !errors.Is(err, sdk.ErrUnavailable) {
		t.Errorf("after the call has ended: %v", err)
	}
	if res := sdktest.New(t, p, nil).Call("relay", struct{}{}); !res.IsError || !strings.Contains(res.Content, "no tools binding") {
		t.Errorf("without the binding: %+v", res)
	}
}
