package manage

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/manifest"
)

// A listedPackage is what can be known of a package in the composition without building, fetching or starting it.
type listedPackage struct {
	composition.Member
	// pin is zero if the package is not pinned, and declared if its manifest cannot be read.
	pin      composition.Pin
	declared manifest.Manifest
}

// listedIn returns the packages of file. lock may be nil.
func listedIn(file *composition.File, lock *composition.Lock) []listedPackage {
	all := make([]listedPackage, len(file.Members()))
	for i, m := range file.Members() {
		all[i].Member = m
		all[i].pin, _ = lock.Find(m.Source)
		if declared, err := all[i].readManifest(file); err == nil {
			all[i].declared = *declared
		}
	}
	return all
}

func (l listedPackage) readManifest(file *composition.File) (*manifest.Manifest, error) {
	if l.Dir != "" {
		return manifest.Load(l.Dir)
	}
	copied := file.CopyPath(l.pin.ID)
	data, err := hostfs.ReadSmall(copied, manifest.MaxSize)
	if err != nil {
		return nil, err
	}
	return manifest.Parse(copied, data)
}

// id returns the package's id. If neither a pin nor a manifest gives it, the last part of the source stands in.
func (l listedPackage) id() string {
	return cmp.Or(l.pin.ID, l.declared.ID, l.Builtin, strings.TrimSuffix(path.Base(l.Source), ".git"))
}

// tools returns the names by which the package's tools are called.
func (l listedPackage) tools() (names []string) {
	own := slices.Clone(l.pin.Tools)
	for _, tool := range l.declared.Tools {
		own = append(own, tool.Name)
	}
	for _, name := range own {
		if l.Registers(name) {
			names = append(names, l.Prefix+name)
		}
	}
	return names
}

// hasSource reports whether name is the package's source, with or without its tag, or a path to its folder.
func (l listedPackage) hasSource(name string) bool {
	if ref, err := composition.ParseFetched(name); err == nil {
		name = ref.Identity()
	}
	return name == l.Source || l.Dir != "" && realPath(name) == realPath(l.Dir)
}

// findListed returns the index of the package that the user names by its id, or else by its source.
func findListed(all []listedPackage, name string) (int, error) {
	var ids, sources []string
	for _, l := range all {
		ids = append(ids, l.id())
		if l.id() == name {
			sources = append(sources, l.Source)
		}
	}
	switch bySource := slices.IndexFunc(all, func(l listedPackage) bool { return l.hasSource(name) }); {
	case len(sources) == 1:
		return slices.Index(ids, name), nil
	case len(sources) > 1:
		return 0, usagef("several packages have the id %q; name one by its source: %s", name, strings.Join(sources, ", "))
	case bySource >= 0 && name != "":
		return bySource, nil
	case len(all) == 0:
		return 0, usagef("the composition lists no packages")
	}
	hint := cmp.Or(suggest.Hint(name, ids), "; the ids are "+strings.Join(ids, ", "))
	return 0, usagef("no package in the composition has the id or the source %q%s", name, hint)
}

// IDs returns the ids of the composition's packages, in its order. It returns none if the composition cannot be read.
func (p Project) IDs() (ids []string) {
	file, err := composition.Load(p.File)
	if err != nil {
		return nil
	}
	lock, _ := composition.LoadLock(file.LockPath()) // Without a lock, the manifests give the ids.
	for _, l := range listedIn(file, lock) {
		ids = append(ids, l.id())
	}
	return ids
}
