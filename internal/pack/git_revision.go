package pack

import (
	"cmp"
	"context"
	"errors"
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
	origin composition.Origin // The origin's SignedTag has been checked.
	commit *gitrepo.Revision
}

func (s gitRevision) compare(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	if err := s.checkTag(pin.Version); err != nil {
		return composition.Code{}, err
	}
	code, reinstalled, err := s.build(ctx, func(c checkout) (composition.Code, error) { return c.compare(ctx, pin) })
	if err == nil && reinstalled {
		s.warn("its stored dependencies had changed, and are installed again", whoWrote)
	}
	return code, err
}

func (s gitRevision) pin(ctx context.Context, platforms []string) (pin composition.Pin, code composition.Code, err error) {
	code, _, err = s.build(ctx, func(c checkout) (code composition.Code, err error) {
		// No pin says yet whether kept dependencies are right, so they must give what an earlier build gave.
		if c.reused {
			code, err = c.fromSource(ctx)
			if err != nil || !s.commit.HasBuilt(s.result(code.Manifest.Hash(), code.Artifact)) {
				return code, cmp.Or(err, errors.New("the kept dependencies build to other code"))
			}
		}
		c.warnOfAbsentFiles()
		pin, code, err = c.pin(ctx, platforms)
		return code, err
	})
	if err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	pin.Origin = new(s.origin)
	if len(s.origin.SignedTag) > maxLockedTag {
		pin.Origin.SignedTag = nil
	}
	return pin, code, s.checkTag(pin.Version)
}

// checkTag holds the tag of a signed commit to the package's version, unless the tag is signed too. Other tags may
// number something other than the package, such as the whole repository.
func (s gitRevision) checkTag(version string) error {
	if len(s.member.Trust) == 0 || s.origin.SignedTag != nil {
		return nil
	}
	return s.checkVersion(s.origin, version)
}

// build first does work with the dependencies that an earlier build installed, which needs no network. If that fails,
// they are installed again.
func (s gitRevision) build(ctx context.Context, work func(checkout) (composition.Code, error)) (code composition.Code, reinstalled bool, err error) {
	var reused bool
	attempt := func(c checkout) (err error) {
		reused = c.reused
		code, err = work(c)
		return err
	}
	err = s.inCheckout(ctx, true, attempt)
	if err != nil && !cancelled(err) && reused {
		if s.Offline {
			return code, false, problem("its stored dependencies do not build to what the lock pins", "To install them again, run with a network: frockhost fetch")
		}
		reinstalled, err = true, s.inCheckout(ctx, false, attempt)
	}
	if err == nil {
		s.commit.NoteBuild(s.result(code.Manifest.Hash(), code.Artifact))
	}
	return code, reinstalled, err
}

// A checkout is the folder of a [gitRevision] for the time of one build.
type checkout struct {
	folderSource
	*gitrepo.Checkout
	reused bool // reused says that the package's dependencies are a copy of an earlier install.
}

// inCheckout calls build with a new checkout. With reuse, that gets the dependencies which an earlier build installed.
func (s gitRevision) inCheckout(ctx context.Context, reuse bool, build func(checkout) error) error {
	files, err := s.commit.Checkout(ctx)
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
