package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/frockhost/frockhost"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/version"
)

const (
	sdkModule = "github.com/frockhost/frockhost"
	// sdkFolder is where the copy of the SDK is kept, relative to the composition's folder.
	sdkFolder = "third_party/frockhost"
)

// sdkDependencies are the modules that the SDK imports from, on any platform.
// Their versions come from the embedded go.mod.
var sdkDependencies = []string{
	"github.com/google/jsonschema-go",
	"golang.org/x/net",
	"golang.org/x/sync",
	"golang.org/x/sys",
	"golang.org/x/text",
	"google.golang.org/genproto/googleapis/rpc",
	"google.golang.org/grpc",
	"google.golang.org/protobuf",
}

// sdkFiles returns this host's SDK as a module of its own, without tests.
func sdkFiles() (fileSet, error) {
	source := frockhost.SDKSource()
	t := make(fileSet)
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir(), strings.HasSuffix(name, "_test.go"), path.Ext(name) != ".go" && path.Dir(name) != ".":
			return nil
		}
		data, err := fs.ReadFile(source, name)
		t[name] = toLF(data)
		return err
	})
	if err != nil {
		return nil, err
	}
	whole, err := modfile.Parse("go.mod", t["go.mod"], nil)
	if err != nil {
		return nil, err
	}
	needed := slices.DeleteFunc(whole.Require, func(r *modfile.Require) bool {
		return !slices.Contains(sdkDependencies, r.Mod.Path)
	})
	pruned, err := newModule(sdkModule, whole.Go, needed)
	if err != nil {
		return nil, err
	}
	t["go.mod"], t["go.sum"] = modfile.Format(pruned.Syntax), pruneSums(t["go.sum"])
	t["README.md"], err = render("README.md", struct{ Host string }{version.Host})
	return t, err
}

// pruneSums keeps the go.sum lines of the SDK's dependencies, and those of all go.mod files. Editors and go get
// read the whole module graph, which has more modules than the SDK imports.
func pruneSums(sums []byte) []byte {
	var kept []byte
	for line := range strings.Lines(string(sums)) {
		name, rest, _ := strings.Cut(line, " ")
		if slices.Contains(sdkDependencies, name) || strings.Contains(rest, "/go.mod ") {
			kept = append(kept, line...)
		}
	}
	return kept
}

func newModule(name string, goVersion *modfile.Go, requires []*modfile.Require) (*modfile.File, error) {
	if goVersion == nil {
		return nil, errors.New("the SDK's go.mod has no go directive")
	}
	f := new(modfile.File)
	if err := errors.Join(f.AddModuleStmt(name), f.AddGoStmt(goVersion.Version)); err != nil {
		return nil, err
	}
	f.SetRequireSeparateIndirect(requires)
	f.Cleanup()
	return f, nil
}

// An sdkCopy is the copy of the SDK in the user's repository. A copy that exists is never changed, because
// plugins share it and their digests would change with it.
type sdkCopy struct {
	dir      string
	missing  fileSet // missing holds the files that install writes. It is nil if the copy exists.
	differs  bool    // differs is true if the existing copy is not this host's SDK.
	mod, sum []byte
}

func findSDK(dir string) (*sdkCopy, error) {
	own, err := sdkFiles()
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return &sdkCopy{dir: dir, missing: own, mod: own["go.mod"], sum: own["go.sum"]}, nil
	}
	read := func(name string) []byte { // read returns nil for an unreadable file, which the checks below then report.
		data, _ := os.ReadFile(filepath.Join(dir, filepath.FromSlash(name)))
		return toLF(data)
	}
	c := &sdkCopy{dir: dir, mod: read("go.mod"), sum: read("go.sum")}
	if modfile.ModulePath(c.mod) != sdkModule || len(c.sum) == 0 {
		return nil, fmt.Errorf("%s is where the SDK goes, but it lacks the SDK's go.mod and go.sum; move it away", dir)
	}
	for name, data := range own {
		c.differs = c.differs || !bytes.Equal(read(name), data)
	}
	return c, nil
}

// install writes the copy to a temporary folder and renames it, since half a copy would later be taken for a
// whole one.
func (c *sdkCopy) install() error {
	parent := filepath.Dir(c.dir)
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	tmp, err := os.MkdirTemp(parent, ".frockhost-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	// The SDK is written to a subfolder of tmp, because tmp's own mode would keep other users out after the rename.
	staged := filepath.Join(tmp, "sdk")
	if _, err := c.missing.create(staged); err != nil {
		return err
	}
	return os.Rename(staged, c.dir)
}

// pluginModule returns the go.mod of the plugin id in dir. It lists all that
// the SDK requires, as go mod tidy would.
func (c *sdkCopy) pluginModule(id, dir string) ([]byte, error) {
	// The module's name gets a prefix, because a bare id could clash with a package of the standard library.
	name := "frockhost.local/" + id
	if err := module.CheckImportPath(name); err != nil {
		return nil, fmt.Errorf("%w; choose another name for the folder", err)
	}
	// The go command resolves a replace directive from a folder's real path, so symbolic links are resolved
	// first.
	parent, err := filepath.Abs(filepath.Dir(c.dir))
	if err != nil {
		return nil, err
	}
	from, to := hostfs.RealPath(dir), filepath.Join(hostfs.RealPath(parent), filepath.Base(c.dir))
	if _, inside := hostfs.Below(to, from); inside {
		return nil, fmt.Errorf("%s is kept for the SDK; choose another folder", c.dir)
	}
	replacement, err := hostfs.Relative(from, to)
	if err != nil {
		return nil, err
	}

	sdk, err := modfile.Parse(filepath.Join(c.dir, "go.mod"), c.mod, nil)
	if err != nil {
		return nil, err
	}
	requires := []*modfile.Require{{Mod: module.Version{Path: sdkModule, Version: "v0.0.0"}}}
	for _, r := range sdk.Require {
		requires = append(requires, &modfile.Require{Mod: r.Mod, Indirect: true})
	}
	f, err := newModule(name, sdk.Go, requires)
	if err != nil {
		return nil, err
	}
	if err := f.AddReplace(sdkModule, "", replacement, ""); err != nil {
		return nil, err
	}
	return modfile.Format(f.Syntax), nil
}
