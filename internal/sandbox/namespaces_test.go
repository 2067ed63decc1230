package sandbox

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheRemedyNamesTheSettingThatForbidsNamespaces(t *testing.T) {
	const apparmor, limit = "kernel/apparmor_restrict_unprivileged_userns", "user/max_user_namespaces"
	for want, sysctl := range map[string]fstest.MapFS{
		"sysctl -w kernel.apparmor_restrict_unprivileged_userns=0;": {apparmor: {Data: []byte("1\n")}, limit: {Data: []byte("63000\n")}},
		"sysctl -w user.max_user_namespaces=15000;":                 {apparmor: {Data: []byte("0\n")}, limit: {Data: []byte("0\n")}},
		"in a container": {limit: {Data: []byte("63000\n")}},
	} {
		if got := namespaceRemedy(sysctl); !strings.Contains(got, want) {
			t.Errorf("got %q, want it to hold %q", got, want)
		}
	}
}
