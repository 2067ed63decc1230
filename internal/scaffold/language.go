package scaffold

import (
	"fmt"
	"path/filepath"

	"github.com/frockhost/frockhost"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/version"
	"github.com/frockhost/frockhost/manifest"
)

// A starter is a new package that is not written yet.
type starter struct {
	files fileSet
	// finish, if set, writes what belongs outside the package's folder.
	finish func(*Result) error
}

// languages make the starter of the package id in the absolute folder dir. project is the composition's folder.
var languages = map[string]func(id, dir, project string) (starter, error){
	"go": goStarter,
	"js": jsStarter,
}

func goStarter(id, dir, project string) (starter, error) {
	sdk, err := findSDK(filepath.Join(project, filepath.FromSlash(sdkFolder)))
	if err != nil {
		return starter{}, err
	}
	mod, err := sdk.pluginModule(id, dir)
	if err != nil {
		return starter{}, err
	}
	files := fileSet{"go.mod": mod, "go.sum": sdk.sum}
	err = files.fill(id, manifest.Runtime{Kind: manifest.RuntimeGo, Entry: "."}, "main.go", "main_test.go")
	return starter{files, sdk.provide}, err
}

// provide installs the SDK unless it is there, and tells res.
func (s *sdkCopy) provide(res *Result) error {
	if s.missing != nil {
		if err := s.install(); err != nil {
			return fmt.Errorf("copying the SDK to %s: %w", s.dir, err)
		}
		res.Written = append(res.Written, s.dir)
	}
	if s.differs {
		res.Notes = append(res.Notes, fmt.Sprintf("The package uses the SDK in %s, which is not this frockhost's. Its README says how to upgrade.", s.dir))
	}
	return nil
}

func jsStarter(id, _, _ string) (starter, error) {
	checks, err := render("checks.yaml", struct{ ID string }{id})
	if err != nil {
		return starter{}, err
	}
	// Under testdata, the checks and their lock are not taken for changed sources.
	files := fileSet{"frockhost.d.ts": toLF([]byte(frockhost.JSDeclarations())), "testdata/" + composition.FileName: checks}
	err = files.fill(id, manifest.Runtime{Kind: manifest.RuntimeJS, Entry: "index.ts"}, "index.ts", "words.ts", "tsconfig.json")
	return starter{files: files}, err
}

// fill adds the manifest and the named files, each from the template of its name.
func (t fileSet) fill(id string, runtime manifest.Runtime, names ...string) (err error) {
	data := struct {
		ID, Host string
		manifest.Runtime
	}{id, version.Host, runtime}
	for _, name := range append(names, manifest.FileName) {
		if t[name], err = render(name, data); err != nil {
			return err
		}
	}
	return nil
}
