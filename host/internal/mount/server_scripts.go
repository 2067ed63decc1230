package mount

import (
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/mcpclient"
	"github.com/frockhost/frockhost/internal/install"
)

const scriptsRemedy = "frockhost runs no install script. If you trust the server, install it yourself in a folder of its own, " +
	"and use: frockhost wrap. Each clone must then install it in the same way."

// missingPart matches what a package says when it lacks a file that its install script would have made.
var missingPart = regexp.MustCompile(`(?i)bindings file|cannot find module|native (build|module|binding)|\.node\b|failed to install|postinstall`)

// withUnrunScripts adds, to the failed handshake of the server in the folder dir, the install scripts that were not run.
// If the server's output shows that they are the cause, it is the server's code that is incomplete, so the failure
// becomes one of the resolve phase, for which nobody suggests arguments or grants.
func withUnrunScripts(dir string, failures failure.List) failure.List {
	f := &failures[0]
	if dir == "" || !slices.Contains(f.Diagnostics, mcpclient.GeneralRemedy) {
		return failures
	}
	unrun, output := install.UnrunScripts(dir), strings.Join(f.Diagnostics, "\n")
	named := slices.DeleteFunc(slices.Clone(unrun), func(name string) bool { return !strings.Contains(output, "node_modules/"+name+"/") })
	switch {
	case len(named) > 0 && missingPart.MatchString(output):
		f.Phase, f.Message = failure.Resolve, "it does not start without the install scripts of "+strings.Join(named, ", ")+", which were not run"
		f.Diagnostics[slices.Index(f.Diagnostics, mcpclient.GeneralRemedy)] = scriptsRemedy
	case len(unrun) > 0:
		f.Diagnostics = append(f.Diagnostics, "It may also need the install scripts of "+strings.Join(unrun, ", ")+", which were not run.", scriptsRemedy)
	}
	return failures
}
