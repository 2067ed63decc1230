package manage

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/frockhost/frockhost/host"
)

var (
	// versionTag splits a tag such as "guard/v1.2.0" into its prefix, with any "v", and its version.
	versionTag = regexp.MustCompile(`^((?:.*?[/@_-])??v?)(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)$`)
	revision   = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{64})$`)
)

// A release is a tag that names one version. Tags with one prefix are releases of one package.
type release struct {
	tag, prefix string
	version     *semver.Version
}

func releaseOf(tag string) (release, bool) {
	m := versionTag.FindStringSubmatch(tag)
	if m == nil {
		return release{}, false
	}
	version, err := semver.StrictNewVersion(m[2])
	return release{tag, m[1], version}, err == nil
}

// newest returns the newest release among tags that r may move to, which may be r itself, and the newest of all.
func (r release) newest(tags []string) (compatible, latest release) {
	compatible, latest = r, r
	for _, tag := range tags {
		other, ok := releaseOf(tag)
		if !ok || other.prefix != r.prefix || other.version.Prerelease() != "" && r.version.Prerelease() == "" {
			continue
		}
		if other.version.GreaterThan(latest.version) {
			latest = other
		}
		if other.version.GreaterThan(compatible.version) && !breaks(r.version.Major(), other.version.Major()) {
			compatible = other
		}
	}
	return compatible, latest
}

// moveRef updates a package from a registry or a git repository.
func (u *update) moveRef(ctx context.Context) error {
	ref := u.entry.Ref
	if u.version == "" && revision.MatchString(ref) {
		return u.leave("the composition names one revision; to choose another, write " + u.pin.ID + "@VERSION")
	}
	upstream, err := host.AskUpstream(ctx, u.File, u.source, u.Options)
	if err != nil {
		return err
	}
	current, isRelease := releaseOf(ref)
	// A ref that resolves and is no tag is a branch, although its name may hold a version.
	isRelease = isRelease && (slices.Contains(upstream.Tags, ref) || upstream.Revision == "")
	pinned := u.pin.Origin
	if isRelease && ref == pinned.Ref && upstream.Revision != "" && upstream.Revision != pinned.Revision {
		u.note(host.Warning{
			Package: u.pin.ID, Message: fmt.Sprintf("the tag %s has moved from %s to %s", ref, pinned.Revision, upstream.Revision),
			Diagnostics: []string{"A release should never change. Ask the publisher why this one has."},
		})
	}
	switch {
	case u.version != "":
		ref = chosenRef(u.version, current.prefix, upstream.Tags)
	case isRelease:
		compatible, latest := current.newest(upstream.Tags)
		ref = compatible.tag
		if latest != compatible {
			u.result.Held = latest.version.String()
		}
	}
	if ref == u.entry.Ref && ref == pinned.Ref && upstream.Revision == pinned.Revision {
		return nil
	}
	if ref != u.entry.Ref {
		if err := u.doc.SetRef(u.source, ref); err != nil {
			return err
		}
	}
	return u.amend(ctx, u.doc, "")
}

// chosenRef returns the ref that the user means by version. That is the tag of that version in the package's style, if
// there is one. Otherwise it is what the user wrote, which may be a branch or a revision.
func chosenRef(version, prefix string, tags []string) string {
	bare := strings.TrimPrefix(version, "v")
	for _, tag := range []string{prefix + bare, version, "v" + bare, bare} {
		if _, ok := releaseOf(tag); ok && slices.Contains(tags, tag) {
			return tag
		}
	}
	return version
}
