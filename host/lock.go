package host

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/mount"
)

// A LockReport is the outcome of [Lock] or [Revert].
type LockReport struct {
	Path string `json:"path"`
	// Changes say, a line each, what code and authority differ from the lock that was there.
	Changes  []string  `json:"changes"`
	Warnings []Warning `json:"warnings"`
}

// Lock builds the composition's sources, mounts them, and pins them in the lock beside file. It opens
// the database only to upgrade a state folder. opts may be nil.
//
// The errors are those of [Open]. After any error the lock is as it was.
func Lock(ctx context.Context, file string, opts *Options) (*LockReport, error) {
	return rewriteLock(file, nil, opts, func(trial *mount.Environment) ([]string, error) { return trial.Lock(ctx) })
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
	// DryRun reports the changes and saves neither file.
	DryRun bool
}

// Amend is like [Lock], but builds, mounts and pins only the packages that the amendment names. Every other package
// keeps its pin, and one that is no longer listed loses it. After any error both files are as they were.
func Amend(ctx context.Context, file string, a Amendment, opts *Options) (*LockReport, error) {
	return rewriteLock(file, a.Draft, opts, func(trial *mount.Environment) ([]string, error) { return trial.Amend(ctx, mount.Amendment(a)) })
}

// Revert writes an earlier generation's pins into the lock beside file, once they have mounted under
// the file as it is now. id may be any unique prefix of the generation's id, and opts may be nil.
//
// Only code comes back. A package that the file has dropped stays out, and a package that the generation did
// not have keeps its pin. After any error the lock is as it was.
func Revert(ctx context.Context, file, id string, opts *Options) (*LockReport, error) {
	return rewriteLock(file, nil, opts, func(trial *mount.Environment) ([]string, error) { return trial.Revert(ctx, id) })
}

func rewriteLock(file string, draft Draft, opts *Options, rewrite func(*mount.Environment) ([]string, error)) (*LockReport, error) {
	report := &LockReport{Warnings: []Warning{}}
	trial, err := mount.NewDraftTrial(file, draft, (*mount.Options)(opts), &report.Warnings)
	if err != nil {
		return nil, err
	}
	changes, err := rewrite(trial)
	if err != nil {
		return nil, err
	}
	report.Path, report.Changes = trial.CurrentFile().LockPath(), append([]string{}, changes...)
	return report, nil
}
