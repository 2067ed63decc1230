package host

import (
	"cmp"
	"context"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/oauth"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/manifest"
)

type (
	// GCOptions say what [State.GC] removes besides what can be built again: data OlderThan a duration,
	// Unfinished sessions, or the data of Dropped packages. With DryRun nothing is removed.
	GCOptions = state.GCOptions
	// A GCReport says what was removed, and what was kept that a person may want to look at.
	GCReport = state.GCReport
	// A DroppedPackage has data in the state folder, although no composition of the project lists it.
	DroppedPackage = state.DroppedPackage

	// A Damage is one thing that is wrong with the files of a state folder's database or of its index of owners.
	Damage = store.Damage
	// A RepairReport says what [RepairState] found, and what may have been lost with it.
	RepairReport = state.RepairReport
	// A ClosedSession may have lost events. Its log can still be read, but it cannot be resumed or continued.
	ClosedSession = state.ClosedSession
	// A DoubtfulSchedule may have fired, or been cancelled, in a write that the database has lost.
	DoubtfulSchedule = state.DoubtfulSchedule
	// A KeyRange is the database's keys from From up to, and not including, To. An empty To is past every key.
	KeyRange = store.KeyRange
)

var (
	// ErrDamaged is wrapped by the error of anything that damage to the state folder's database
	// prevents. [RepairState] makes the database usable again.
	ErrDamaged = store.ErrDamaged
	// ErrLostEvents is wrapped by the error of opening a session that [RepairState] has closed.
	ErrLostEvents = journal.ErrLostEvents
)

// GC removes what nothing needs. It spares the blobs of the composition's lock, of generations that are live in any
// process, of the last good generation and of unfinished sessions, and any blob stored in the last hour. It may run
// beside hosts, and opts may be nil.
//
// GC removes nothing if it cannot read the composition, or a lock that exists.
func (s *State) GC(ctx context.Context, opts *GCOptions) (*GCReport, error) {
	return s.folder.GC(ctx, s.file, *cmp.Or(opts, &GCOptions{}))
}

// RemovePlaceholders removes the dangling links that release 0.1.0 left in a composition's folder and in its
// granted folders if it was killed. It returns their paths, sorted. With dryRun it removes nothing.
func RemovePlaceholders(file *composition.File, dryRun bool) (removed []string, err error) {
	return state.RemovePlaceholders(file, dryRun)
}

type (
	// Advice says what a package has been refused, in its Findings, and which Edits of the composition would grant that.
	Advice = advice.Advice
	// A LoginStatus says whether a remote server is "logged in", has "needed" a login, or has "not asked" for one.
	LoginStatus = oauth.Status
)

// The statuses of a login.
const (
	LoginNotAsked = oauth.NotAsked
	LoginNeeded   = oauth.Needed
	LoggedIn      = oauth.LoggedIn
)

// Refused returns what the package that file lists as source has been refused lately, and is not granted by now, and
// any folder in its args that it is not granted.
//
// Of its manifest m, only the id, the runtime and the permissions are used. Refused runs nothing and changes nothing, and
// opts may be nil.
func Refused(file *composition.File, source string, m *manifest.Manifest, opts *Options) (Advice, error) {
	o := opts.withDefaults(file.Path())
	a := &advice.Adviser{
		File: file, StateDir: o.StateDir, Private: o.SecretFiles, Record: advice.NewRecord(o.StateDir, o.Logger),
		Mask: new(secret.Vault).Mask, // Refusals were masked before they were kept.
	}
	return a.For(composition.Package{Member: composition.Member{Source: source}, Manifest: m}).Recall()
}

// CellPython returns the program that would run the Python cells of the composition in file, or an error that says why
// there is none. It may run a version manager's shim to find out, and opts may be nil.
func CellPython(ctx context.Context, file *composition.File, opts *Options) (string, error) {
	return program.FindPython3(ctx, program.Spec{File: file, StateDir: opts.withDefaults(file.Path()).StateDir})
}

// LoginOf returns what the state folder of the composition in file knows of the login to the remote server with the
// manifest m. It does not ask the server, and opts may be nil.
func LoginOf(file string, m *manifest.Manifest, opts *Options) (LoginStatus, error) {
	return (&oauth.Account{StateDir: opts.withDefaults(file).StateDir, ID: m.ID, URL: m.Runtime.URL, Vault: new(secret.Vault)}).Status()
}

// Probe tries the database with a write, at most once a second, and waits a few seconds at most. It learns of a
// damaged table only once some process has read the damaged part, as [State.Check] does.
func (s *State) Probe() StoreProblem { return s.folder.Probe() }

// Check reads the whole database and the index of owners, and returns the damage in them. It is safe beside running
// hosts, and works even if the database does not open. An error means that Check could not look.
func (s *State) Check(ctx context.Context) ([]Damage, error) { return s.folder.Check(ctx) }

// RepairState replaces the damaged database in the state folder of the composition in file with one
// that holds all that can still be read, and keeps the old one beside it. It refuses while any [Host]
// or [State], in any process, is using the folder. If it is cut off, nothing is lost, and it can be
// called again. It also restores a damaged copy of the index of owners from the other copy.
// Of opts, which may be nil, it uses StateDir and Logger.
func RepairState(ctx context.Context, file string, opts *Options) (*RepairReport, error) {
	o := opts.withDefaults(file)
	return state.Repair(ctx, o.StateDir, o.Logger)
}
