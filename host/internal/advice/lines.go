package advice

import (
	"net/netip"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// A want is one grant that would lift a refusal. One of http, tcp, folder and variable is set, or none.
type want struct {
	// http is the host of an http grant, which must also allow method and address if they are set.
	http, method string
	address      netip.Addr
	tcp          string
	folder       string
	write        bool
	// variable is to be set to value under env.
	variable, value string
}

// permission returns what a plugin's manifest must ask for before it can be granted w, or "".
func (w want) permission() manifest.Permission {
	switch {
	case w.http != "":
		return manifest.PermHTTP
	case w.tcp != "":
		return manifest.PermTCP
	case w.write:
		return manifest.PermWorkspaceWrite
	case w.folder != "":
		return manifest.PermWorkspaceRead
	}
	return ""
}

// addTo adds w to needs, and returns the flag and its value that do the same, if there are any.
func (w want) addTo(needs *edit.Needs) (flag, value string) {
	cwd, _ := os.Getwd() // Without it, the flag has an absolute path.
	switch {
	case w.tcp != "":
		needs.TCP = append(needs.TCP, w.tcp)
		return "--tcp", w.tcp
	case w.write:
		needs.Write = append(needs.Write, w.folder)
		return "--write", relativeTo(cwd, w.folder)
	case w.folder != "":
		needs.Read = append(needs.Read, w.folder)
		return "--read", relativeTo(cwd, w.folder)
	case w.variable != "":
		needs.Env[w.variable] = w.value
		return "--env", w.variable + "=" + w.value
	}
	endpoint := edit.Endpoint{Host: w.http}
	if w.method != "" {
		endpoint.Methods = []string{w.method}
	}
	if w.address.IsValid() {
		endpoint.Addresses = []netip.Addr{w.address}
	}
	needs.HTTP = append(needs.HTTP, endpoint)
	if endpoint.Methods != nil || endpoint.Addresses != nil {
		return "", ""
	}
	return "--http", w.http
}

// writeLines gives advice the flags and the edits that grant wants. A package that the file on disk does not list,
// such as one that is being added, gets only flags.
func (j *judge) writeLines(advice *Advice, wants []want) {
	advice.File = text.Line(filepath.Base(j.File.Path()))
	if len(wants) == 0 {
		return
	}
	needs := edit.Needs{Env: map[string]string{}}
	for _, w := range wants {
		flag, value := w.addTo(&needs)
		if flag != "" && j.Server {
			advice.Flags = append(advice.Flags, flag, text.ShellWord(value))
		}
	}
	doc, err := edit.Open(j.File.Path())
	if err != nil {
		advice.ByHand = needs.Lines(j.File.Dir())
	} else if member, listed := j.entryIn(doc.File()); listed {
		advice.Recipe = doc.RecipeFor(member.Source, needs)
	}
}
