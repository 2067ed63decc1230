package edit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/composition"
)

var packagesPath = path{"packages"}

// A Package is an entry to add to a composition.
type Package struct {
	// Source is the source as the file is to spell it. For a folder, get it from [Document.SourceOf].
	Source string
	Prefix string
	Needs
}

// SourceOf returns the source that names the folder dir, which is relative to the working directory.
func (d *Document) SourceOf(dir string) string { return pathFrom(d.file.Dir(), dir) }

// InFolder returns the listed package whose folder is dir.
func (d *Document) InFolder(dir string) (composition.Member, bool) {
	for _, m := range d.file.Members() {
		if m.Dir != "" && sameFolder(m.Dir, dir) {
			return m, true
		}
	}
	return composition.Member{}, false
}

func (d *Document) index(source string) (int, error) {
	i := slices.IndexFunc(d.file.Members(), func(m composition.Member) bool { return m.Source == source })
	if i < 0 {
		return 0, fmt.Errorf("%s does not list %s", d.path, source)
	}
	return i, nil
}

// entryOf returns p as an item of the list "packages".
func (d *Document) entryOf(p Package) *node {
	item := mapping(field("source", word(p.Source))).asBlock()
	if p.Prefix != "" {
		item.put("prefix", word(p.Prefix))
	}
	item.put("args", list(stringItems(p.Args)...))
	item.put("grants", p.grantsBeyond(composition.Grants{}, d.file.Dir()))
	return item
}

// Entry returns the lines of YAML that list p under "packages:".
func (d *Document) Entry(p Package) []string {
	return style{step: "  "}.blockLines(list(d.entryOf(p)).entries, "- ")
}

// Add lists p last, and returns its entry. It declares secrets as Grant does.
func (d *Document) Add(p Package) (composition.Member, error) {
	item := d.entryOf(p)
	if err := checkText(item); err != nil {
		return composition.Member{}, err
	}
	err := d.change("add this to its packages:\n"+strings.Join(d.Entry(p), "\n"), func(next *draft) error {
		if err := next.merge(packagesPath, list(item).asBlock()); err != nil {
			return err
		}
		return next.declareMissing(p.secrets())
	})
	if err != nil {
		return composition.Member{}, err
	}
	return d.file.Members()[len(d.file.Members())-1], nil
}

// Grant gives a listed package whatever it lacks of needs, and returns its entry. Args, if there are any, replace the
// old ones. A folder or a host that is granted already keeps its other settings.
//
// A secret that needs refers to and the file lacks is declared, and read from the variable of its name in capitals.
// To choose the variable, call DeclareSecret first.
func (d *Document) Grant(source string, needs Needs) (composition.Member, error) {
	i, err := d.index(source)
	if err != nil {
		return composition.Member{}, err
	}
	wanted := Package{Source: source, Needs: needs}
	if err := checkText(d.entryOf(wanted)); err != nil {
		return composition.Member{}, err
	}
	err = d.change("merge this into the package's entry:\n"+strings.Join(d.Entry(wanted), "\n"), func(next *draft) error {
		if err := next.grant(packagesPath.item(i), d.file.Members()[i].Grants, needs, d.file.Dir()); err != nil {
			return err
		}
		return next.declareMissing(needs.secrets())
	})
	if err != nil {
		return composition.Member{}, err
	}
	return d.file.Members()[i], nil
}

// grant adds needs to the package at p, which has the grants have. Folders are written relative to base.
func (d *draft) grant(p path, have composition.Grants, needs Needs, base string) error {
	if len(needs.Args) > 0 {
		if err := d.setItems(p.key("args"), stringItems(needs.Args)); err != nil {
			return err
		}
	}
	if err := d.widen(p.key("grants"), have, needs); err != nil {
		return err
	}
	return d.merge(p.key("grants"), needs.grantsBeyond(have, base))
}

// SetRef makes the source of a listed package from a registry or a git repository name another tag, branch or revision.
// The rest of the source keeps its spelling and its quotes.
func (d *Document) SetRef(source, ref string) error {
	i, err := d.index(source)
	if err != nil {
		return err
	}
	m, at := d.file.Members()[i], packagesPath.item(i).key("source")
	written := beforeRef.FindString(d.draft.means.at(at).text) + strings.TrimPrefix(m.At(ref), source)
	parsed, err := composition.ParseFetched(written)
	if err != nil {
		return err
	}
	if parsed.Ref != ref || parsed.Identity() != source {
		return fmt.Errorf("%q is not a version, a tag, a branch or a revision", ref)
	}
	return d.change("change the source to "+doubleQuote(written), func(next *draft) error { return next.merge(at, word(written)) })
}

// beforeRef matches a valid source up to its tag, its digest or its query.
var beforeRef = regexp.MustCompile(`^(oci://[^/]+[^:@]+|[^?#]+)`)

// Remove takes a listed package out, with its comments: those on its lines, those directly above it, and those below
// it that are indented further. An anchor that other entries use moves to the first of them.
//
// Secrets stay declared even if nothing uses them any more, because a declaration also keeps the secret's file from
// every package.
func (d *Document) Remove(source string) error {
	i, err := d.index(source)
	if err != nil {
		return err
	}
	return d.change("delete the entry of "+source+", and spell out any alias that refers into it", func(next *draft) error {
		return next.removeAt(packagesPath.item(i))
	})
}

// checkText refuses a value that holds bytes which are not UTF-8, since a composition has no way to spell them.
func checkText(n *node) error {
	if !utf8.ValidString(n.text) {
		return fmt.Errorf("%w: a value is not UTF-8 text", ErrNeeds)
	}
	for _, e := range n.entries {
		if e.key != nil && !utf8.ValidString(e.key.text) {
			return fmt.Errorf("%w: a name is not UTF-8 text", ErrNeeds)
		}
		if err := checkText(e.value); err != nil {
			return err
		}
	}
	return nil
}
