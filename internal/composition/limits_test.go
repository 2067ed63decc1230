package composition

import (
	"reflect"
	"testing"
	"time"
)

func TestScriptsHaveTheirOwnDefaults(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		member Member
		want   Limits
	}{
		{Member{Reference: Reference{Kind: BuiltinSource, Builtin: "files"}}, DefaultLimits()},
		{Member{Reference: Reference{Kind: BuiltinSource, Builtin: "code"}}, Limits{Deadline: 30 * s, CPU: 60 * s, Memory: defaultMemory, SubRequests: 1000}},
		{Member{Reference: Reference{Kind: BuiltinSource, Builtin: "code"}, Limits: Limits{Deadline: 90 * s}}, Limits{Deadline: 90 * s, CPU: 180 * s, Memory: defaultMemory, SubRequests: 1000}},
		{Member{Reference: Reference{Kind: BuiltinSource, Builtin: "code"}, Limits: Limits{CPU: s, SubRequests: 2}}, Limits{Deadline: 30 * s, CPU: s, Memory: defaultMemory, SubRequests: 2}},
	} {
		if got := c.member.limits(); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s with %+v: got %+v, want %+v", c.member.Builtin, c.member.Limits, got, c.want)
		}
	}
}
