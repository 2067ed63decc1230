package pack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gitrepo"
	"github.com/frockhost/frockhost/internal/signature"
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
	revision, err := g.revision(ctx, remote, origin.Revision)
	if err != nil {
		return nil, gitProblem(err)
	}
	return gitRevision{job: g.job, revision: revision}, nil
}

// revision returns the kept copy of a commit if that is intact and signed as demanded, and otherwise fetches it.
func (g gitRepository) revision(ctx context.Context, remote *gitrepo.Remote, commit string) (*gitrepo.Revision, error) {
	demands, err := g.loadDemands(signature.ParseSSHKeys)
	if err != nil {
		return nil, err
	}
	defer g.awaitTurn(commit)()

	var refusal error
	kept, err := remote.Kept(commit)
	switch {
	case err == nil:
		refusal = demands.checkCommit(kept)
		if refusal == nil {
			return kept, g.checkFolder(kept)
		}
	case errors.Is(err, gitrepo.ErrDamaged) && g.Offline:
		return nil, problem(err.Error(), "With a network, run: frockhost fetch")
	case errors.Is(err, gitrepo.ErrDamaged):
		g.warn(err.Error()+"; it is fetched again", whoWrote)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}

	// Even a commit that is kept is worth fetching again, since its tag may have been signed since.
	fetched, err := g.download(ctx, remote, commit, demands)
	if _, unreachable := errors.AsType[*gitrepo.Error](err); refusal != nil && (unreachable || g.Offline) {
		return nil, notAskedAgain(refusal)
	}
	return fetched, err
}

// awaitTurn has the packages of one commit open it one after another, so that only the first downloads it.
func (g gitRepository) awaitTurn(commit string) (done func()) {
	stored, _ := g.opening.LoadOrStore(commit, new(sync.Mutex))
	turn := stored.(*sync.Mutex)
	turn.Lock()
	return turn.Unlock
}

func (g gitRepository) download(ctx context.Context, remote *gitrepo.Remote, commit string, demands demands) (*gitrepo.Revision, error) {
	if g.Offline {
		return nil, g.offline()
	}
	g.progress(fmt.Sprintf("fetching %s at %.12s", g.member.Repository, commit))
	remote.Progress = func(bytes int64) {
		g.progress(fmt.Sprintf("fetching %s: %s so far", g.member.Repository, sizeInWords(bytes)))
	}
	return remote.Fetch(ctx, commit, func(revision *gitrepo.Revision) error {
		if err := demands.checkCommit(revision); err != nil {
			return err
		}
		return g.checkFolder(revision)
	})
}

// checkFolder refuses a revision that does not hold the member's package, or holds it unsafely.
func (g gitRepository) checkFolder(revision *gitrepo.Revision) error {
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
