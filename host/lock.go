package host

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A LockReport is the outcome of [Lock] or [Revert].
type LockReport struct {
	Path string `json:"path"`
	// Changes say, a line each, what code and authority differ from the lock that was there.
	Changes  []string  `json:"changes"`
	Warnings []Warning `json:"warnings"`
	// Lock is the lock as it was written, or as it would be after a dry run.
	Lock *composition.Lock `json:"-"`
}

// Lock builds the composition's sources, mounts them, and pins them in the lock beside file. It opens
// the database only to upgrade a state folder. opts may be nil.
//
// The errors are those of [Open]. After any error the lock is as it was.
func Lock(ctx context.Context, file string, opts *Options) (*LockReport, error) {
	return rewriteLock(file, nil, opts, func(trial *mount.Environment) (*mount.Rewrite, error) { return trial.Lock(ctx) })
}

// A Draft is a composition that has been edited and not saved yet. Its method Text returns the file's content as it
// will be, and Save writes that.
type Draft = mount.Draft

// An Amendment is a change to some of a composition's packages.
type Amendment struct {
	// Draft, if set, stands in for the composition file, which need not exist. It is saved with the lock.
	Draft Draft
	// Pin holds the sources, as the lock spells them, of the packages to pin afresh. Their tags are followed to what
	// they name now.
	Pin []string
	// Staged names, by source, a folder from which to pin a package in place of its own. The Draft is to move the files
	// when it is saved.
	Staged map[string]string
	// Checkpoint, if set, makes the amendment an update. The packages must keep their ids, and the pins and folders that
	// they had are kept under this id for [Revert]. Several amendments may share one.
	Checkpoint manifest.Digest
	// DryRun reports the changes, starts no package and saves neither file.
	DryRun bool
}

// Amend is like [Lock], but builds, mounts and pins only the packages that the amendment names. Every other package
// keeps its pin, and one that is no longer listed loses it. After any error both files are as they were.
func Amend(ctx context.Context, file string, a Amendment, opts *Options) (*LockReport, error) {
	return rewriteLock(file, a.Draft, opts, func(trial *mount.Environment) (*mount.Rewrite, error) { return trial.Amend(ctx, mount.Amendment(a)) })
}

// Revert writes an earlier generation's pins into the lock beside file, once they have mounted under
// the file as it is now. id may be any unique prefix of the generation's id, and opts may be nil.
//
// id may also be the Checkpoint of an [Amendment], and the folders that it replaced are then restored too.
//
// Only code comes back, with the tags that named it. A package that the file has dropped stays out, and a package
// that the generation did not have keeps its pin. After any error the lock is as it was.
func Revert(ctx context.Context, file, id string, opts *Options) (*LockReport, error) {
	return rewriteLock(file, nil, opts, func(trial *mount.Environment) (*mount.Rewrite, error) { return trial.Revert(ctx, id) })
}

func rewriteLock(file string, draft Draft, opts *Options, rewrite func(*mount.Environment) (*mount.Rewrite, error)) (*LockReport, error) {
	report := &LockReport{Warnings: []Warning{}}
	trial, err := mount.NewDraftTrial(file, draft, (*mount.Options)(opts), &report.Warnings)
	if err != nil {
		return nil, err
	}
	done, err := rewrite(trial)
	if err != nil {
		return nil, err
	}
	report.Path, report.Changes, report.Lock = trial.CurrentFile().LockPath(), append([]string{}, done.Changes...), done.Lock
	return report, nil
}

// An Upstream holds the Tags of a package's registry or git repository, and the Revision that its ref names there now.
type Upstream = mount.Upstream

// AskUpstream asks for what there is to update a package to. source is as the lock spells it, and opts may be nil.
func AskUpstream(ctx context.Context, file, source string, opts *Options) (Upstream, error) {
	trial, err := mount.NewTrial(file, (*mount.Options)(opts), new([]Warning))
	if err != nil {
		return Upstream{}, err
	}
	return trial.Upstream(ctx, source)
}

// A FetchReport is the outcome of [Fetch].
type FetchReport struct {
	Packages []FetchedPackage `json:"packages"`
	Warnings []Warning        `json:"warnings"`
}

// A FetchedPackage gives the ID, Version and Source of a package whose pinned code is on this machine.
type FetchedPackage = mount.FetchedPackage

// Fetch downloads, installs or builds whatever the lock beside file pins and the state folder lacks, and runs none
// of it. Afterwards [Open] and [Verify] need to fetch nothing. opts may be nil.
//
// The errors are those of [Open]. A package that fails does not keep the others from being stored.
func Fetch(ctx context.Context, file string, opts *Options) (*FetchReport, error) {
	report := &FetchReport{Warnings: []Warning{}}
	trial, err := mount.NewTrial(file, (*mount.Options)(opts), &report.Warnings)
	if err != nil {
		return nil, err
	}
	report.Packages, err = trial.Fetch(ctx)
	if err != nil {
		return nil, err
	}
	return report, nil
}

// A StoredPackage holds a pinned package's Manifest and, for a wrapped server, the Dir that it runs from.
type StoredPackage = mount.StoredPackage

// Stored returns the code of one of file's pins, and fails if the state folder does not hold it intact. It fetches
// and builds nothing. opts may be nil.
func Stored(file string, pin composition.Pin, opts *Options) (*StoredPackage, error) {
	return mount.Stored(opts.withDefaults(file).StateDir, pin)
}

// A Publication says what [Publish] pushes, and where.
type Publication struct {
	// Dir is the package's folder.
	Dir string
	// To is "oci://HOST/NAME", with ":TAG" if the tag is not to be the package's version.
	To string
	// Platforms holds names such as "linux/amd64". The default for a Go package is those that frockhost is released
	// for, and for a prebuilt one, those of them that it has a program for.
	Platforms []string
	// Overwrite lets the tag of a version move to other content.
	Overwrite bool
	// AllowFiles names files that are published although they seem to hold a credential.
	AllowFiles []string
}

// Check reports a mistake in p's address or platforms.
func (p Publication) Check() error {
	_, err := mount.Publication(p).Target()
	return err
}

// A PublishReport gives the ID, Version, Source, Repository, Digest and Platforms of what was pushed.
type PublishReport = mount.PublishReport

// Publish builds a package, starts it and compares it with its manifest, and pushes it through [Options].Registry.
// Equal sources give an equal digest. It keeps no state.
//
// The composition file need not exist. If it lists the package, a server is started with the arguments and grants
// that it has there. A package that holds one of its secrets, or what looks like a credential, is not pushed.
func Publish(ctx context.Context, file string, p Publication, opts *Options) (*PublishReport, error) {
	f, err := WrappedServer{}.composition(file)
	if err != nil {
		return nil, err
	}
	return mount.Publish(ctx, f, mount.Publication(p), opts.withDefaults(file))
}
