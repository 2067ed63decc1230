package pack

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
)

// A repository holds the revisions of one package, away from this machine. It is a registry's or git's.
type repository interface {
	// resolve returns the revision that the member's Ref names now.
	resolve(ctx context.Context) (revision string, err error)
	// tags lists the repository's tags.
	tags(ctx context.Context) ([]string, error)
	// open reaches the network only for what the state folder lacks. It fails unless the revision is signed as the
	// member's trust entries demand.
	open(ctx context.Context, origin composition.Origin) (revision, error)
	// vouchesFor reports whether pin's hashes are known to be those of its revision, and that is signed as demanded. It
	// builds nothing, and reads no program.
	vouchesFor(ctx context.Context, pin composition.Pin) (bool, error)
}

// A revision is one state of a package in a [repository]. Its methods do the work of those of a [source].
type revision interface {
	compare(ctx context.Context, pin composition.Pin) (composition.Code, error)
	pin(ctx context.Context, platforms []string) (composition.Pin, composition.Code, error)
}

// A fetchedSource is a package in a [repository].
//
// A tag is a name that the repository's owner can move, so it is followed only when a package is first pinned, when
// the composition names another tag, and by an update. All else goes by the revision in the lock.
type fetchedSource struct {
	*job
	repository
}

func (s fetchedSource) fromSource(context.Context) (composition.Code, error) {
	return composition.Code{}, problem("a package from a registry or a git repository runs only as the lock pins it",
		"Review the package, then run: frockhost lock")
}

// fromLock takes stored code that must be signed only if the repository vouches for it. Otherwise an edited lock, a
// revert or a fallback could bring back code that was never signed, or whose key has been withdrawn.
func (s fetchedSource) fromLock(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	if code, stored := s.stored(pin); stored {
		if len(s.member.Trust) == 0 {
			return code, nil
		}
		if vouched, err := s.vouchesFor(ctx, pin); vouched || err != nil {
			return code, err
		}
	}
	return s.fromRevision(ctx, pin)
}

// fromRevision gets the code of the revision that pin names, and fails unless it is what pin says.
func (s fetchedSource) fromRevision(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	revision, err := s.openPinned(ctx, *pin.Origin)
	if err != nil {
		return composition.Code{}, err
	}
	return revision.compare(ctx, pin)
}

// stored returns the code that pin names, if the blob store has all of it.
func (j *job) stored(pin composition.Pin) (composition.Code, bool) {
	if !j.Blobs.Has(pin.Manifest) {
		return composition.Code{}, false
	}
	m, err := folderSource{j}.pinnedManifest(pin)
	if err != nil {
		return composition.Code{}, false
	}
	artifact, err := pinnedArtifact(pin, m)
	return j.code(m, artifact), err == nil && (artifact == "" || j.Blobs.Has(artifact))
}

func (s fetchedSource) compare(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	if pin.Origin.Ref != s.member.Ref {
		return composition.Code{}, problem(
			fmt.Sprintf("the composition names %s, but the lock pins %s", s.member.At(s.member.Ref), s.member.At(pin.Origin.Ref)), relock)
	}
	return s.fromRevision(ctx, pin)
}

func (s fetchedSource) pin(ctx context.Context, platforms []string) (composition.Pin, composition.Code, error) {
	revision, err := s.choose(ctx)
	if err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	pin, code, err := revision.pin(ctx, platforms)
	// A key may sign many packages, and no signature says at which address each belongs.
	if err == nil && s.earlier != nil && s.earlier.Revision != pin.Origin.Revision && pin.ID != s.id {
		err = problem(fmt.Sprintf("%s is the package %s, which would get the grants and the data of %s", s.member.At(s.member.Ref), pin.ID, s.id),
			"If the publisher has renamed it, add it again after: frockhost remove "+s.id)
	}
	return pin, code, err
}

// choose opens the revision to pin. That is the earlier pin's, unless the composition names another ref by now.
func (s fetchedSource) choose(ctx context.Context) (revision, error) {
	if s.earlier != nil && s.earlier.Ref == s.member.Ref {
		revision, err := s.openPinned(ctx, *s.earlier)
		if err != nil {
			return nil, err
		}
		if moved := s.movedTag(ctx, *s.earlier); moved != "" {
			s.warn(moved+"; the lock keeps what it pinned", s.updateRemedy())
		}
		return revision, nil
	}
	if s.Offline {
		return nil, s.offline()
	}
	now, err := s.resolve(ctx)
	if err != nil {
		return nil, err
	}
	return s.open(ctx, composition.Origin{Ref: s.member.Ref, Revision: now})
}

// openPinned opens a revision that the lock names. If that fails and the tag has moved, the error says so, since a
// repository often drops what no tag leads to.
func (s fetchedSource) openPinned(ctx context.Context, origin composition.Origin) (revision, error) {
	revision, err := s.open(ctx, origin)
	if err == nil || cancelled(err) {
		return revision, err
	}
	if moved := s.movedTag(ctx, origin); moved != "" {
		p := problemOf(err)
		p.Diagnostics = append(p.Diagnostics, "Also, "+moved+".", s.updateRemedy())
		return nil, p
	}
	return nil, err
}

// movedTagWait bounds a question to the repository whose answer only improves a message.
const movedTagWait = 5 * time.Second

// movedTag says how a tag that names one version has moved away from origin. It returns "" if the tag has not moved,
// if the repository does not answer, and for a ref that is meant to move, such as a branch or "latest".
func (s fetchedSource) movedTag(ctx context.Context, origin composition.Origin) string {
	if s.Offline || origin.Ref != s.member.Ref || VersionOf(origin.Ref) == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, movedTagWait)
	defer cancel()
	now, err := s.resolve(ctx)
	if err != nil || now == origin.Revision {
		return ""
	}
	return fmt.Sprintf("the tag %s has moved from %s to %s", origin.Ref, origin.Revision, now)
}

func (s fetchedSource) updateRemedy() string {
	return "To see what it names now, run: frockhost update --dry-run " + text.ShellWord(cmp.Or(s.id, s.member.Source))
}

// checkVersion refuses a tag that names one version and leads to another. A signature of a revision does not cover its
// tags, so whoever controls the repository could otherwise pass off an old, signed release as a new one.
func (j *job) checkVersion(origin composition.Origin, version string) error {
	if tagFits(strings.TrimPrefix(origin.Ref, "refs/tags/"), version) {
		return nil
	}
	return problem(fmt.Sprintf("the tag %s has moved, or was pushed by mistake: it leads to version %s", origin.Ref, version),
		"Ask the publisher. To take this revision anyway, name it by its hash: "+j.member.At(origin.Revision))
}

// tagFits reports whether a tag names the given version, or none.
func tagFits(tag, version string) bool {
	tagged, declared := VersionOf(tag), VersionOf(version)
	return tagged == nil || declared != nil && declared.Equal(tagged)
}

// VersionOf returns the version that a tag such as "1.4.0" or "v1.4.0" names, or nil for any other ref.
func VersionOf(ref string) *semver.Version {
	version, _ := semver.StrictNewVersion(strings.TrimPrefix(ref, "v"))
	return version
}

// offline returns the error for anything that would have to be downloaded under [Packer].Offline.
func (j *job) offline() error {
	return problem("it is not on this machine, and nothing is downloaded while offline",
		"With a network, run: frockhost fetch")
}

// Upstream returns the tags of the repository of the fetched package m, and the digest or the commit that m's ref
// names now. That is "" if the ref is gone.
func (p *Packer) Upstream(ctx context.Context, m composition.Member) (tags []string, now string, err error) {
	j := &job{Packer: p, member: m}
	s, ok := j.source().(fetchedSource)
	switch {
	case !ok:
		return nil, "", nil
	case p.Offline:
		return nil, "", j.asProblem(j.offline())
	}
	tags, err = s.tags(ctx)
	if err != nil {
		return nil, "", j.asProblem(err)
	}
	now, _ = s.resolve(ctx) // Pinning the ref reports why it names nothing.
	return tags, now, nil
}
