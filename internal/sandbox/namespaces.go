package sandbox

import (
	"io/fs"
	"os"
	"strings"
)

// namespaceSwitches are the kernel's settings that keep an ordinary user from making user namespaces. Each has the
// value that does so, and one that does not.
var namespaceSwitches = []struct{ name, closed, open string }{
	{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"}, // Ubuntu sets this from 24.04 on.
	{"kernel.unprivileged_userns_clone", "0", "1"},
	{"user.max_user_namespaces", "0", "15000"},
}

// NamespaceRemedy says how to allow user namespaces on this machine, which has none to offer.
func NamespaceRemedy() string { return namespaceRemedy(os.DirFS("/proc/sys")) }

func namespaceRemedy(sysctl fs.FS) string {
	var settings []string
	for _, s := range namespaceSwitches {
		value, _ := fs.ReadFile(sysctl, strings.ReplaceAll(s.name, ".", "/")) // A kernel may lack any of the settings.
		if strings.TrimSpace(string(value)) == s.closed {
			settings = append(settings, s.name+"="+s.open)
		}
	}
	if settings == nil {
		return "Allow unprivileged user namespaces (in a container, with a profile that permits them)"
	}
	return "Allow unprivileged user namespaces (sudo sysctl -w " + strings.Join(settings, " ") + "; to keep that, put it in /etc/sysctl.d)"
}
