// Package gitrepo fetches single commits of other people's git repositories, keeps them, and unpacks them.
//
// The git program does only the talking, so that the user's credential helper, ssh and proxy work as they always do.
// It fetches into a new, bare repository, and never checks anything out. Hooks, filters, attributes, submodules and
// LFS therefore have nothing to act on. The commit's objects are copied into one file, and the repository is removed.
//
// Invariants:
//   - A kept file is believed only as far as it hashes to the commit that the caller asks for. That is checked
//     whenever it is read, without git and without a network.
//   - A file is kept only if it is whole, within the limits, and accepted by the caller. It appears by one rename.
//   - No path or link of a checkout leads out of it. A checkout serves one caller, who may write to it.
package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/suggest"
)

const (
	tagPrefix    = "refs/tags/"
	branchPrefix = "refs/heads/"
	// peeled ends the name under which a server lists the commit of an annotated tag.
	peeled = "^{}"
)

var (
	fullID  = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	shortID = regexp.MustCompile(`^[0-9a-fA-F]{4,63}$`)
)

// A Remote is one ref of a repository. It asks for the repository's refs at most once, and is not safe for concurrent
// use. Any number of Remotes, in any processes, may share a state folder.
type Remote struct {
	// Progress, if set, is told now and then how much of a large download has arrived.
	Progress func(bytes int64)

	url, ref string
	dir      string // dir is the folder in which revisions are kept.
	limits   limits
	refs     map[string]string // refs maps full names to object ids. It is nil until the server has been asked.
}

// New returns the remote for a tag, a branch or a commit of the repository at url. The empty ref is the default branch.
func New(stateDir, url, ref string) *Remote {
	if id := strings.ToLower(ref); fullID.MatchString(id) {
		ref = id
	}
	return &Remote{url: url, ref: ref, dir: folderIn(stateDir), limits: defaultLimits}
}

// An Error is a failure with details, such as git's own words, and then a remedy.
type Error struct {
	Message string
	Details []string
	cause   cause
}

func (e *Error) Error() string {
	return strings.Join(append([]string{e.Message}, e.Details...), "\n  ")
}

func failure(message string, details ...string) *Error {
	return &Error{Message: message, Details: details}
}

// Resolve returns the commit that the ref names now.
func (r *Remote) Resolve(ctx context.Context) (commit string, _ error) {
	if fullID.MatchString(r.ref) {
		return r.ref, nil
	}
	if err := r.list(ctx); err != nil {
		return "", err
	}
	exact, tag, branch := r.commitOf(r.exactName()), r.commitOf(tagPrefix+r.ref), r.commitOf(branchPrefix+r.ref)
	switch {
	case exact != "":
		return exact, nil
	case r.exactName() != "":
	case tag != "" && branch != "" && tag != branch:
		return "", failure(r.ref+" is both a tag and a branch, with different commits",
			fmt.Sprintf("Write ?ref=%s or ?ref=%s.", tagPrefix+r.ref, branchPrefix+r.ref))
	case tag != "":
		return tag, nil
	case branch != "":
		return branch, nil
	}
	return "", r.unknownRef()
}

// exactName returns the ref as the server would list it, or "" if the ref is short for a tag or a branch.
func (r *Remote) exactName() string {
	switch {
	case r.ref == "" || r.ref == "HEAD":
		return "HEAD"
	case strings.HasPrefix(r.ref, "refs/"):
		return r.ref
	}
	return ""
}

// tagName returns the name of the tag that the ref may be, or "" if it cannot be one.
func (r *Remote) tagName() string {
	name, full := strings.CutPrefix(r.ref, tagPrefix)
	if !full && (r.exactName() != "" || fullID.MatchString(r.ref)) {
		return ""
	}
	return name
}

func (r *Remote) commitOf(name string) string {
	return cmp.Or(r.refs[name+peeled], r.refs[name])
}

func (r *Remote) unknownRef() error {
	switch {
	case r.exactName() == "HEAD":
		return failure("the repository has no default branch", "If it is not empty, name a tag or a branch with ?ref=NAME.")
	case shortID.MatchString(r.ref):
		return failure(fmt.Sprintf("the repository has no tag or branch %s, and a short commit id cannot be fetched", r.ref),
			"Write the commit's whole id, which git rev-parse prints.")
	}
	hint := suggest.Hint(r.ref, slices.Concat(r.namesUnder(tagPrefix), r.namesUnder(branchPrefix)))
	return failure(fmt.Sprintf("the repository has no tag or branch %s%s", r.ref, hint), "To list them, run: "+r.listCommand())
}

// Tags returns the names of the repository's tags, sorted.
func (r *Remote) Tags(ctx context.Context) ([]string, error) {
	err := r.list(ctx)
	return r.namesUnder(tagPrefix), err
}

func (r *Remote) namesUnder(prefix string) (names []string) {
	for _, full := range slices.Sorted(maps.Keys(r.refs)) {
		if name, ok := strings.CutPrefix(full, prefix); ok && !strings.HasSuffix(name, peeled) {
			names = append(names, name)
		}
	}
	return names
}

// list asks the server for its refs, unless it has answered already.
func (r *Remote) list(ctx context.Context) error {
	if r.refs != nil {
		return nil
	}
	args := []string{"ls-remote", "--", r.url, "HEAD", branchPrefix + "*", tagPrefix + "*"}
	if name := r.exactName(); name != "" {
		args = append(args, name, name+peeled)
	}
	return r.attempt(ctx, "", func(g *git) error {
		listing, err := g.output(ctx, "", args...)
		if err == nil {
			r.refs = parseRefs(listing)
		}
		return err
	})
}

// parseRefs reads what git ls-remote prints.
func parseRefs(listing string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), "\t"); fullID.MatchString(id) && name != "" {
			refs[name] = id
		}
	}
	return refs
}
