package edit

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
)

// A Recipe tells a user how to give a package more grants. It is safe to print, and repeats no setting that may hold a
// credential.
type Recipe struct {
	// File is the name of the composition, and Edits are to be made there in order.
	File  string `json:"file"`
	Edits []Step `json:"edits"`
	// ByHand holds the settings to merge into the package's entry, where its layout allows no Edits.
	ByHand []string `json:"byHand,omitempty"`
}

// A Step is an [Edit] that may change only a part of the line that follows After. If Column is set, the one text in
// Lines goes in place of Removed, which begins at that column. Columns count characters from 1.
type Step struct {
	Edit
	Column  int    `json:"column,omitempty"`
	Removed string `json:"removed,omitempty"`
}

// RecipeFor returns the recipe that gives a listed package needs. d must be as it was opened, and stays so.
func (d *Document) RecipeFor(source string, needs Needs) Recipe {
	next := *d
	granted, err := next.Grant(source, needs)
	if err != nil {
		return d.recipe(nil, nil, needs.Lines(d.file.Dir()))
	}
	return d.recipe(next.Edits(), vocabularyOf(granted, fmt.Sprint(needs.Env)), needs.Lines(d.file.Dir()))
}

// SketchFor is [Document.RecipeFor] for permissions. Its lines have words in capitals, which the user is to replace, so
// they need not make a valid composition.
func (d *Document) SketchFor(source string, lacking []composition.Ungranted) Recipe {
	i, err := d.index(source)
	next, byHand := d.draft, []string{"grants:"}
	for _, u := range lacking {
		byHand = append(byHand, "  "+u.Grant)
		if err == nil {
			err = next.sketch(packagesPath.item(i).key("grants"), u.Grant)
		}
	}
	if err != nil {
		return d.recipe(nil, nil, byHand)
	}
	return d.recipe(next.lines.editsSince(d.savedLines), vocabularyOf(d.file.Members()[i], fmt.Sprint(byHand)), byHand)
}

// sketch merges a line of YAML into the mapping at p.
func (d *draft) sketch(p path, yaml string) error {
	parsed, err := newDraft(splitLines(yaml), true)
	if err != nil {
		return err
	}
	return d.merge(p, respelt(parsed.means).asBlock())
}

// respelt returns a parsed value as a new one, whose layout is the editor's to choose.
func respelt(n *node) *node {
	switch {
	case n.typed:
		return &node{kind: scalarKind, text: n.text, typed: true}
	case n.kind == scalarKind:
		return word(n.text)
	}
	fresh := &node{kind: n.kind}
	for _, e := range n.entries {
		if e.key != nil {
			fresh.put(e.key.text, respelt(e.value))
		} else {
			fresh.entries = append(fresh.entries, &entry{value: respelt(e.value)})
		}
	}
	return fresh
}

// recipe returns edits as steps that show only public words. If there are no such steps, it returns byHand.
func (d *Document) recipe(edits []Edit, public vocabulary, byHand []string) Recipe {
	r := Recipe{File: text.Line(filepath.Base(d.path)), Edits: []Step{}}
	var now []string
	for _, l := range d.savedLines {
		now = append(now, l.text)
	}
	tells := func(s Step) bool { return !public.covers(s.Lines) || s.Removed != "" && s.Removed != "read" }
	for _, whole := range edits {
		parts := []Step{{Edit: whole}}
		if !public.covers(whole.Lines) {
			parts = lineByLine(whole, now[whole.After:whole.After+whole.Replaced])
		}
		if parts == nil || slices.ContainsFunc(parts, tells) {
			r.Edits = []Step{}
			break
		}
		r.Edits, now = append(r.Edits, parts...), slices.Replace(now, whole.After, whole.After+whole.Replaced, whole.Lines...)
	}
	if len(r.Edits) == 0 {
		r.ByHand = byHand
	}
	return r
}

var anyWord = regexp.MustCompile(`[\pL\pN]+`)

// publicSyntax holds the keys and the fixed values of the settings that are never credentials.
const publicSyntax = "packages source prefix grants env tcp workspace path access read write exclude include direct true false http host methods addresses caFile"

// A vocabulary holds the words of a composition that may be shown to a model. Any other word may be a token that was
// written into a variable, a header, an argument or a comment.
type vocabulary []string

// vocabularyOf returns the words of the public settings of a package, and those of more.
func vocabularyOf(m composition.Member, more string) vocabulary {
	public := fmt.Sprintln(publicSyntax, m.Source, m.Prefix, m.Grants.TCP, m.Grants.Workspace, more)
	for _, g := range m.Grants.HTTP {
		public += fmt.Sprintln(g.Host, g.Methods, g.Addresses, g.CAFile)
	}
	return anyWord.FindAllString(public, -1)
}

// covers reports whether lines of a composition have no other words, and are safe to print.
func (v vocabulary) covers(lines []string) bool {
	all := strings.Join(lines, "\n")
	return text.Block(all) == all && !slices.ContainsFunc(anyWord.FindAllString(all, -1), func(w string) bool { return !slices.Contains(v, w) })
}

// lineByLine returns e, which replaces the old lines, as changes of only what differs in each, and then the lines that
// are new. It returns nil if e takes lines away.
func lineByLine(e Edit, old []string) (parts []Step) {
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
			parts = append(parts, Step{Edit{After: e.After + i, Lines: []string{string(after)}}, column, string(before)})
		}
	}
	if added := e.Lines[len(old):]; len(added) > 0 {
		parts = append(parts, Step{Edit: Edit{After: e.After + len(old), Lines: added}})
	}
	return parts
}

// Lines returns the edits in words, each followed by its text. Set inMargin if they will be printed with a margin, which
// hides how far a line is indented.
func (r Recipe) Lines(inMargin bool) (lines []string) {
	if len(r.ByHand) > 0 {
		return append([]string{"To grant that, merge this into the package's entry in " + r.File + ":"}, r.ByHand...)
	}
	for i, e := range r.Edits {
		head := "Then " + e.inWords(r.File)
		if i == 0 {
			head = "To grant that, " + e.inWords(r.File)
		}
		if inMargin && e.Column == 0 && len(e.Lines) > 0 {
			head += fmt.Sprintf(", indented by %d spaces", len(e.Lines[0])-len(strings.TrimLeft(e.Lines[0], " ")))
		}
		lines = append(append(lines, head+":"), e.Lines...)
	}
	return lines
}

func (e Step) inWords(file string) string {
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
