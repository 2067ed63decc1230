package pack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/review"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

const (
	relock = "If the change is meant, run: frockhost lock"

	maxLines     = 30
	maxLineBytes = 500
)

// editedLock reports a pin whose id, version, tools, hooks or permissions differ from the manifest that it
// names. Reviewers read those fields of the lock, so they must be true.
func editedLock(changes []string) error {
	return problem("the lock does not describe the manifest that it pins",
		append(changes, "The lock was edited by hand or merged wrongly. Review the package, then run: frockhost lock")...)
}

// manifestChanges returns every way in which the manifest m differs from the one that the lock pins.
func (j *job) manifestChanges(pin composition.Pin, m *manifest.Manifest) []string {
	locked, err := j.Blobs.Read(pin.Manifest)
	if err != nil && j.ReadCopy != nil {
		locked, err = j.ReadCopy(pin)
	}
	if err == nil {
		return review.Manifests(locked, m.Canonical())
	}
	if changes := summaryChanges(pin, m); len(changes) > 0 {
		return append(changes, "The locked manifest is not on this machine, so descriptions and schemas may have changed too.")
	}
	return []string{"id, version, tool names, hooks and permissions are as locked: the change is in a description, a schema or another field"}
}

// manifestDrift returns the error for a manifest m that has the given changes from the one that the lock pins.
func manifestDrift(pin composition.Pin, m *manifest.Manifest, changes []string, more ...string) error {
	return problem(manifest.FileName+" differs from the lock", slices.Concat(
		changes,
		[]string{change("manifest", string(pin.Manifest), string(m.Hash()))},
		more,
		[]string{relock})...)
}

// describeArtifact builds the sources and says how the result differs from the artifact want. It returns nothing
// if they are equal.
func (j *job) describeArtifact(ctx context.Context, rt manifest.Runtime, want manifest.Digest) ([]string, error) {
	a, err := j.produceHere(ctx, rt, want)
	if cancelled(err) {
		return nil, err
	}
	if err != nil {
		if p, ok := errors.AsType[*composition.Problem](err); ok {
			return append([]string{"artifact: " + p.Message}, p.Diagnostics...), nil
		}
		return []string{"artifact: " + err.Error()}, nil
	}
	defer a.close()
	if a.digest == want {
		return nil, nil
	}
	var files []string
	if rt.Kind == manifest.RuntimeMCP {
		files = j.changedFiles(want, a)
	}
	return append(files, change("artifact", string(want), string(a.digest))), nil
}

// release matches the Go versions that GOTOOLCHAIN can name. Only such a version is copied from a lock, which
// may be a stranger's, into a command that the user is told to run.
var release = regexp.MustCompile(`^go[0-9]+\.[0-9]+(\.|rc)[0-9]+$`)

// artifactDrift reports that a is not the artifact that pin names, with the
// likeliest cause.
func (j *job) artifactDrift(ctx context.Context, pin composition.Pin, rt manifest.Runtime, a *artifact) error {
	const message = "the artifact differs from the lock"
	what := "artifact for " + thisPlatform
	if pin.Artifacts[thisPlatform] == "" {
		what = "artifact"
	}
	digests := change(what, string(pin.Artifact(thisPlatform)), string(a.digest))
	if rt.Kind == manifest.RuntimeMCP {
		remedies := []string{digests, relock}
		if deps, _ := j.dependencies(rt); deps != nil {
			remedies = append(remedies, "To undo a change to the installed files, delete "+deps.Folder()+" in the server's folder, and run this again.")
		} else if missing := tree.Missing(rt.Command, j.member.Dir); missing != "" {
			return problem("the server is not installed: "+missing+" is missing", tree.InstallRemedy(j.member.Source))
		}
		return problem(message, append(j.changedFiles(pin.Artifact(thisPlatform), a), remedies...)...)
	}
	locked, built := pin.Build, a.build
	if locked == nil || built == nil {
		return problem(message, digests, relock)
	}
	const unknown = "That alone changes the program, so whether the sources changed too is unknown."
	const otherHost = "Use the version of frockhost that made the lock, or to move to this one, run: frockhost lock"
	switch {
	case locked.Recipe != built.Recipe:
		return problem(fmt.Sprintf("%s, which was made with build recipe %d; this frockhost has recipe %d", message, locked.Recipe, built.Recipe),
			digests, unknown, otherHost)
	case locked.Bundler != built.Bundler:
		return problem(fmt.Sprintf("%s, which was made with %s; this frockhost has %s", message, locked.Bundler, built.Bundler),
			digests, unknown, otherHost)
	case locked.Go != built.Go:
		how := "Use the lock's toolchain"
		if release.MatchString(locked.Go) {
			how += " by setting GOTOOLCHAIN=" + locked.Go
		}
		return problem(fmt.Sprintf("%s, which was made with %s; this toolchain is %s", message, locked.Go, built.Go),
			digests, unknown, how+", or to move to this one, run: frockhost lock")
	}
	cause := "The toolchain is the lock's, so the sources or their dependencies changed."
	if rt.Kind == manifest.RuntimeGo {
		if path, ok := j.embeddedCRLF(ctx, rt.Entry); ok {
			return problem(message, digests, cause,
				"The embedded file "+path+" has CRLF line endings. If git converted it, mark it -text in .gitattributes.", relock)
		}
	}
	return problem(message, digests, cause, relock)
}

// summaryChanges compares the fields that pin repeats from a manifest, such as the tools and permissions, with
// the manifest m.
func summaryChanges(pin composition.Pin, m *manifest.Manifest) []string {
	now := composition.NewPin(pin.Source, m)
	var changes []string
	for _, field := range []struct{ name, locked, now string }{
		{"id", pin.ID, now.ID},
		{"version", pin.Version, now.Version},
		{"runtime", string(pin.Runtime), string(now.Runtime)},
		{"url", cmp.Or(pin.URL, "none"), cmp.Or(now.URL, "none")},
		{"tools", set(pin.Tools), set(now.Tools)},
		{"hooks", set(pin.Hooks), set(now.Hooks)},
		{"onHookFailure", string(cmp.Or(pin.OnHookFailure, "unset")), string(cmp.Or(now.OnHookFailure, "unset"))},
		{"permissions", set(pin.Permissions), set(now.Permissions)},
	} {
		if field.locked != field.now {
			changes = append(changes, change(field.name, field.locked, field.now))
		}
	}
	return changes
}

func change(what, locked, now string) string {
	return fmt.Sprintf("%s: locked %s, now %s", what, locked, now)
}

// set formats names in sorted order, so that two lists give the same text exactly when they hold the same names.
func set[S ~string](names []S) string {
	return fmt.Sprintf("%q", slices.Sorted(slices.Values(names)))
}

func list(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// abridge limits the number and length of diagnostic lines, which a package could otherwise make endless.
func abridge(lines []string) []string {
	if more := len(lines) - maxLines; more > 0 {
		lines = append(lines[:maxLines], fmt.Sprintf("and %d more", more))
	}
	for i, line := range lines {
		lines[i] = shorten(line, maxLineBytes)
	}
	return lines
}

func shorten(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return s
	}
	return text.Cut(s, maxBytes) + "…"
}
