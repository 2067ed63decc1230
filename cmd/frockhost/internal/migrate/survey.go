package migrate

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// A survey compares the entries of one file with the composition.
type survey struct {
	Project
	saved  *edit.Document
	file   *clientconfig.File
	owners map[string]owner
	// declared holds the composition's secrets, and those of the plans so far.
	declared map[string]composition.Secret
	// packages holds the composition's packages by id. taken holds the ids that have gone to the file's entries so far.
	packages map[string]listed
	taken    map[string]bool
}

// A listed is a package of the composition. Its manifest is nil unless the package is a folder.
type listed struct {
	composition.Member
	manifest *manifest.Manifest
}

func (p Project) survey(file *clientconfig.File) (*survey, error) {
	doc, err := edit.Open(p.File)
	if err != nil {
		return nil, err
	}
	s := &survey{
		Project: p, saved: doc, file: file, owners: findOwners(file),
		declared: map[string]composition.Secret{}, packages: map[string]listed{}, taken: map[string]bool{},
	}
	maps.Copy(s.declared, doc.File().Secrets())
	// A package whose id cannot be learnt stands for no entry, and adding or serving reports its fault.
	lock, _ := composition.LoadLock(doc.File().LockPath())
	for _, m := range doc.File().Members() {
		pin, _ := lock.Find(m.Source)
		id, l := cmp.Or(m.Builtin, pin.ID), listed{Member: m}
		if m.Dir != "" {
			l.manifest, _ = manifest.Load(m.Dir)
		}
		if l.manifest != nil {
			id = l.manifest.ID
		}
		s.packages[id] = l
	}
	return s, nil
}

// A standing is how one entry compares with the composition.
type standing struct {
	*plan
	// skip, if set, says why the entry cannot be imported. The plan is then nil.
	skip error
	// differs, if the plan has a listed package, names what that package has otherwise. It is "" for the same server.
	differs string
}

// isImported reports whether a package of the composition stands for the entry.
func (s standing) isImported() bool { return s.skip == nil && s.listed != nil && s.differs == "" }

// judge finds the package that runs an entry's server, or plans a new one. It is called once for each entry, in order.
func (s *survey) judge(e clientconfig.Entry) standing {
	if e.Obstacle != nil {
		return standing{skip: e.Obstacle}
	}
	free := ""
	for _, id := range s.idsFor(e) {
		l, isListed := s.packages[id]
		if !isListed {
			free = cmp.Or(free, id)
			continue
		}
		if p, err := s.plan(e, id, &l.Member); err == nil && p.runs(l) {
			s.taken[id] = true
			differs := p.difference(l)
			p.addExposure()
			return standing{plan: p, differs: differs}
		}
	}
	if e.Disabled {
		return standing{skip: errDisabled}
	}
	p, err := s.plan(e, free, nil)
	if err != nil {
		return standing{skip: err}
	}
	s.taken[free] = true
	p.request.Secrets = p.used()
	p.addExposure()
	for _, secret := range p.request.Secrets {
		s.declared[secret.Name] = composition.Secret{Env: secret.Variable}
	}
	return standing{plan: p}
}

var notInID = regexp.MustCompile(`[^a-z0-9]+`)

// idFrom returns the id for an entry's name. Of a name such as io.github.org/server, only the last part counts.
func idFrom(name string) string {
	id := strings.Trim(notInID.ReplaceAllString(strings.ToLower(path.Base(name)), "-"), "-")
	if !manifest.ValidID(text.Cut(id, 64)) {
		id = "server-" + id
	}
	return strings.TrimRight(text.Cut(id, 56), "-")
}

// idsFor returns the ids that an entry's package may have: that of its name, and then that with a number. At least one is free.
func (s *survey) idsFor(e clientconfig.Entry) (ids []string) {
	names := map[string]bool{}
	for _, other := range s.file.Entries {
		names[idFrom(other.Name)] = true
	}
	stem := idFrom(e.Name)
	for n := 1; len(ids) <= len(s.packages); n++ {
		if n == 1 && !s.taken[stem] {
			ids = append(ids, stem)
		} else if id := fmt.Sprint(stem, "-", n); n > 1 && !s.taken[id] && !names[id] {
			ids = append(ids, id)
		}
	}
	return ids
}

// runs reports whether a package runs the plan's server. Versions do not count, since an update moves them.
func (p *plan) runs(l listed) bool {
	r := p.request
	switch {
	case l.manifest == nil:
		return false
	case r.Source != "":
		return l.manifest.Runtime.URL == r.Source
	case len(r.Command) > 0:
		return p.pinnedProgram(l) != ""
	}
	spec, err := install.MadeFor(l.Dir)
	return err == nil && spec.Registry == r.Package.Registry && spec.Name == r.Package.Name && spec.Bin == r.Package.Bin
}

// pinnedProgram returns the package's file that stands for the plan's script or program, or "". It is that very file, or a
// copy whose path within the package is how the original's path ends.
func (p *plan) pinnedProgram(l listed) string {
	command, original := l.manifest.Runtime.Command, cmp.Or(p.request.Command[len(p.request.Command)-1], string(filepath.Separator)+p.entry.Target)
	if len(command) == 0 {
		return ""
	}
	name := filepath.FromSlash(path.Clean(command[len(command)-1]))
	if !strings.HasSuffix(hostfs.RealPath(original), string(filepath.Separator)+name) {
		return ""
	}
	return filepath.Join(l.Dir, name)
}

// isStale reports whether the plan's script or program is here, and is not what the package has.
func (p *plan) isStale(l listed) bool {
	const limit = 256 << 20
	original, err := hostfs.ReadSmall(p.request.Command[len(p.request.Command)-1], limit)
	pinned, _ := hostfs.ReadSmall(p.pinnedProgram(l), limit) // A copy that cannot be read differs.
	return err == nil && !bytes.Equal(original, pinned)
}

// difference names the first of the plan's settings that a package has otherwise, or is "". Grants do not count, and
// nor does whatever the package has besides, since the user is expected to add those.
func (p *plan) difference(l listed) string {
	r := p.request
	if len(r.Command) > 0 && p.isStale(l) {
		return "another version of its file"
	}
	if !slices.EqualFunc(r.Args, l.Args, p.same) {
		return "other arguments"
	}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		if value, ok := l.Grants.Env[name]; !ok || !p.same(r.Env[name], value) {
			return "another value of " + name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		if !slices.ContainsFunc(l.Grants.HTTP, func(g composition.HTTPGrant) bool { return p.sendsHeader(g, name) }) {
			return "another value of the header " + name
		}
	}
	for _, tool := range l.manifest.Tools {
		if l.Registers(tool.Name) && !r.Tools.Admits(tool.Name) {
			return "the tool " + tool.Name + ", which the entry excludes"
		}
	}
	return ""
}

func (p *plan) sendsHeader(g composition.HTTPGrant, name string) bool {
	for other, value := range g.Headers {
		if strings.EqualFold(other, name) {
			return p.same(p.request.Headers[name], value)
		}
	}
	return false
}

// same reports whether a text of the plan means what a text of the composition does.
func (p *plan) same(planned, written string) bool {
	// Whether data goes in the server's home depends on what existed where the entry was imported.
	if strings.Contains(planned+written, "${home}/") && path.Base(planned) == path.Base(written) {
		return true
	}
	if p.withLiterals(planned) == written && planned != written {
		return true // The user has found that a literal is no credential.
	}
	var plannedSecrets, writtenSecrets []string
	outline := func(text string, secrets *[]string) string {
		return composition.ExpandSecrets(text, func(name string) string {
			*secrets = append(*secrets, name)
			return "${}"
		})
	}
	return outline(planned, &plannedSecrets) == outline(written, &writtenSecrets) && slices.EqualFunc(plannedSecrets, writtenSecrets, p.sameSecret)
}

// sameSecret reports whether a declared secret can stand for a planned one. Any can stand for a literal, whose value is
// not on record, and one in a file can stand for any. sameSecret records the pair.
func (p *plan) sameSecret(planned, declared string) bool {
	p.counterparts[planned] = p.declared[declared].Env
	o, ok := p.origins[planned]
	return !ok || o.file != "" || p.declared[declared].File != "" || p.declared[declared].Env == o.variable
}
