package edit

import (
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A session edits a random composition, and keeps a model of what it should mean.
type session struct {
	*generator
	doc     *Document
	saved   []string // saved holds the file's lines with their endings.
	members []composition.Member
	secrets map[string]composition.Secret
	checks  []composition.Check

	touched map[string]bool // touched holds the packages whose lines may change.
	removed map[string]bool
	// shortened holds the packages that have lost arguments, whose comments go with them.
	shortened map[string]bool
}

func TestRandomEditsChangeOnlyWhatTheyShould(t *testing.T) {
	// The seed is fixed unless it is given, as in: go test -rapid.seed=7 -rapid.checks=100000
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, errors.Join(seed.Set("1"), flag.Set("rapid.checks", "1500")))
	}
	file := filepath.Join(t.TempDir(), composition.FileName)
	rapid.Check(t, func(t *rapid.T) {
		s := newSession(generate(t), file)
		for range 1 + s.upTo(3) {
			switch i := s.upTo(max(len(s.members)-1, 0)); {
			case len(s.members) == 0 || s.oneIn(4):
				s.add()
			case s.oneIn(3):
				s.remove(i)
			case s.oneIn(4):
				s.setSource(i)
			case s.oneIn(6):
				s.declare()
			case s.oneIn(6):
				s.choose(i)
			default:
				s.grant(i)
			}
			s.checkMeaning()
		}
		s.checkComments()
		s.checkAnchors()
		s.checkLines()
	})
}

func newSession(g *generator, file string) *session {
	s := &session{generator: g, touched: map[string]bool{}, removed: map[string]bool{}, shortened: map[string]bool{}}
	endings := rapid.SampledFrom([][]string{{"\n"}, {"\n"}, {"\r\n"}, {"\r"}, {"\r\n", "\n", "\n"}}).Draw(g.T, "endings")
	for i, l := range g.lines {
		s.saved = append(s.saved, l.text+endings[i%len(endings)])
	}
	if last := len(g.lines) - 1; g.lines[last].text != "" && g.oneIn(4) {
		s.saved[last] = g.lines[last].text
	}
	mark := rapid.SampledFrom([]string{"", "", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}).Draw(g.T, "mark")
	data, err := charset.Encoding{}.For([]byte(mark)).Encode([]byte(strings.Join(s.saved, "")))
	s.must(err)
	g.Logf("the composition:\n%s", charset.Decode(data))
	f, err := composition.Parse(file, data)
	s.must(err)
	s.members, s.secrets, s.checks = slices.Clone(f.Members()), map[string]composition.Secret{}, f.Checks()
	maps.Copy(s.secrets, f.Secrets())
	s.doc, err = newDocument(file, data)
	s.must(err)
	s.doc.saved = data
	return s
}

// must fails on a refusal too. None of the generated layouts gives the editor a reason for one.
func (s *session) must(err error) {
	if err != nil {
		s.Fatal(err)
	}
}

func (s *session) now() string { return string(charset.Decode(s.doc.Text())) }

// needs draws needs, and adds them to the model m.
func (s *session) needs(m *composition.Member) (n Needs) {
	g := &m.Grants
	if s.oneIn(2) {
		n.Args = rapid.SliceOfN(rapid.SampledFrom(awkwardTexts), 1, 3).Draw(s.T, "args")
		s.shortened[m.Source] = s.shortened[m.Source] || len(n.Args) < len(m.Args)
		m.Args = n.Args
	}
	if s.oneIn(2) {
		secret := s.unique("s%d")
		n.Env = map[string]string{"A": s.text(), "B": "${secret:" + secret + "}"}
		g.Env, s.secrets[secret] = n.Env, composition.Secret{Env: strings.ToUpper(secret)}
	}
	if s.oneIn(2) {
		n.TCP = []string{s.unique("db:%d")}
		g.TCP = slices.Sorted(slices.Values(slices.Concat(g.TCP, n.TCP)))
	}
	if s.oneIn(3) {
		n.Allow, g.Roots = []manifest.Permission{manifest.PermRoots}, true
	}
	if s.oneIn(3) {
		n.Write = []string{filepath.Join(s.doc.File().Dir(), "data")}
		g.Workspace = append(slices.Clone(g.Workspace), composition.WorkspaceGrant{Path: n.Write[0]})[:1]
		g.Workspace[0].Write = true
	}
	if s.oneIn(3) {
		n.HTTP = []Endpoint{{Host: "a.example", Headers: map[string]string{"X-Key": "new"}}}
		g.HTTP = []composition.HTTPGrant{{Host: "a.example", Methods: []string{"GET", "HEAD"}, Headers: n.HTTP[0].Headers}}
	}
	s.Logf("%s needs %+v", m.Source, n)
	return n
}

// memberFor returns what a composition that lists nothing but the source says of it.
func (s *session) memberFor(source string) composition.Member {
	f, err := composition.Parse(s.doc.path, []byte("version: 1\npackages: [{source: '"+source+"'}]"))
	s.must(err)
	return f.Members()[0]
}

func (s *session) anySource() string {
	return s.unique(rapid.SampledFrom([]string{"./n%d", "./n %d, #é", "builtin:n%d", "oci://r.example/n%d:2", "git+ssh://git@g.example/n%d//x?ref=v2"}).Draw(s.T, "source"))
}

func (s *session) add() {
	p := Package{Source: s.anySource(), Prefix: rapid.SampledFrom([]string{"", "p_", "null", "true"}).Draw(s.T, "prefix")}
	m := s.memberFor(p.Source)
	m.Prefix = p.Prefix
	p.Needs = s.needs(&m)
	_, err := s.doc.Add(p)
	s.must(err)
	s.members = append(s.members, m)
}

func (s *session) grant(i int) {
	s.touched[s.members[i].Source] = true
	_, err := s.doc.Grant(s.members[i].Source, s.needs(&s.members[i]))
	s.must(err)
}

func (s *session) choose(i int) {
	m := &s.members[i]
	m.Tools, m.Scope = []string{"a", "b"}[:s.upTo(2)], composition.ScopePrincipal
	s.touched[m.Source] = true
	_, err := s.doc.Choose(m.Source, m.Tools, m.Scope)
	s.must(err)
}

func (s *session) setSource(i int) {
	m := &s.members[i]
	if !m.IsFetched() {
		return
	}
	s.Logf("%s moves to v3", m.Source)
	s.touched[m.Source], m.Ref = true, "v3"
	s.must(s.doc.SetRef(m.Source, "v3"))
}

func (s *session) declare() {
	name := s.unique("s%d")
	s.secrets[name] = composition.Secret{Env: "CHOSEN"}
	s.must(s.doc.DeclareSecret(name, "CHOSEN"))
}

func (s *session) remove(i int) {
	source := s.members[i].Source
	s.Logf("%s is removed", source)
	s.touched[source], s.removed[source], s.members = true, true, slices.Delete(s.members, i, i+1)
	s.must(s.doc.Remove(source))
}

func (s *session) checkMeaning() {
	s.Logf("the result:\n%s", s.now())
	f, err := composition.Parse(s.doc.path, s.doc.Text())
	s.must(err)
	if !sameMembers(f.Members(), s.members) {
		s.Fatalf("the packages are\n%+v\nwant\n%+v", f.Members(), s.members)
	}
	sameArgs := func(a, b composition.Check) bool { return slices.Equal(a.Args, b.Args) }
	if !maps.Equal(f.Secrets(), s.secrets) || !slices.EqualFunc(f.Checks(), s.checks, sameArgs) {
		s.Fatalf("the secrets are %v, and the checks %+v", f.Secrets(), f.Checks())
	}
	if s.json && !json.Valid([]byte(s.now())) {
		s.Fatal("the file is no longer JSON")
	}
	if got, want := (charset.Encoding{}).For(s.doc.Text()), (charset.Encoding{}).For(s.doc.saved); got != want {
		s.Fatalf("the encoding is now %v", got)
	}
}

func sameMembers(got, want []composition.Member) bool {
	return slices.EqualFunc(got, want, func(a, b composition.Member) bool {
		a.Position = b.Position
		return reflect.DeepEqual(a, b)
	})
}

var (
	sampleComment = regexp.MustCompile(`# it's c\d+: \[é\] `)
	sampleAnchor  = regexp.MustCompile(`&a\d+x`)
)

func (s *session) checkComments() {
	isOptional := func(c string) bool { return s.shortened[s.comments[c]] && !s.removed[s.comments[c]] }
	want := slices.DeleteFunc(sampleComment.FindAllString(strings.Join(s.saved, ""), -1), func(c string) bool { return s.removed[s.comments[c]] || isOptional(c) })
	if got := slices.DeleteFunc(sampleComment.FindAllString(s.now(), -1), isOptional); !slices.Equal(got, want) {
		s.Fatalf("the comments are\n%q\nwant\n%q", got, want)
	}
}

func (s *session) checkAnchors() {
	for _, l := range s.lines {
		mayGo := slices.ContainsFunc(l.owners, func(owner string) bool { return s.removed[owner] || s.shortened[owner] })
		for _, anchor := range sampleAnchor.FindAllString(l.text, -1) {
			// An anchor that has moved goes with the package that took it over.
			hasMoved := len(s.touched) > 1 && strings.Contains(strings.Join(s.saved, ""), "*"+anchor[1:])
			if !mayGo && !hasMoved && !strings.Contains(s.now(), anchor) {
				s.Fatalf("the anchor %s is lost", anchor)
			}
		}
	}
}

// checkLines checks that the lines which no edit concerns are there, byte for byte and in order, and that the reported
// edits lead from the saved lines to the new ones.
func (s *session) checkLines() {
	rest := s.now()
	for i, l := range s.lines {
		if l.joint || slices.ContainsFunc(l.owners, func(owner string) bool { return s.touched[owner] }) || l.text == "" && len(s.removed) > 0 {
			continue
		}
		// A file that lacked its last line break still does, so the line that now comes last has lost its own.
		_, after, found := strings.Cut(rest, s.saved[i])
		if !found && !strings.HasSuffix(rest, l.text) {
			s.Fatalf("the line %q is lost", s.saved[i])
		}
		rest = after
	}
	var texts []string
	for _, l := range s.lines {
		texts = append(texts, l.text)
	}
	if got, want := applied(texts, s.doc.Edits()), strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s.now()); got != want && got != want+"\n" {
		s.Fatalf("the edits %+v give\n%s", s.doc.Edits(), got)
	}
}

func applied(lines []string, edits []Edit) string {
	for _, e := range edits {
		lines = slices.Replace(lines, e.After, e.After+e.Replaced, e.Lines...)
	}
	return strings.Join(lines, "\n") + "\n"
}
