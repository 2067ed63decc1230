package policy

import (
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
)

func oneRule(t *testing.T, action composition.Action, calls int, previous *Policy) *Policy {
	t.Helper()
	rule := composition.Rule{Tool: "*", Action: action, Rate: composition.Rate{Calls: calls, Per: time.Hour}}
	p, err := New(composition.Policy{Rules: []composition.Rule{rule}}, previous)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestStricterPolicyWins(t *testing.T) {
	order := []composition.Action{composition.Allow, composition.Ask, composition.Deny}
	for i, a := range order {
		for j, b := range order {
			if got := Stricter(oneRule(t, a, 0, nil), oneRule(t, b, 0, nil), Request{Tool: "echo"}); got.Action != order[max(i, j)] {
				t.Errorf("%s and %s give %s", a, b, got.Action)
			}
		}
	}
}

func TestRateIsCountedOnceAcrossAReload(t *testing.T) {
	old := oneRule(t, composition.Allow, 2, nil)
	if oneRule(t, composition.Allow, 2, old) != old {
		t.Error("an unchanged policy was compiled anew")
	}
	asking, denying := oneRule(t, composition.Ask, 2, old), oneRule(t, composition.Deny, 0, old)
	for i, step := range []struct {
		a, b *Policy
		want composition.Action
	}{
		{old, denying, composition.Deny}, // takes no quota
		{old, asking, composition.Ask},
		{old, old, composition.Allow},
		{asking, asking, composition.Deny},
	} {
		if got := Stricter(step.a, step.b, Request{Tool: "echo"}); got.Action != step.want {
			t.Errorf("call %d: got %s (%s), want %s", i+1, got.Action, got.Reason, step.want)
		}
	}
}
