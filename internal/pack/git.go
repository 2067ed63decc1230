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

func (g gitRepository) open(ctx context.Context, origin composition.Origin) (revision, error) {
	check, err := g.checkOf(origin)
	if err != nil {
		return nil, err
	}
	commit, err := g.commit(ctx, check, origin.Revision)
	if err != nil {
		return nil, gitProblem(err)
	}
	origin.SignedTag = check.signedTag(commit.Head)
	return gitRevision{job: g.job, origin: origin, commit: commit}, nil
}

// vouchesFor leaves it to open to say what is wrong with a kept commit, since that can also mend it.
func (g gitRepository) vouchesFor(_ context.Context, pin composition.Pin) (bool, error) {
	check, err := g.checkOf(*pin.Origin)
	if err != nil {
		return false, err
	}
	head, err := check.remote.KeptHead(pin.Origin.Revision)
	return err == nil && check.signatures(head) == nil && head.HasBuilt(g.result(pin.Manifest, pin.Artifact(thisPlatform))), nil
}

// result names what a build of the member's folder has given.
func (j *job) result(m, artifact manifest.Digest) string {
	return fmt.Sprintf("%s %s %s", m, artifact, j.member.Folder)
}

// commit returns the kept copy of a commit if that is intact and signed as demanded, and otherwise fetches it.
func (g gitRepository) commit(ctx context.Context, check commitCheck, id string) (*gitrepo.Revision, error) {
	defer g.awaitTurn(id)()

	var refusal error
	kept, err := check.remote.Kept(id)
	switch {
	case err == nil:
		refusal = check.signatures(kept.Head)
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
	fetched, err := g.download(ctx, check, id)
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

func (g gitRepository) download(ctx context.Context, check commitCheck, commit string) (*gitrepo.Revision, error) {
	if g.Offline {
		return nil, g.offline()
	}
	g.progress(fmt.Sprintf("fetching %s at %.12s", g.member.Repository, commit))
	check.remote.Progress = func(bytes int64) {
		g.progress(fmt.Sprintf("fetching %s: %s so far", g.member.Repository, sizeInWords(bytes)))
	}
	return check.remote.Fetch(ctx, commit, func(revision *gitrepo.Revision) error {
		if err := check.signatures(revision.Head); err != nil {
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
