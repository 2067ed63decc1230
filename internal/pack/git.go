package pack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gitrepo"
	"github.com/frockhost/frockhost/manifest"
)

// A gitRepository is the [repository] of a package in git.
type gitRepository struct {
	*job
	named *gitrepo.Remote // named is the remote of the ref that the composition names.
}

func (j *job) gitRepository() gitRepository {
	return gitRepository{job: j, named: gitrepo.New(j.StateDir, j.member.Repository, j.member.Ref)}
}

func (g gitRepository) resolve(ctx context.Context) (string, error) {
	commit, err := g.named.Resolve(ctx)
	return commit, gitProblem(err)
}

func (g gitRepository) tags(ctx context.Context) ([]string, error) {
	tags, err := g.named.Tags(ctx)
	return tags, gitProblem(err)
}

func (g gitRepository) open(ctx context.Context, origin composition.Origin) (source, error) {
	remote := g.named
	if origin.Ref != g.member.Ref {
		remote = gitrepo.New(g.StateDir, g.member.Repository, origin.Ref)
	}
	revision, err := g.revision(ctx, remote, origin)
	if err != nil {
		return nil, gitProblem(err)
	}
	return gitRevision{job: g.job, revision: revision}, nil
}

// revision returns the kept copy of a commit if that is intact and acceptable, and otherwise fetches it.
func (g gitRepository) revision(ctx context.Context, remote *gitrepo.Remote, origin composition.Origin) (*gitrepo.Revision, error) {
	revision, unusable := remote.Kept(origin.Revision)
	damaged := errors.Is(unusable, gitrepo.ErrDamaged)
	switch {
	case unusable == nil:
		return revision, g.accept(revision)
	case !damaged && !errors.Is(unusable, fs.ErrNotExist):
		return nil, unusable
	case g.Offline && damaged:
		return nil, problem(unusable.Error(), "To fetch it again, run with a network: frockhost verify")
	case g.Offline:
		return nil, g.offline()
	case damaged:
		g.warn(unusable.Error()+"; it is fetched again", "Something other than frockhost wrote to the state folder, or the disk is failing.")
	}
	g.progress(fmt.Sprintf("fetching %s at %.12s", g.member.Repository, origin.Revision))
	return remote.Fetch(ctx, origin.Revision, g.accept)
}

// accept refuses a revision that does not hold the member's package, or holds it unsafely.
func (g gitRepository) accept(revision *gitrepo.Revision) error {
	folders := revision.Folders(manifest.FileName)
	if slices.Contains(folders, g.member.Folder) {
		return revision.CheckLinks(g.member.Folder)
	}
	var sources []string
	for _, folder := range folders {
		other := g.member.Reference
		other.Folder = folder
		sources = append(sources, "it has the package "+other.At(other.Ref))
	}
	return problem(fmt.Sprintf("there is no %s in the repository's %s", manifest.FileName, cmp.Or(g.member.Folder, "top folder")),
		append(abridge(sources), "Name the package's folder after // in the source. Submodules are not fetched.")...)
}

func gitProblem(err error) error {
	if e, ok := errors.AsType[*gitrepo.Error](err); ok {
		return problem(e.Message, abridge(e.Details)...)
	}
	return err
}
