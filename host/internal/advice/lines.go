package advice

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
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

// An Edit is one change to the composition. It puts Lines in place of a number of lines, Replaced, that come after line
// After. If Column is set, it changes only a part of the next line instead: the one text in Lines goes in place of
// Removed, which begins at that column. Lines and columns count from 1, and a column is a character.
type Edit struct {
	edit.Edit
	Column  int    `json:"column,omitempty"`
	Removed string `json:"removed,omitempty"`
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
	edits, err := j.editsFor(needs)
	if err == nil {
		advice.Edits = append(advice.Edits, edits...)
	} else if !errors.Is(err, errUnlisted) {
		advice.ByHand = needs.Lines(j.File.Dir())
	}
}

var (
	errUnlisted = errors.New("the composition does not list the package")
	errQuotes   = errors.New("the edit would quote settings that may hold a credential")
)

// editsFor returns the edits that give the package needs in the composition as it is saved now.
func (j *judge) editsFor(needs edit.Needs) (edits []Edit, _ error) {
	doc, err := edit.Open(j.File.Path())
	if err != nil {
		return nil, err
	}
	member, listed := j.entryIn(doc.File())
	if !listed {
		return nil, errUnlisted
	}
	lines := lineEnding.Split(string(charset.Decode(doc.Text())), -1)
	if _, err := doc.Grant(member.Source, needs); err != nil {
		return nil, err
	}
	granted, _ := j.entryIn(doc.File())
	public := vocabularyOf(granted, needs)
	for _, whole := range doc.Edits() {
		old := lines[whole.After : whole.After+whole.Replaced]
		parts := []Edit{{Edit: whole}}
		if !public.covers(whole.Lines) {
			parts = lineByLine(whole, old)
		}
		if parts == nil || slices.ContainsFunc(parts, func(e Edit) bool { return !public.covers(e.Lines) || e.Removed != "" && e.Removed != "read" }) {
			return nil, errQuotes
		}
		edits, lines = append(edits, parts...), slices.Replace(lines, whole.After, whole.After+whole.Replaced, whole.Lines...)
	}
	return edits, nil
}

var (
	lineEnding = regexp.MustCompile(`\r\n?|\n`)
	word       = regexp.MustCompile(`[\pL\pN]+`)
)

// publicSyntax holds the keys and the fixed values of the settings that are never credentials.
const publicSyntax = "packages source prefix grants env tcp workspace path access read write exclude include direct true false http host methods addresses caFile"

// A vocabulary holds the words of a composition that may be shown to a model. Any other word may be a token that was
// written into a variable, a header, an argument or a comment.
type vocabulary []string

// vocabularyOf returns the words of the public settings of a package that has been granted needs.
func vocabularyOf(m composition.Member, needs edit.Needs) vocabulary {
	public := fmt.Sprintln(publicSyntax, m.Source, m.Prefix, m.Grants.TCP, m.Grants.Workspace, needs.Env)
	for _, g := range m.Grants.HTTP {
		public += fmt.Sprintln(g.Host, g.Methods, g.Addresses, g.CAFile)
	}
	return word.FindAllString(public, -1)
}

// covers reports whether lines of a composition have no other words, and are safe to print.
func (v vocabulary) covers(lines []string) bool {
	all := strings.Join(lines, "\n")
	return text.Block(all) == all && !slices.ContainsFunc(word.FindAllString(all, -1), func(w string) bool { return !slices.Contains(v, w) })
}

// lineByLine returns e, which replaces the old lines, as changes of only what differs in each, and then the lines that
// are new. It returns nil if e takes lines away.
func lineByLine(e edit.Edit, old []string) (parts []Edit) {
	if len(e.Lines) < len(old) {
		return nil
	}
	for i, line := range old {
		before, after, column := []rune(line), []rune(e.Lines[i]), 1
		for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
			before, after, column = before[1:], after[1:], column+1
		}
		for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
			before, after = before[:len(before)-1], after[:len(after)-1]
		}
		if len(before)+len(after) > 0 {
			parts = append(parts, Edit{edit.Edit{After: e.After + i, Lines: []string{string(after)}}, column, string(before)})
		}
	}
	if added := e.Lines[len(old):]; len(added) > 0 {
		parts = append(parts, Edit{Edit: edit.Edit{After: e.After + len(old), Lines: added}})
	}
	return parts
}

// Lines returns the edits in words, each followed by its text. Set inMargin if they will be printed with a margin, which
// hides how far a line is indented.
func (a Advice) Lines(inMargin bool) (lines []string) {
	if len(a.ByHand) > 0 {
		return append([]string{"To grant that, merge this into the package's entry in " + a.File + ":"}, a.ByHand...)
	}
	for i, e := range a.Edits {
		head := "Then " + e.inWords(a.File)
		if i == 0 {
			head = "To grant that, " + e.inWords(a.File)
		}
		if inMargin && e.Column == 0 && len(e.Lines) > 0 {
			head += fmt.Sprintf(", indented by %d spaces", len(e.Lines[0])-len(strings.TrimLeft(e.Lines[0], " ")))
		}
		lines = append(append(lines, head+":"), e.Lines...)
	}
	return lines
}

func (e Edit) inWords(file string) string {
	switch {
	case e.Removed != "":
		return fmt.Sprintf("replace %q at line %d, column %d of %s with this", e.Removed, e.After+1, e.Column, file)
	case e.Column != 0:
		return fmt.Sprintf("insert this at line %d, column %d of %s", e.After+1, e.Column, file)
	case e.Replaced == 0:
		return fmt.Sprintf("add this after line %d of %s", e.After, file)
	case e.Replaced == 1:
		return fmt.Sprintf("replace line %d of %s with this", e.After+1, file)
	}
	return fmt.Sprintf("replace lines %d to %d of %s with this", e.After+1, e.After+e.Replaced, file)
}
