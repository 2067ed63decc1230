// Package advice tells a user what a package was refused, and which lines of the composition would grant it. It never
// grants anything.
//
// # The problem
//
// Nobody knows beforehand which hosts and folders a server needs. The host sees a refused connection, but of a refused
// file it knows only what the program's error says. Either can be staged by the package, and the advice is read by a
// model and pasted by a person who trusts it.
//
// # Invariants
//
//   - No grant is offered for a place that holds credentials, or that is as wide as the disk or the home folder. No
//     write is offered where the user's programs are.
//   - The advice is the same whether or not a path outside the package's grants exists. The one look at such a path is
//     for symbolic links, so that a link cannot make a harmless name stand for one of those places. A path that the operator
//     wrote into the package's settings is the exception (settings.go).
//   - A name is repeated only if it is short and printable, and after secrets have been masked.
//   - The advice quotes no line of the composition that may hold a credential.
//   - A name that the package chose is never looked up, since the query alone would carry it out.
//
// # Steps
//
//  1. A [Refusal] comes from the proxy, from a binding, or from the text of an error (read.go).
//  2. It is judged against the package's grants as they are now (hosts.go and folders.go).
//  3. The editor of compositions makes the grants in a copy of the file, which gives the lines (lines.go).
//  4. The refusal is kept for `frockhost doctor` (record.go), which judges it again.
package advice

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/manifest"
)

// MaxInError is how many refusals the advice in an error names.
const MaxInError = 5

// A Refusal is something that a package tried and was refused. Either Host or Path is set. It is a stored format.
type Refusal struct {
	// Host is a name in lower case, or an address. Port is 0 if the name was only looked up.
	Host string `json:"host,omitempty"`
	Port uint16 `json:"port,omitempty"`
	// HTTP is set if the connection is known to be for HTTP, and Method if the request's method matters.
	HTTP   bool   `json:"http,omitempty"`
	Method string `json:"method,omitempty"`
	// Address is the private address that Host is known to have.
	Address netip.Addr `json:"address,omitzero"`

	// Path is absolute, unless InTree is set.
	Path  string `json:"path,omitempty"`
	Shape Shape  `json:"shape,omitempty"`
	Write bool   `json:"write,omitempty"`
	// Missing is set if the error said that there is no such file, as it does for one that a grant hides.
	Missing bool `json:"missing,omitempty"`
	// ByServer is set if the server refused the path itself. Doctor could not tell when that ends, so it is not kept.
	ByServer bool `json:"-"`
	// InTree is set for a write into a server's own pinned files. Path is then the file's name, and Variable is the
	// variable that seems to choose its place, or "".
	InTree   bool   `json:"inTree,omitempty"`
	Variable string `json:"variable,omitempty"`

	// Binding is set if a plugin asked one of its bindings, and is not set for a program.
	Binding bool `json:"binding,omitempty"`
}

// A Shape is what an error suggests that a path names. The zero Shape leaves that open.
type Shape string

// The shapes. A NewFolder is one that the program tried to make.
const (
	File      Shape = "file"
	Folder    Shape = "folder"
	NewFolder Shape = "new folder"
)

// An Adviser judges the refusals of one package. It is safe for concurrent use.
type Adviser struct {
	ID string
	// Member is the package's entry. If File lists the package, that entry is used instead.
	Member composition.Member
	// Server is set for an MCP server. Any other package can be granted only what its Permissions ask for.
	Server      bool
	Permissions []manifest.Permission
	File        *composition.File
	// StateDir and Private are the host's own places, as for [fsgrant.Protected].
	StateDir string
	Private  []string
	// Mask hides the secrets that the package may know.
	Mask func(string) string
	// Record, if set, keeps the refusals for doctor.
	Record *Record
}

// For fills in the fields that describe the package p, and returns a.
func (a *Adviser) For(p composition.Package) *Adviser {
	a.ID, a.Member, a.Permissions, a.Server = p.Manifest.ID, p.Member, p.Manifest.Permissions, p.Manifest.Runtime.Kind == manifest.RuntimeMCP
	return a
}

// Advice says what was refused, and how to grant it. All its text is safe to print.
type Advice struct {
	Findings []Finding `json:"refused"`
	// The Recipe grants all the findings that are Grantable.
	edit.Recipe
	// Flags are the same grants as words for `frockhost add` and `frockhost wrap`, quoted for a shell.
	Flags []string `json:"flags"`
}

// A Finding is one refusal, in words.
type Finding struct {
	Message   string `json:"message"`
	Grantable bool   `json:"grantable"`
	// Time is when it was last refused. It is set only for a refusal that was recalled.
	Time time.Time `json:"time,omitzero"`
}

// A verdict is a refusal that still stands, with the grant that would lift it.
type verdict struct {
	message string
	// want is zero if no grant is offered.
	want want
}

// A judge holds what one judgement of some refusals needs.
type judge struct {
	*Adviser
	member composition.Member
	// all holds the refusals that are being judged together.
	all []Refusal
	// guarded is nil until [judge.protected] is first called.
	guarded []protect.Path
}

func (a *Adviser) judge(all []Refusal) *judge {
	j := &judge{Adviser: a, member: a.Member, all: all}
	if listed, ok := a.entryIn(a.File); ok {
		j.member = listed
	}
	return j
}

// entryIn finds the package in a composition. A server that is being wrapped is known only by its folder.
func (a *Adviser) entryIn(file *composition.File) (composition.Member, bool) {
	for _, m := range file.Members() {
		if m.Source == a.Member.Source || m.Dir != "" && m.Dir == a.Member.Dir {
			return m, true
		}
	}
	return composition.Member{}, false
}

func (j *judge) protected() []protect.Path {
	if j.guarded == nil {
		j.guarded = fsgrant.Protected(j.File, j.StateDir, j.Private...)
	}
	return j.guarded
}

// verdictOn returns the zero verdict if r is granted by now, or if the grants are not what refused it.
func (j *judge) verdictOn(r Refusal) (v verdict) {
	if r.Host != "" {
		v = j.onHost(r)
	} else {
		v = j.onPath(r)
	}
	if needed := v.want.permission(); needed != "" && !j.Server && !j.asksFor(needed) {
		return verdict{message: v.message + " Its manifest does not ask for " + string(needed) + ", so that cannot be granted."}
	}
	return v
}

func (j *judge) asksFor(p manifest.Permission) bool {
	return slices.Contains(j.Permissions, p) || p == manifest.PermWorkspaceRead && slices.Contains(j.Permissions, manifest.PermWorkspaceWrite)
}

// Remember keeps for doctor those of the refusals that a user should hear of.
func (a *Adviser) Remember(refusals []Refusal) {
	if a.Record == nil || len(refusals) == 0 {
		return
	}
	j := a.judge(refusals)
	for _, r := range refusals {
		r.ByServer = false
		if j.verdictOn(r).message != "" {
			a.Record.add(a.key(), a.toKeep(r))
		}
	}
}

// toKeep returns r without the secrets that a package may have put into any of its texts.
func (a *Adviser) toKeep(r Refusal) Refusal {
	// A name with a secret is never repeated, and is the only kind that can be of any length.
	if a.holdsSecret(r.Host) {
		return Refusal{Host: secretMark}
	}
	if a.holdsSecret(r.Path) {
		return Refusal{Path: secretMark}
	}
	if !composition.IsHTTPMethod(r.Method) {
		r.Method = ""
	}
	return r
}

// secretMark starts what stands for a secret in a masked text.
const secretMark = "[secret:"

func (a *Adviser) holdsSecret(name string) bool {
	return a.Mask(name) != name || strings.Contains(name, secretMark)
}

// Advise returns the advice for the first few of the refusals that a user should hear of.
func (a *Adviser) Advise(refusals []Refusal) Advice {
	kept := make([]keptRefusal, len(refusals))
	for i, r := range refusals {
		kept[i].Refusal = r
	}
	return a.advise(kept, MaxInError)
}

// Recall returns the advice for all that the package has been refused lately and is not granted by now, latest first.
// After that come the folders in its args that it is not granted.
func (a *Adviser) Recall() (Advice, error) {
	kept, err := a.Record.list(a.key())
	return a.advise(append(kept, a.foldersInArgs()...), maxKept), err
}

func (a *Adviser) advise(kept []keptRefusal, limit int) Advice {
	j := a.judge(nil)
	for _, k := range kept {
		j.all = append(j.all, k.Refusal)
	}
	advice := Advice{Findings: []Finding{}, Recipe: edit.Recipe{Edits: []edit.Step{}}, Flags: []string{}}
	var wants []want
	for _, k := range kept {
		v := j.verdictOn(k.Refusal)
		known := slices.ContainsFunc(advice.Findings, func(f Finding) bool { return f.Message == v.message })
		if v.message == "" || !known && len(advice.Findings) == limit {
			continue
		}
		grantable := v.want != want{}
		if !known {
			advice.Findings = append(advice.Findings, Finding{Message: v.message, Grantable: grantable, Time: k.Time})
		}
		if grantable && !slices.Contains(wants, v.want) {
			wants = append(wants, v.want)
		}
	}
	j.writeLines(&advice, wants)
	return advice
}

// Text returns the advice as it follows an error, or "" if it has no findings. For a package that failed to start, it
// names the flags too.
func (a Advice) Text(starting bool) string {
	var lines []string
	for _, f := range a.Findings {
		lines = append(lines, "frockhost: "+f.Message)
	}
	lines = append(lines, a.Lines(starting)...)
	if starting && len(a.Flags) > 0 {
		lines = append(lines, "With frockhost add or wrap, these flags grant it: "+strings.Join(a.Flags, " "))
	}
	return strings.Join(lines, "\n")
}
