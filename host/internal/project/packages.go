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

// A Package is one of a composition's packages, with the digest of its code.
type Package struct {
	// Source is where the composition gets the package. It holds no version, so an update keeps the package's
	// data.
	Source string
	ID     string
	// Code is the digest of the package's artifact. It is empty for a builtin and for a remote server.
	Code manifest.Digest
	// Server reports that the package is an MCP server on this machine, and so has a home.
	Server bool
}

func (p Package) label() label { return label{p.Source, p.ID} }

// Planned returns the packages of a composition's plan.
func Planned(plan *composition.Plan) (packages []Package) {
	for _, p := range plan.Packages {
		packages = append(packages, Package{p.Source, p.Manifest.ID, p.Artifact, p.Manifest.Runtime.Command != nil})
	}
	return packages
}

// Pinned returns the packages that a lock's pins name.
func Pinned(pins []composition.Pin) (packages []Package) {
	for _, pin := range pins {
		packages = append(packages, Package{pin.Source, pin.ID, pin.Artifact(runtime.GOOS + "/" + runtime.GOARCH), pin.Runtime == manifest.RuntimeMCP && pin.URL == ""})
	}
	return packages
}

// Own records a composition's packages in the index, and returns the Owner of each, by source.
//
// A package that is new to the project takes the data of a package with the same id that the composition no
// longer lists, if both sources name one folder, or if the old folder is gone and the code is the same.
func (p *Project) Own(ctx context.Context, file *composition.File, packages []Package) (map[string]Owner, error) {
	owners := map[string]Owner{}
	err := p.edit(ctx, func(x *index, e *entry) error {
		r, keys := p.packages(x, file), map[string]bool{}
		for _, pkg := range packages {
			rec := r.seen[pkg.label()]
			if rec == nil {
				rec, x.mustSave = r.admit(pkg), true
			}
			rec.Code = pkg.Code
			owners[pkg.Source], keys[rec.key()] = rec.owner(rawString(p.Name)), true
		}
		x.dropUnclaimed(keys)
		e.Sources = sourcesOf(file.Members())
		return nil
	})
	return owners, err
}

// projectPackages holds the index's records of one project's packages, beside the packages that one of its
// compositions lists now.
type projectPackages struct {
	index   *index
	project rawString
	dir     string
	members map[string]composition.Member // members holds the packages that the composition lists, by source.

	all   []*packageRecord
	seen  map[label]*packageRecord
	named map[label]bool
}

func (p *Project) packages(x *index, file *composition.File) *projectPackages {
	r := &projectPackages{
		index: x, project: rawString(path.Dir(p.Name)), dir: file.Dir(),
		members: map[string]composition.Member{}, seen: map[label]*packageRecord{}, named: map[label]bool{},
	}
	for _, m := range file.Members() {
		r.members[m.Source] = m
	}
	for _, rec := range x.Packages {
		if rec.Project == r.project {
			r.all, r.seen[rec.Seen], r.named[rec.Name] = append(r.all, rec), rec, true
		}
	}
	return r
}

// admit returns the record for a package whose source and id are new to the project. It reuses the record of a
// package that has clearly moved, and otherwise adds one.
func (r *projectPackages) admit(pkg Package) *packageRecord {
	predecessors := r.predecessorsOf(pkg)
	if origins := filter(predecessors, func(rec *packageRecord) bool { return r.moved(rec, pkg) }); len(origins) == 1 {
		rec := origins[0]
		delete(r.seen, rec.Seen)
		rec.Seen, r.seen[pkg.label()] = pkg.label(), rec
		return rec
	}
	source := unused(pkg.Source, func(source string) bool { return r.named[label{source, pkg.ID}] })
	rec := &packageRecord{record: newRecord(), Project: r.project, Name: label{source, pkg.ID}, Seen: pkg.label()}
	for _, o := range predecessors {
		rec.Candidates = append(rec.Candidates, o.Key)
	}
	unclaimed := r.index.unclaimedOf(pkg.ID)
	if !slices.ContainsFunc(unclaimed, func(s *unclaimedStore) bool { return s.Owner == rec.key() }) {
		for _, s := range unclaimed {
			rec.Candidates = append(rec.Candidates, s.Key)
		}
	}
	r.index.Packages = append(r.index.Packages, rec)
	r.all, r.seen[rec.Seen], r.named[rec.Name] = append(r.all, rec), rec, true
	return rec
}

// predecessorsOf returns the index records that may describe pkg before it was moved or renamed: those with its
// source and another id, and those with its id and a source that the composition no longer lists.
func (r *projectPackages) predecessorsOf(pkg Package) []*packageRecord {
	return filter(r.all, func(rec *packageRecord) bool {
		_, listed := r.members[rec.Seen.Source]
		return rec.Seen != pkg.label() && (rec.Seen.Source == pkg.Source || rec.Seen.ID == pkg.ID && !listed)
	})
}

func (r *projectPackages) moved(rec *packageRecord, pkg Package) bool {
	// Anyone can publish equal code under an equal id, so only the user can say that a fetched package has moved.
	if rec.Seen.ID != pkg.ID || rec.Code == "" || isFetched(rec.Seen.Source) || isFetched(pkg.Source) {
		return false
	}
	old := r.folderOf(rec)
	if !exists(old) {
		return rec.Code == pkg.Code
	}
	return resolved(old) == resolved(r.members[pkg.Source].Dir)
}

// gone reports whether the package that the index record rec describes no longer exists: its source folder is
// missing, or now holds pkg instead. A fetched package has no folder, and is gone once it is not listed.
func (r *projectPackages) gone(rec *packageRecord, pkg Package) bool {
	return rec.Seen.Source == pkg.Source || rec.Code != "" && (isFetched(rec.Seen.Source) || !exists(r.folderOf(rec)))
}

func isFetched(source string) bool {
	_, err := composition.ParseFetched(source)
	return err == nil
}

// folderOf returns the folder that a recorded package's source names now.
func (r *projectPackages) folderOf(rec *packageRecord) string {
	if rest, ok := strings.CutPrefix(rec.Seen.Source, "~/"); ok {
		if user, err := os.UserHomeDir(); err == nil {
			return absolute(user, rest)
		}
	}
	return absolute(r.dir, rec.Seen.Source)
}

// keepsData reports whether a package can have any stored data: it is a server, or is granted a store,
// schedules or commands.
func (r *projectPackages) keepsData(pkg Package) bool {
	g := r.members[pkg.Source].Grants
	return pkg.Server || g.Store || g.Schedule || len(g.Commands) > 0
}
