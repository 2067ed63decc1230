package scaffold

import (
	"fmt"
	"path/filepath"

	"github.com/frockhost/frockhost"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/version"
	"github.com/frockhost/frockhost/manifest"
)

// A starter holds the files of a new package before they are written to disk.
type starter struct {
	files fileSet
	// finish, if set, writes what belongs outside the package's folder.
	finish func(*Result) error
}

// languages maps each language to a function that makes a new package's files. id is the package's id, dir its
// absolute folder, and project the composition's folder.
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

// provide installs the copy of the SDK if it is missing. It records in res what it wrote, or a note if the
// existing copy differs from this host's SDK.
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
	// A new JavaScript package has a composition file that tests it. That file goes under testdata, where the host
	// does not take it or its lock for changed sources.
	files := fileSet{"frockhost.d.ts": toLF([]byte(frockhost.JSDeclarations())), "testdata/" + composition.FileName: checks}
	err = files.fill(id, manifest.Runtime{Kind: manifest.RuntimeJS, Entry: "index.ts"}, "index.ts", "words.ts", "tsconfig.json")
	return starter{files: files}, err
}

// fill adds a new package's manifest and the named files to the set. Each comes from the template of the same
// name.
func (t fileSet) fill(id string, runtime manifest.Runtime, names ...string) (err error) {
	data := struct {
		ID, Host string
		manifest.Runtime
	}{id, version.Host, runtime}
	for _, name := range append(names, manifest.FileName) {
		t[name], err = render(name, data)
		if err != nil {
			return err
		}
	}
	return nil
}
