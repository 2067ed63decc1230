package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// An Addition is the change to a composition that lists an MCP server and gives it its needs. Planning one writes
// nothing, so the server can be tried first.
type Addition struct {
	// Member is the server's entry as it will be.
	Member composition.Member
	// Listed is true if the composition has an entry for the server already.
	Listed bool
	// Text is the composition as it will be. It is nil if Obstacle is set.
	Text []byte
	// Edits, made in order, turn the composition as it is into one that means the same as Text.
	Edits []Edit
	// Obstacle, if set, says why the user has to make the change. ByHand then holds the YAML to merge into the file.
	Obstacle error
	ByHand   []string
	// Variables names the environment variables that the newly declared secrets are read from.
	Variables []string

	path   string
	old    []byte // old is nil if there is no composition yet.
	others []composition.Member
}

// An Edit puts Lines in place of a number of lines, Replaced, that come after line After. Lines count from 1.
type Edit struct {
	After    int      `json:"after"`
	Replaced int      `json:"replaced"`
	Lines    []string `json:"lines"`
}

// ErrNeeds means that the needs could not be written in any composition.
var ErrNeeds = errors.New("the flags do not make a valid entry")

// PlanAddition works out how the composition at path, which need not exist, must change to give the server in dir its
// needs. A server that is listed already keeps what it has.
func PlanAddition(path, dir string, needs Needs) (*Addition, error) {
	a := &Addition{path: path}
	doc, before, err := a.load()
	if err != nil {
		return nil, err
	}
	a.others = slices.Clone(before.Members())
	index := slices.IndexFunc(a.others, func(m composition.Member) bool { return m.Dir != "" && sameFolder(m.Dir, dir) })
	if index >= 0 {
		a.Listed, a.Member = true, a.others[index]
		a.others, needs = slices.Delete(a.others, index, index+1), needs.beyond(a.Member)
	}
	added, err := needs.alone(dir, path)
	if err != nil {
		return nil, err
	}
	secrets := needs.secrets(before.Secrets())
	for _, s := range secrets {
		a.Variables = append(a.Variables, variableFor(s.key))
	}

	a.Obstacle = conflict(a.Member, added)
	if a.Obstacle == nil {
		a.Obstacle = a.edit(doc, dir, index, needs, secrets)
	}
	if a.Obstacle != nil {
		a.Text, a.Edits, a.ByHand = nil, nil, needs.document(dir, path, secrets)
	}
	a.Member = joined(a.Member, added)
	return a, nil
}

var lineEnding = regexp.MustCompile(`\r\n?|\n`)

// load returns the composition's text, with line feeds, and what it says. For a missing file, those are of a new composition.
func (a *Addition) load() (string, *composition.File, error) {
	data, err := starterFor(a.path)
	if err != nil {
		return "", nil, err
	}
	// Load also refuses a file that a package has written to, which an edit would make trusted.
	if _, err := composition.Load(a.path); err == nil {
		a.old, err = os.ReadFile(a.path)
		if err != nil {
			return "", nil, err
		}
		data = a.old
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	file, err := composition.Parse(a.path, data)
	return lineEnding.ReplaceAllString(string(charset.Decode(data)), "\n"), file, err
}

// document returns the lines of a composition, less its version, that has only the given secrets and the server.
func (n Needs) document(dir, path string, secrets yamlMapping) (lines []string) {
	if len(secrets) > 0 {
		lines = yamlField{"secrets", secrets}.block()
	}
	lines = append(lines, "packages:")
	for _, line := range n.Entry(dir, path) {
		lines = append(lines, "  "+line)
	}
	return lines
}

// alone returns the entry that holds just the needs. The composition's own parser reads it, and so checks each flag.
func (n Needs) alone(dir, path string) (composition.Member, error) {
	file, err := composition.Parse(path, []byte("version: 1\n"+strings.Join(n.document(dir, path, n.secrets(nil)), "\n")))
	if bad, ok := errors.AsType[*composition.Error](err); ok {
		return composition.Member{}, fmt.Errorf("%w: %s", ErrNeeds, bad.Faults[0].Message)
	} else if err != nil {
		return composition.Member{}, err
	}
	m := file.Members()[0]
	m.Position = composition.Position{}
	return m, nil
}

// conflict reports a folder or host that old and added both grant. A second grant for it would leave out the first
// one's other settings, such as its exclusions.
func conflict(old, added composition.Member) error {
	for _, w := range added.Grants.Workspace {
		if slices.ContainsFunc(old.Grants.Workspace, func(o composition.WorkspaceGrant) bool { return sameFolder(o.Path, w.Path) }) {
			return fmt.Errorf("the entry on line %d grants %s for reading only", old.Position.Line, w.Path)
		}
	}
	for _, h := range added.Grants.HTTP {
		if slices.ContainsFunc(old.Grants.HTTP, func(o composition.HTTPGrant) bool { return o.Host == h.Host }) {
			return fmt.Errorf("the entry on line %d grants %s with other headers", old.Position.Line, h.Host)
		}
	}
	return nil
}

// joined returns the entry old with the settings of added that matter for starting a server.
func joined(old, added composition.Member) composition.Member {
	if added.Args != nil {
		old.Args = added.Args
	}
	g, env := &old.Grants, map[string]string{}
	maps.Copy(env, g.Env)
	maps.Copy(env, added.Grants.Env)
	g.Env, g.Workspace = env, slices.Concat(g.Workspace, added.Grants.Workspace)
	g.HTTP, g.TCP = slices.Concat(added.Grants.HTTP, g.HTTP), slices.Concat(g.TCP, added.Grants.TCP)
	return old
}

// edit sets Text and Edits. index is that of the server among the packages, or negative if it is not listed.
func (a *Addition) edit(doc, dir string, index int, needs Needs, secrets yamlMapping) (err error) {
	listed := doc
	if index < 0 {
		l := listing{path: a.path, source: string(folder(dir, a.path))}
		l.dir, err = filepath.Abs(dir)
		if err != nil {
			return err
		}
		listed, err = l.addTo(doc)
		if err != nil {
			return err
		}
		index = len(a.others)
	}
	granted, err := merge(listed, index, needs.fields(a.path))
	if err != nil {
		return err
	}
	final := granted
	if len(secrets) > 0 {
		final, err = merge(granted, topLevel, yamlMapping{{"secrets", secrets}})
		if err != nil {
			return err
		}
	}
	if !a.isRight(final, index, needs) {
		return errLayout
	}
	a.Edits = slices.Concat(difference(doc, granted), difference(granted, final))
	if a.Creates() {
		a.Edits = difference("", commentsAndGaps.ReplaceAllString(final, ""))
	}
	if ending := lineEnding.Find(charset.Decode(a.old)); ending != nil {
		final = strings.ReplaceAll(final, "\n", string(ending))
	}
	a.Text, err = charset.Encoding{}.For(a.old).Encode([]byte(final))
	return err
}

// commentsAndGaps matches the lines of a new composition that a user who types it in can do without.
var commentsAndGaps = regexp.MustCompile(`(?m)^(#.*)?\n`)

// isRight reports whether doc is a valid composition in which the package at index has its needs, and no other package
// has changed, as one might through a YAML anchor.
func (a *Addition) isRight(doc string, index int, needs Needs) bool {
	file, err := composition.Parse(a.path, []byte(doc))
	if err != nil || len(file.Members()) != len(a.others)+1 || len(needs.beyond(file.Members()[index]).fields(a.path)) > 0 {
		return false
	}
	return slices.EqualFunc(a.others, slices.Delete(slices.Clone(file.Members()), index, index+1), func(old, now composition.Member) bool {
		now.Position = old.Position
		return reflect.DeepEqual(old, now)
	})
}

// difference returns the one edit that turns the text before into after, or none if they are equal.
func difference(before, after string) []Edit {
	if before == after {
		return nil
	}
	split := func(s string) (lines []string) {
		for line := range strings.Lines(s) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
		return lines
	}
	old, now, same := split(before), split(after), 0
	for same < min(len(old), len(now)) && old[same] == now[same] {
		same++
	}
	old, now = old[same:], now[same:]
	for len(old) > 0 && len(now) > 0 && old[len(old)-1] == now[len(now)-1] {
		old, now = old[:len(old)-1], now[:len(now)-1]
	}
	return []Edit{{After: same, Replaced: len(old), Lines: now}}
}

// Creates reports whether there is no composition yet.
func (a *Addition) Creates() bool { return a.old == nil }

// Check reports why Save must not list a server with the given id, or returns nil.
func (a *Addition) Check(id string) error {
	if a.Obstacle != nil {
		return fmt.Errorf("%s is unchanged: %w. Without --add, wrap prints what to add", a.path, a.Obstacle)
	}
	for _, m := range a.others {
		if other, _ := contributions(m); other == id {
			return fmt.Errorf("%s: %s already has the id %q; choose another with --id", m.Position, m.Source, id)
		}
	}
	return nil
}

// Save writes the composition, unless it has changed since the addition was planned. Check must have passed.
func (a *Addition) Save() error {
	switch {
	case len(a.Edits) == 0:
		return nil
	case a.Creates():
		return createFile(a.path, a.Text)
	}
	now, err := os.ReadFile(a.path)
	if err != nil {
		return err
	}
	if !bytes.Equal(now, a.old) {
		return fmt.Errorf("%s changed while the server was starting; run the command again", a.path)
	}
	return hostfs.WriteAtomic(a.path, a.Text)
}
