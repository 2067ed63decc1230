package pack

import (
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// checkModule refuses a Go package whose build would read sources of this machine: a module above the checkout, or a
// folder outside it that go.mod names. The commit would then not say what the program is.
func (c checkout) checkModule(rt manifest.Runtime) error {
	if rt.Kind != manifest.RuntimeGo {
		return nil
	}
	dir, _, err := locate(c.member.Dir, rt.Entry)
	if err != nil {
		return nil // The build says what is wrong with the entry.
	}
	for !isFile(filepath.Join(dir, "go.mod")) {
		if dir == c.Root {
			return problem("the package is in no Go module of the repository", "Ask the repository's owner to commit its go.mod and go.sum.")
		}
		dir = filepath.Dir(dir)
	}
	mod, err := enclosingModule(dir)
	if err != nil || isVendored(mod, dir) {
		return err
	}
	for _, r := range mod.Replace {
		_, inside := hostfs.Below(c.Root, filepath.Join(dir, r.New.Path))
		if r.New.Version == "" && (!inside || absolutePath.MatchString(r.New.Path)) {
			return problem(fmt.Sprintf("go.mod replaces %s with a folder outside the repository", r.Old.Path),
				fmt.Sprintf("%s:%d: %s", mod.Syntax.Name, r.Syntax.Start.Line, r.New.Path),
				"Ask the repository's owner to commit that module, or to require a version of it.")
		}
	}
	return nil
}

// isVendored reports whether the go command takes the dependencies of the module in dir from its vendor folder.
func isVendored(mod *modfile.File, dir string) bool {
	list, err := hostfs.ReadSmall(filepath.Join(dir, "vendor", "modules.txt"), maxInspected)
	first, _, _ := strings.Cut(string(list), "\n")
	return err == nil && !strings.HasPrefix(first, "## ") && // Such a line marks a workspace's list, which a module ignores.
		mod.Go != nil && version.Compare("go"+mod.Go.Version, "go1.14") >= 0
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
