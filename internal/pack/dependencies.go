package pack

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/manifest"
)

// dependencies returns what the dependency lock in the member's folder names, or nil if there is nothing to install.
func (j *job) dependencies(rt manifest.Runtime) (*install.Dependencies, error) {
	if rt.IsRemote() || rt.Kind != manifest.RuntimeMCP && rt.Kind != manifest.RuntimeJS {
		return nil, nil
	}
	return install.Locked(j.member.Dir)
}

// Uninstalled reports whether m is a server in a folder whose manifest matches pin, and whose dependencies
// [Packer.FromLock] would first have to install. It then returns the code that pin names, whose artifact is not stored.
func (p *Packer) Uninstalled(m composition.Member, pin composition.Pin) (composition.Code, bool) {
	if m.Kind != composition.FolderSource || p.Offline || p.Blobs.Has(pin.Artifact(thisPlatform)) {
		return composition.Code{}, false
	}
	// Each error below is left for FromLock to report.
	j := &job{Packer: p, member: m, id: pin.ID}
	declared, err := folderSource{j}.pinnedManifest(pin)
	if err != nil || declared.Runtime.Kind != manifest.RuntimeMCP {
		return composition.Code{}, false
	}
	artifact, err := pinnedArtifact(pin, declared)
	deps, _ := j.dependencies(declared.Runtime)
	return j.code(declared, artifact), err == nil && deps != nil && deps.Due()
}

// produceHere returns the member's program for this platform, and first installs its dependencies if they are due.
// pinned is the digest that the lock names for the program. It is empty if the program is not held to a pin.
func (j *job) produceHere(ctx context.Context, rt manifest.Runtime, pinned manifest.Digest) (*artifact, error) {
	deps, err := j.dependencies(rt)
	if err != nil {
		return nil, err
	}
	if deps == nil || !deps.Due() {
		return j.produce(ctx, rt, thisPlatform)
	}
	// A package may do without what its dependency lock names, such as a compiler for its author's editor. It then needs
	// no npm and no network, and keeps the pin that it was given without those files.
	if pinned != "" || deps.ForDevelopment() {
		a, err := j.produce(ctx, rt, thisPlatform)
		if err == nil && (pinned == "" || a.digest == pinned) {
			return a, nil
		} else if err == nil {
			a.close()
		}
	}
	if err := j.install(ctx, deps); err != nil {
		return nil, err
	}
	return j.produce(ctx, rt, thisPlatform)
}

func (j *job) install(ctx context.Context, deps *install.Dependencies) error {
	if j.Offline {
		return j.offline()
	}
	j.progress("installing the dependencies of " + cmp.Or(j.id, j.member.Source))
	done, err := deps.Install(ctx)
	// These notes are no warnings, since every fresh clone gets them, and they must not fail a strict verify there.
	for _, note := range done.Notes {
		j.progress(cmp.Or(j.id, j.member.Source) + ": " + note)
	}
	if done.Kept != "" {
		j.warn(fmt.Sprintf("%s was installed from another dependency lock, and is installed again", deps.Folder()),
			"The old files may hold edits of yours, so they are kept in "+done.Kept,
			"Delete that folder when you no longer need it.")
	}
	return err
}

// portable reports whether one artifact of the member serves every platform. Its dependencies have been installed.
func (j *job) portable(rt manifest.Runtime) bool {
	if rt.Kind != manifest.RuntimeMCP {
		return kinds[rt.Kind].portable
	}
	deps, _ := j.dependencies(rt) // produceHere has reported a lock that cannot be read.
	return deps == nil || !deps.PerPlatform()
}

// installFor installs a server's dependencies for another platform in the empty folder dir.
func (j *job) installFor(ctx context.Context, dir string, to target) error {
	deps, err := j.dependencies(to.Runtime)
	switch {
	case deps == nil:
		return err
	case j.Offline:
		return problem(fmt.Sprintf("its dependencies for %s/%s are needed to pin it, and nothing is downloaded while offline", to.goos, to.goarch),
			"Run the command with a network.")
	}
	j.progress(fmt.Sprintf("installing the dependencies of %s for %s/%s", j.id, to.goos, to.goarch))
	return deps.InstallFor(ctx, dir, install.Platform{OS: to.goos, Arch: to.goarch})
}

// leavesOut reports whether err says that the member does not exist for a platform, and warns of that. One such
// server must not keep a lock from being made for the platforms that it does run on.
func (j *job) leavesOut(err error) bool {
	unsupported, ok := errors.AsType[*install.UnsupportedError](err)
	if ok {
		j.warn(unsupported.Error(), fmt.Sprintf("It has no pin for %s, and will not run or verify there.", unsupported.Platform))
	}
	return ok
}

// warnAboutEditedDependencies warns when a pin is about to cover installed files that no other machine would have.
func (j *job) warnAboutEditedDependencies(ctx context.Context, rt manifest.Runtime) {
	deps, _ := j.dependencies(rt) // produceHere has reported a lock that cannot be read.
	if deps != nil && deps.Edited(ctx) {
		j.warn("files in "+deps.Folder()+" have changed since they were installed, and are pinned as they are now",
			"A fresh clone installs them without the changes, and may then differ from the lock.",
			"To undo the changes, delete that folder, and run: frockhost lock")
	}
}
