package testplugin

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/frockhost/frockhost/sdk"
)

// relayKept holds an earlier call's context, so that a test can try to use bindings after their call has ended.
var relayKept atomic.Pointer[context.Context]

func init() {
	actions["relay"] = relay
	actions["relay-and-exit"] = func(ctx context.Context, t *turn) (string, error) {
		_, _ = relay(ctx, t)
		os.Exit(7)
		return "", nil
	}
	// The action relay-keep saves its call's context, without the cancellation, for the action relay-kept to use.
	actions["relay-keep"] = func(ctx context.Context, _ *turn) (string, error) {
		ctx = context.WithoutCancel(ctx)
		relayKept.Store(&ctx)
		return "", nil
	}
	actions["relay-kept"] = func(_ context.Context, t *turn) (string, error) { return relay(*relayKept.Load(), t) }
	actions["strike"] = edit(func(t *turn) { t.post.Result.Content = strings.ReplaceAll(t.post.Result.Content, t.Text, "-") })
	actions["relay-list"] = func(ctx context.Context, _ *turn) (string, error) {
		tools, err := sdk.Tools(ctx)
		var names []string
		for _, tool := range tools {
			names = append(names, tool.Name)
		}
		return strings.Join(names, " "), err
	}
}

// relay calls the tool named by Text, N times if N is set, with the "then" member of the arguments.
// With no such member it passes on its own arguments, which makes a recursion that only the host's limits end.
func relay(ctx context.Context, t *turn) (content string, err error) {
	next := struct {
		Then json.RawMessage `json:"then"`
	}{Then: append([]byte(nil), t.arguments...)}
	if err := json.Unmarshal(t.arguments, &next); err != nil {
		return "", err
	}
	for range max(t.N, 1) {
		res, err := sdk.CallTool(ctx, t.Text, next.Then)
		if err != nil {
			return "", err
		}
		if res.IsError {
			return "", fmt.Errorf("%s: %s", res.ErrorKind, res.Content)
		}
		content = res.Content
	}
	return content, nil
}
