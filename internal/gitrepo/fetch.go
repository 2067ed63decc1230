package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// limits bound what a repository can make this machine do.
type limits struct {
	bytes int64         // bytes bounds the download, the kept objects and the checkout, each by itself.
	files int           // files bounds the files and folders of a checkout.
	stall time.Duration // stall is how long git may show no sign of progress.
	pause time.Duration // pause is the wait before the second attempt. Later waits are longer.
}

var defaultLimits = limits{bytes: 1 << 30, files: 200_000, stall: 2 * time.Minute, pause: 500 * time.Millisecond}

const maxAttempts = 3

func (l limits) tooLarge(details ...string) *Error {
	return failure(fmt.Sprintf("the repository is larger than the limit of %d MiB", l.bytes>>20), append(details, smallerRemedy)...)
}

const smallerRemedy = "Keep the package in a smaller repository, or put it in a registry with: frockhost publish"

// Fetch downloads a commit, with the annotated tag of it that the ref names, if there is one. If accept returns nil,
// Fetch keeps the revision for [Remote.Kept], in place of any earlier copy.
func (r *Remote) Fetch(ctx context.Context, commit string, accept func(*Revision) error) (revision *Revision, err error) {
	if err := r.checkCommit(commit); err != nil {
		return nil, err
	}
	if err := r.list(ctx); err != nil {
		return nil, err
	}
	err = r.attempt(ctx, commit, func(g *git) error {
		path := filepath.Join(g.dir, "revision")
		if err := r.download(ctx, g, commit, path); err != nil {
			return err
		}
		revision, err = load(path, commit, r.parse)
		if err != nil {
			return err
		}
		if err := accept(revision); err != nil {
			return err
		}
		return os.Rename(path, revision.path)
	})
	if err != nil {
		return nil, err
	}
	return revision, nil
}

// checkCommit refuses a commit that the ref can never have named.
func (r *Remote) checkCommit(commit string) error {
	if !fullID.MatchString(commit) || fullID.MatchString(r.ref) && r.ref != commit {
		return failure(fmt.Sprintf("the source names %s, but the lock pins the commit %.64s", r.ref, commit),
			"The lock was edited by hand or merged wrongly. Remove the package's entry from it, then run: frockhost lock")
	}
	return nil
}

// attempt calls work with a new, empty repository, and again with another if the connection was lost. The repository
// uses the same hash function as the object id like.
func (r *Remote) attempt(ctx context.Context, like string, work func(*git) error) error {
	for n := 1; ; n++ {
		g, err := r.newGit(like)
		if err != nil {
			return err
		}
		err = work(g)
		g.remove()
		if causeOf(err) != cutOff || n == maxAttempts {
			return err
		}
		select {
		case <-time.After(time.Duration(n) * r.limits.pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// download writes the objects of a commit, without its history, to a new file at path.
func (r *Remote) download(ctx context.Context, g *git, commit, path string) error {
	var tag string
	if name := tagPrefix + r.tagName(); r.refs[name+peeled] == commit {
		tag = r.refs[name]
	}
	if err := r.fetchObjects(ctx, g, commit, tag); err != nil {
		return err
	}
	kind, err := g.output(ctx, commit+"\n", "cat-file", "--batch-check=%(objecttype)")
	if err != nil {
		return err
	}
	if strings.TrimSpace(kind) != commitObject {
		return failure("the repository has no commit "+commit,
			"If its history was rewritten, ask its owner, or move to another revision with: frockhost update")
	}
	ids, err := g.output(ctx, "", "rev-list", "--objects", "--no-object-names", "--no-walk", commit)
	if err != nil {
		return err
	}
	if tag != "" {
		ids = tag + "\n" + ids
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(firstLine)
	if err == nil {
		err = g.run(ctx, ids, &boundedWriter{to: file, left: r.limits.bytes}, "cat-file", "--batch", "--buffer")
	}
	return errors.Join(err, file.Close())
}

// fetchObjects gets a commit into the repository g, through its tag if that is not empty. It asks for objects by id, so
// that a ref which moves meanwhile changes nothing, and it writes no ref. Some servers give out only the tips of their
// refs, or only whole histories, and from those it takes all there is.
func (r *Remote) fetchObjects(ctx context.Context, g *git, commit, tag string) error {
	fetch := []string{"fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--stdin"}
	_, err := g.output(ctx, cmp.Or(tag, commit)+"\n", append(fetch, "--depth=1", "--", r.url)...)
	if causeOf(err) != notOffered {
		return err
	}
	tips := map[string]bool{}
	for name, id := range r.refs {
		if !strings.HasSuffix(name, peeled) {
			tips[id] = true
		}
	}
	if len(tips) == 0 {
		return nil
	}
	_, err = g.output(ctx, strings.Join(slices.Sorted(maps.Keys(tips)), "\n")+"\n", append(fetch, "--", r.url)...)
	return err
}
