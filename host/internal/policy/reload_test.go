package policy_test

import (
	"reflect"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/internal/composition"
)

// The test finds the fields by reflection, so it also covers any field that is added to a rule later.
func TestAChangeToAnyFieldOfARuleTakesEffect(t *testing.T) {
	compile := func(rule composition.Rule, previous *policy.Policy) *policy.Policy {
		t.Helper()
		p, err := policy.New(composition.Policy{Rules: []composition.Rule{rule}}, previous)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	old := compile(composition.Rule{}, nil)
	for field := range reflect.TypeFor[composition.Rule]().Fields() {
		var rule composition.Rule
		hosttest.Fill(reflect.ValueOf(&rule).Elem().FieldByIndex(field.Index))
		if kept := compile(rule, old) == old; kept != (field.Name == "Position") {
			t.Errorf("after a change to %s alone, the old policy is kept: %v", field.Name, kept)
		}
	}
}
