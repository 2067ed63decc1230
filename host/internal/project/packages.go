package project

import (
	"context"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A Package is a member of a composition with its code.
type Package struct {
	// Source holds no version, so an update keeps the package's data.
	Source string
	ID     string
	// Code is the digest of its artifact, and empty for a builtin.
	Code   manifest.Digest
	Server bool
}

func (p Package) label() label { return label{p.Source, p.ID} }

// Planned returns the packages of a plan.
func Planned(plan *composition.Plan) (packages []Package) {
	for _, p := range plan.Packages {
		packages = append(packages, Package{p.Source, p.Manifest.ID, p.Artifact, p.Manifest.Runtime.Kind == manifest.RuntimeMCP})
	}
	return packages
}

// Pinned returns the packages that pins name.
func Pinned(pins []composition.Pin) (packages []Package) {
	for _, pin := range pins {
		packages = append(packages, Package{pin.Source, pin.ID, pin.Artifact(runtime.GOOS + "/" + runtime.GOARCH), pin.Runtime == manifest.RuntimeMCP})
	}
	return packages
}

// Own returns the owner of each of file's packages, by source, and records the packages.
//
// A package that is new to the project takes the data of one with its id which file no longer lists,
// if both sources name one folder, or if the old folder is gone and the code is the same.
func (p *Project) Own(ctx context.Context, file *composition.File, packages []Package) (map[string]Owner, error) {
	owners := map[string]Owner{}
	err := p.edit(ctx, func(x *index, e *entry) error {
		r, keys := p.roster(x, file), map[string]bool{}
		for _, pkg := range packages {
			h := r.seen[pkg.label()]
			if h == nil {
				h, x.binds = r.admit(pkg), true
			}
			h.Code = pkg.Code
			owners[pkg.Source], keys[h.key()] = h.owner(anyBytes(p.Name)), true
		}
		x.settle(keys)
		e.Sources = sourcesOf(file.Members())
		return nil
	})
	return owners, err
}

// A roster is the packages of one project in an index, beside those that a composition lists.
type roster struct {
	index   *index
	project anyBytes
	dir     string
	members map[string]composition.Member // by source

	all   []*holding
	seen  map[label]*holding
	named map[label]bool
}

func (p *Project) roster(x *index, file *composition.File) *roster {
	r := &roster{
		index: x, project: anyBytes(path.Dir(p.Name)), dir: file.Dir(),
		members: map[string]composition.Member{}, seen: map[label]*holding{}, named: map[label]bool{},
	}
	for _, m := range file.Members() {
		r.members[m.Source] = m
	}
	for _, h := range x.Packages {
		if h.Project == r.project {
			r.all, r.seen[h.Seen], r.named[h.Name] = append(r.all, h), h, true
		}
	}
	return r
}

// admit returns the holding of a package that the project has not had under this label.
func (r *roster) admit(pkg Package) *holding {
	kin := r.kinOf(pkg)
	if origins := only(kin, func(h *holding) bool { return r.moved(h, pkg) }); len(origins) == 1 {
		h := origins[0]
		delete(r.seen, h.Seen)
		h.Seen, r.seen[pkg.label()] = pkg.label(), h
		return h
	}
	source := unused(pkg.Source, func(source string) bool { return r.named[label{source, pkg.ID}] })
	h := &holding{record: newRecord(), Project: r.project, Name: label{source, pkg.ID}, Seen: pkg.label()}
	for _, o := range kin {
		h.Apart = append(h.Apart, o.Key)
	}
	strays := r.index.straysOf(pkg.ID)
	if !slices.ContainsFunc(strays, func(s *stray) bool { return s.Owner == h.key() }) {
		for _, s := range strays {
			h.Apart = append(h.Apart, s.Key)
		}
	}
	r.index.Packages = append(r.index.Packages, h)
	r.all, r.seen[h.Seen], r.named[h.Name] = append(r.all, h), h, true
	return h
}

// kinOf returns the other packages that pkg may once have been: those with its source, and those with
// its id that the composition does not list.
func (r *roster) kinOf(pkg Package) []*holding {
	return only(r.all, func(h *holding) bool {
		_, listed := r.members[h.Seen.Source]
		return h.Seen != pkg.label() && (h.Seen.Source == pkg.Source || h.Seen.ID == pkg.ID && !listed)
	})
}

func (r *roster) moved(h *holding, pkg Package) bool {
	if h.Seen.ID != pkg.ID || h.Code == "" {
		return false
	}
	old := r.folderOf(h)
	if !exists(old) {
		return h.Code == pkg.Code
	}
	return resolved(old) == resolved(r.members[pkg.Source].Dir)
}

// gone reports whether a held package's folder is missing, or now holds pkg.
func (r *roster) gone(h *holding, pkg Package) bool {
	return h.Seen.Source == pkg.Source || h.Code != "" && !exists(r.folderOf(h))
}

// folderOf returns the folder that h's source names now.
func (r *roster) folderOf(h *holding) string {
	if rest, ok := strings.CutPrefix(h.Seen.Source, "~/"); ok {
		if user, err := os.UserHomeDir(); err == nil {
			return from(user, rest)
		}
	}
	return from(r.dir, h.Seen.Source)
}

// keepsData reports whether the package can have anything to lose.
func (r *roster) keepsData(pkg Package) bool {
	g := r.members[pkg.Source].Grants
	return pkg.Server || g.Store || g.Schedule || len(g.Commands) > 0
}
