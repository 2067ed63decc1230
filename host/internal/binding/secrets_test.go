package binding_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

func TestSecret(t *testing.T) {
	t.Setenv("FROCK_TEST_A", "value-a")
	t.Setenv("FROCK_TEST_B", "value-b")
	p := hosttest.NewBindings(t, "secrets: [a]", "a: {env: FROCK_TEST_A}, b: {env: FROCK_TEST_B}", binding.Secrets)
	get := func(name, want string, wantErr error) {
		t.Helper()
		p.Call(func(ctx context.Context) {
			if got, err := sdk.Secret(ctx, name); got != want || !errors.Is(err, wantErr) {
				t.Errorf("%s: got %q, %v; want %q, %v", name, got, err, want, wantErr)
			}
		})
	}
	get("a", "value-a", nil)
	get("b", "", sdk.ErrDenied)
	t.Setenv("FROCK_TEST_A", "")
	get("a", "", sdk.ErrUnavailable)
	p.Regrant("secrets: [a]", "a: {env: FROCK_TEST_B}")
	get("a", "value-b", nil)
	p.Regrant("", "a: {env: FROCK_TEST_B}")
	get("a", "", sdk.ErrUnavailable)
	if uses := p.Uses(); len(uses) != 5 || strings.Contains(fmt.Sprint(uses), "value-") {
		t.Errorf("want five uses logged, and no value: %v", uses)
	}
}
