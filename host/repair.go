package host

import (
	"context"
	"fmt"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

var (
	// ErrDamaged is wrapped by the error of anything that damage to the state folder's database
	// prevents. [RepairState] ends that.
	ErrDamaged = store.ErrDamaged
	// ErrLostEvents is wrapped by the error of opening a session that [RepairState] has closed.
	ErrLostEvents = journal.ErrLostEvents
)

// A Damage is one thing that is wrong with the files of a state folder's database or its index of owners.
type Damage struct {
	// File is a name in the folder store/db, or a path that begins with owners/, or empty if no one file is to blame.
	File    string `json:"file,omitempty"`
	Problem string `json:"problem"`
}

func (d Damage) String() string { return pebblestore.Damage(d).String() }

func damageOf[D pebblestore.Damage | project.Damage](found []D) []Damage {
	damage := make([]Damage, len(found))
	for i, d := range found {
		damage[i] = Damage(d)
	}
	return damage
}

// Check reads the whole database and the index of owners, and returns the damage in them. It is safe
// beside running hosts, and works when the database does not open. The error says that it could not look.
func (s *State) Check(ctx context.Context) ([]Damage, error) {
	found, err := s.db.Check(ctx)
	return append(damageOf(found), damageOf(project.Check(s.dir))...), err
}

// A RepairReport says what [RepairState] found, and what may have been lost with it.
type RepairReport struct {
	// Damage is empty if all was whole, and so was left alone.
	Damage []Damage `json:"damage"`
	// Copy is the folder that now holds the damaged database, as it was.
	Copy string `json:"copy,omitempty"`
	// IndexCopy is the folder that now holds the index of owners, if both of its copies were damaged. A
	// new one is made from the database, and knows of no earlier move or adoption.
	IndexCopy string `json:"indexCopy,omitempty"`

	// LostAnywhere says that whole writes may be gone, and that nothing tells what they wrote.
	// Otherwise only records with keys in LostRanges may be gone, out of date, or back after their deletion.
	LostAnywhere bool       `json:"lostAnywhere"`
	LostRanges   []KeyRange `json:"lostRanges"`

	// These list what is left of the things that the loss may have touched.
	Sessions  []ClosedSession    `json:"sessions"`
	Schedules []DoubtfulSchedule `json:"schedules"`
	// Packages has the ids of those whose stored values may be gone or out of date.
	Packages []string `json:"packages"`
}

// A KeyRange is the database's keys from From up to, and not including, To. An empty To is past every
// key. Keys begin with what they hold, as in "log/SESSION/", and may change in later releases.
type KeyRange struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// A ClosedSession may have lost events, or has a sub-agent that may have. Its log can still be read,
// but it cannot be resumed or continued, since any call could then repeat one that had effects.
type ClosedSession struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Parent string `json:"parent,omitempty"`
	// MissingEvents counts those that later events show to be lost. More may be lost at the end.
	MissingEvents uint64 `json:"missingEvents"`
}

// A DoubtfulSchedule may have fired, or been cancelled, without the store knowing any longer.
type DoubtfulSchedule struct {
	ID        string    `json:"id"`
	PackageID string    `json:"packageId"`
	Tool      string    `json:"tool"`
	Due       time.Time `json:"due"`
	// Skipped says that the call at Due may have been made, and now will not be. Later calls still are.
	Skipped bool `json:"skipped"`
}

// RepairState replaces the damaged database in the state folder of the composition in file with one
// that holds all that can still be read, and keeps the old one beside it. It refuses while any [Host]
// or [State], in any process, is using the folder. If it is cut off, nothing is lost, and it can be
// called again. It also restores a damaged copy of the index of owners from the other.
// Of opts, which may be nil, it uses StateDir and Logger.
func RepairState(ctx context.Context, file string, opts *Options) (*RepairReport, error) {
	o := opts.withDefaults(file)
	report := &RepairReport{LostRanges: []KeyRange{}, Sessions: []ClosedSession{}, Schedules: []DoubtfulSchedule{}, Packages: []string{}}
	done, err := pebblestore.Repair(ctx, o.StateDir, pebblestore.Options{Logger: o.Logger.Named("store")}, mender{report})
	if err != nil {
		return nil, err
	}
	report.Damage, report.Copy, report.LostAnywhere = damageOf(done.Damage), done.Copy, done.Loss.Anywhere
	for _, r := range done.Loss.Ranges {
		report.LostRanges = append(report.LostRanges, KeyRange(r))
	}
	indexDamage, setAside, err := project.Repair(ctx, o.StateDir)
	if err != nil {
		return nil, fmt.Errorf("repair the index of owners: %w", err)
	}
	report.Damage, report.IndexCopy = append(report.Damage, damageOf(indexDamage)...), setAside
	return report, nil
}

// A mender makes a rebuilt store safe to use, and fills in a report of what that took.
type mender struct{ report *RepairReport }

func (m mender) Mend(ctx context.Context, db store.Store, loss store.Loss) error {
	sessions, err := journal.Mend(ctx, db, loss)
	if err != nil {
		return err
	}
	for _, s := range sessions {
		m.report.Sessions = append(m.report.Sessions, ClosedSession{ID: s.ID, Kind: s.Kind, Parent: s.Parent, MissingEvents: s.Missing})
	}
	schedules, err := schedule.Reconcile(ctx, db, loss, time.Now())
	if err != nil {
		return err
	}
	for _, s := range schedules {
		m.report.Schedules = append(m.report.Schedules, DoubtfulSchedule{ID: s.ID, PackageID: s.PackageID, Tool: s.Tool, Due: s.Next, Skipped: s.Skipped})
	}
	packages, err := binding.RecountStores(ctx, db, loss)
	m.report.Packages = append(m.report.Packages, packages...)
	return err
}
