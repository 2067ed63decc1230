package pack

import (
	"context"
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gitrepo"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// A gitRevision is a package in one commit. Each build has a new checkout of the whole repository, in which the package
// is a folder like any other. So there is no checkout that could have changed, and builds never meet each other.
type gitRevision struct {
	*job
	revision *gitrepo.Revision
}

func (s gitRevision) fromSource(ctx context.Context) (code composition.Code, err error) {
	err = s.inCheckout(ctx, func(c checkout) error {
		code, err = c.fromSource(ctx)
		return err
	})
	return code, err
}

func (s gitRevision) fromLock(ctx context.Context, pin composition.Pin) (code composition.Code, err error) {
	err = s.inCheckout(ctx, func(c checkout) error {
		code, err = c.fromLock(ctx, pin)
		return err
	})
	return code, err
}

func (s gitRevision) compare(ctx context.Context, pin composition.Pin) (code composition.Code, err error) {
	err = s.inCheckout(ctx, func(c checkout) error {
		code, err = c.compare(ctx, pin)
		return err
	})
	return code, err
}

func (s gitRevision) pin(ctx context.Context, platforms []string) (pin composition.Pin, code composition.Code, err error) {
	err = s.inCheckout(ctx, func(c checkout) error {
		c.warnOfAbsentFiles()
		pin, code, err = c.pin(ctx, platforms)
		return err
	})
	return pin, code, err
}

// A checkout is the folder of a [gitRevision] for the time of one build.
type checkout struct {
	folderSource
	*gitrepo.Checkout
}

func (s gitRevision) inCheckout(ctx context.Context, build func(checkout) error) error {
	files, err := s.revision.Checkout(ctx)
	if err != nil {
		return gitProblem(err)
	}
	defer files.Remove()
	s.member.Dir = filepath.Join(files.Root, filepath.FromSlash(s.member.Folder))
	defer func() { s.member.Dir = "" }()

	c := checkout{folderSource{s.job}, files}
	if err := c.checkModule(); err != nil {
		return c.relative(err)
	}
	return c.relative(build(c))
}

// relative rewrites the paths in err to start at the top of the repository, since the checkout is about to go.
func (c checkout) relative(err error) error {
	if err == nil || cancelled(err) {
		return err
	}
	paths := strings.NewReplacer(c.Root+string(filepath.Separator), "", c.Root, ".")
	p := problemOf(err)
	p.Message = paths.Replace(p.Message)
	for i, line := range p.Diagnostics {
		p.Diagnostics[i] = paths.Replace(line)
	}
	return p
}

// checkModule refuses a Go package whose build would read sources of this machine: a module above the checkout, or a
// folder outside it that go.mod names. The commit would then not say what the program is.
func (c checkout) checkModule() error {
	m, err := c.sourceManifest()
	if err != nil || m.Runtime.Kind != manifest.RuntimeGo {
		return err
	}
	dir, _, err := locate(c.member.Dir, m.Runtime.Entry)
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

func (c checkout) warnOfAbsentFiles() {
	var absent []string
	for _, name := range c.Absent {
		if gitrepo.Within(c.member.Folder, name) {
			absent = append(absent, fmt.Sprintf("%q", name))
		}
	}
	if len(absent) > 0 {
		c.warn("submodules and files in LFS are not fetched, so the package is built without these",
			append(abridge(absent), "If it needs them, ask its owner to commit them, or to publish it to a registry.")...)
	}
}
