package sdktest_test

import (
	"context"
	"slices"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestProgressWorksWithAndWithoutItsFake(t *testing.T) {
	p := sdk.New("p", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "work"}, func(ctx context.Context, _ struct{}) (string, error) {
		return "", sdk.Progress(ctx, 1, 2, "half")
	})
	var progress sdktest.Progress
	for _, opts := range []*sdktest.Options{nil, {Bindings: []sdktest.Binding{&progress}}} {
		if res := sdktest.New(t, p, opts).Call("work", nil); res.IsError {
			t.Error(res.Content)
		}
	}
	if got, want := progress.Reports(), []sdktest.Report{{Done: 1, Total: 2, Message: "half"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
