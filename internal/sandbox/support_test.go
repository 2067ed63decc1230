package sandbox

import (
	"errors"
	"strings"
	"testing"
)

func TestSupportClaimsOnlyWhatIsThere(t *testing.T) {
	for _, tc := range []struct {
		system system
		want   string
	}{
		{system{launcher: true, landlock: 1, seccomp: true, viewTrial: func() error { return nil }, trial: func() error { return nil }}, "environment program files network processes isolation privileges lifetime limits commands namespaces views"},
		{system{launcher: true, seccomp: true, missing: []string{"no Landlock"}}, "environment program network processes privileges lifetime limits"},
		{system{missing: []string{"not Linux"}}, "environment"},
	} {
		support := tc.system.support()
		var enforced []string
		for _, g := range support.Guarantees {
			if g.Enforced {
				enforced = append(enforced, g.Name)
			}
		}
		if got := strings.Join(enforced, " "); got != tc.want {
			t.Errorf("%+v enforces %q, want %q", tc.system, got, tc.want)
		}
		refusal, refused := errors.AsType[*UnavailableError](tc.system.admit(Required))
		if refused == support.Available || refused && refusal.Reason != tc.system.missing[0] {
			t.Errorf("%+v: available is %t, and the refusal is %v", tc.system, support.Available, refusal)
		}
	}
}
