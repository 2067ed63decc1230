package sdk_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestHookReplies(t *testing.T) {
	p := sdk.New("test", "1.0.0")
	p.OnPreExecute(func(_ context.Context, ev *sdk.PreExecute) error {
		ev.Deny(ev.Call.ID + " " + ev.Call.Name + " " + string(ev.Call.Arguments))
		return nil
	})
	p.OnPostExecute(func(_ context.Context, ev *sdk.PostExecute) error {
		ev.Result.Content = strings.ToUpper(ev.Result.Content)
		return nil
	})
	conn := connect(t, p, slog.DiscardHandler)

	const pre, post, unchanged = "tools/pre-execute", "tools/post-execute", ""
	for _, tc := range []struct{ name, event, value, want string }{
		{"a denial", pre, `{"denied":false}`, `{"denied":true,"reason":"c1 tool {}"}`},
		{"an earlier denial", pre, `{"denied":true,"reason":"first"}`, unchanged},
		{"a newer host's field", pre, `{"denied":true,"reason":"first","later":1}`, unchanged},
		// The value is an encoded ToolResult: field 1 is the content, and field 15 is one that no version has.
		{"an edit", post, "\n\x01a", "\n\x01A"},
		{"no edit", post, "\n\x01A\x78\x01", unchanged},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var reply wire.HookReply
			req := &wire.HookCall{Event: tc.event, Call: toolCall(`{}`), Value: []byte(tc.value)}
			if err := conn.Call(t.Context(), wire.MethodHook, req, &reply); err != nil {
				t.Fatal(err)
			}
			outcome := wire.HookReply_OUTCOME_REPLACED
			if tc.want == unchanged {
				outcome = wire.HookReply_OUTCOME_UNCHANGED
			}
			if reply.GetOutcome() != outcome || string(reply.GetValue()) != tc.want {
				t.Errorf("got %v %s, want %v %s", reply.GetOutcome(), reply.GetValue(), outcome, tc.want)
			}
		})
	}
}

func TestHookFailures(t *testing.T) {
	const changed = "may not change the call"
	for _, tc := range []struct {
		name, want string
		hook       func(*sdk.Call) error
	}{
		{"an error", "no rules", func(*sdk.Call) error { return errors.New("no rules") }},
		{"a panic", "panic: broken", func(*sdk.Call) error { panic("broken") }},
		{"a new id", changed, func(c *sdk.Call) error { c.ID = "other"; return nil }},
		{"a new name", changed, func(c *sdk.Call) error { c.Name = "other"; return nil }},
		{"arguments edited in place", changed, func(c *sdk.Call) error { c.Arguments[2] = 'y'; return nil }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := sdk.New("test", "1.0.0")
			p.OnPreExecute(func(_ context.Context, ev *sdk.PreExecute) error { return tc.hook(&ev.Call) })
			p.OnPostExecute(func(_ context.Context, ev *sdk.PostExecute) error { return tc.hook(&ev.Call) })
			h := sdktest.New(t, p, nil)
			_, pre := h.PreExecute("tool", point{})
			_, post := h.PostExecute("tool", point{}, sdk.Result{})
			for _, err := range []error{pre, post} {
				if err == nil || !strings.Contains(err.Error(), tc.want) {
					t.Errorf("got %v, want %q", err, tc.want)
				}
			}
		})
	}
}
