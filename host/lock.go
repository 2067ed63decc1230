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
	return rewriteLock(file, opts, func(trial *mount.Environment) ([]string, error) { return trial.Lock(ctx) })
}

// Revert writes an earlier generation's pins into the lock beside file, once they have mounted under
// the file as it is now. id may be any unique prefix of the generation's id, and opts may be nil.
//
// Only code comes back. A package that the file has dropped stays out, and a package that the generation did
// not have keeps its pin. After any error the lock is as it was.
func Revert(ctx context.Context, file, id string, opts *Options) (*LockReport, error) {
	return rewriteLock(file, opts, func(trial *mount.Environment) ([]string, error) { return trial.Revert(ctx, id) })
}

func rewriteLock(file string, opts *Options, rewrite func(*mount.Environment) ([]string, error)) (*LockReport, error) {
	report := &LockReport{Warnings: []Warning{}}
	trial, err := mount.NewTrial(file, (*mount.Options)(opts), &report.Warnings)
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
