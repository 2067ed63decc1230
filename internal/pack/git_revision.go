package pack

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gitrepo"
)

// A gitRevision is a package in one commit. Each build has a new checkout of the whole repository, in which the package
// is a folder like any other. So there is no checkout that could have changed, and builds never meet each other.
type gitRevision struct {
	*job
	revision *gitrepo.Revision
}

func (s gitRevision) fromSource(ctx context.Context) (composition.Code, error) {
	_, code, err := s.pin(ctx, nil)
	return code, err
}

func (s gitRevision) fromLock(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	return s.compare(ctx, pin)
}

// compare first builds with the dependencies that an earlier build installed, which needs no network. The pin shows
// whether they are still right, and if they are not, they are installed again.
func (s gitRevision) compare(ctx context.Context, pin composition.Pin) (code composition.Code, err error) {
	var reused bool
	compare := func(c checkout) error {
		reused = c.reused
		code, err = c.compare(ctx, pin)
		return err
	}
	err = s.inCheckout(ctx, true, compare)
	if err == nil || cancelled(err) || !reused {
		return code, err
	}
	if s.Offline {
		return code, problem("its stored dependencies do not build to what the lock pins", "To install them again, run with a network: frockhost fetch")
	}
	if err := s.inCheckout(ctx, false, compare); err != nil {
		return code, err
	}
	s.warn("its stored dependencies had changed, and are installed again", whoWrote)
	return code, nil
}

// pin installs the dependencies afresh unless it is offline, since no pin says yet whether kept ones are right.
func (s gitRevision) pin(ctx context.Context, platforms []string) (pin composition.Pin, code composition.Code, err error) {
	err = s.inCheckout(ctx, s.Offline, func(c checkout) error {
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
	reused bool // reused says that the package's dependencies are a copy of an earlier install.
}

// inCheckout calls build with a new checkout. With reuse, that gets the dependencies which an earlier build installed.
func (s gitRevision) inCheckout(ctx context.Context, reuse bool, build func(checkout) error) error {
	files, err := s.revision.Checkout(ctx)
	if err != nil {
		return gitProblem(err)
	}
	defer files.Remove()
	s.member.Dir = filepath.Join(files.Root, filepath.FromSlash(s.member.Folder))
	defer func() { s.member.Dir = "" }()
	c := checkout{folderSource: folderSource{s.job}, Checkout: files}
	return c.relative(c.run(reuse, build))
}

func (c checkout) run(reuse bool, build func(checkout) error) error {
	m, err := c.sourceManifest()
	if err != nil {
		return err
	}
	if err := c.checkModule(m.Runtime); err != nil {
		return err
	}
	deps, _ := c.dependencies(m.Runtime) // The build reports a dependency lock that cannot be read.
	if deps == nil || !deps.Due() {
		return build(c)
	}
	installed := path.Join(c.member.Folder, deps.Folder())
	c.reused = reuse && c.Restore(installed)
	err = build(c)
	if err == nil && !c.reused {
		c.Keep(installed)
	}
	return err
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
