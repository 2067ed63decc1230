package state

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

// Check reads the whole database and the index of owners, and returns the damage in them.
func (f *Folder) Check(ctx context.Context) ([]store.Damage, error) {
	found, err := f.db.Check(ctx)
	return append(append([]store.Damage{}, found...), project.Check(f.Dir)...), err
}

// A RepairReport says what damage a repair found, and what may have been lost with it.
type RepairReport struct {
	// Damage is empty if everything was whole. Nothing has then been changed.
	Damage []store.Damage `json:"damage"`
	// Copy is the folder that now holds the damaged database, as it was.
	Copy string `json:"copy,omitempty"`
	// IndexCopy is the folder that now holds the index of owners, if both of its copies were damaged. A new
	// index is then made from the database, and knows of no earlier move or adoption.
	IndexCopy string `json:"indexCopy,omitempty"`

	// LostAnywhere reports that whole writes may be gone, and that nothing tells what they wrote. Otherwise
	// only records with keys in LostRanges may be gone, out of date, or back after their deletion.
	LostAnywhere bool             `json:"lostAnywhere"`
	LostRanges   []store.KeyRange `json:"lostRanges"`

	// Sessions and Schedules list those that remain, and that the loss may have touched.
	Sessions  []ClosedSession    `json:"sessions"`
	Schedules []DoubtfulSchedule `json:"schedules"`
	// Packages holds the ids of the packages whose stored values may be gone or out of date.
	Packages []string `json:"packages"`
}

// A ClosedSession may have lost events, or has a sub-agent that may have. Its log can still be read. It cannot
// be resumed or continued, since a call could then repeat a lost one that had effects.
type ClosedSession struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Parent string `json:"parent,omitempty"`
	// MissingEvents counts the gaps in the log's sequence numbers. More events may be lost at the log's end.
	MissingEvents uint64 `json:"missingEvents"`
}

// A DoubtfulSchedule may have fired, or been cancelled, in a write that the store has lost.
type DoubtfulSchedule struct {
	ID        string    `json:"id"`
	PackageID string    `json:"packageId"`
	Tool      string    `json:"tool"`
	Due       time.Time `json:"due"`
	// Skipped reports that the call at Due may have been made, and so will not be made now. Later calls still are.
	Skipped bool `json:"skipped"`
}

// Repair rebuilds the database and the index of owners in the state folder dir, if they are damaged.
func Repair(ctx context.Context, dir string, log hclog.Logger) (*RepairReport, error) {
	report := &RepairReport{LostRanges: []store.KeyRange{}, Sessions: []ClosedSession{}, Schedules: []DoubtfulSchedule{}, Packages: []string{}}
	done, err := pebblestore.Repair(ctx, dir, pebblestore.Options{Logger: log.Named("store")}, mender{report})
	if err != nil {
		return nil, err
	}
	report.Copy, report.LostAnywhere, report.LostRanges = done.Copy, done.Loss.Anywhere, append(report.LostRanges, done.Loss.Ranges...)
	indexDamage, setAside, err := project.Repair(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("repair the index of owners: %w", err)
	}
	report.Damage, report.IndexCopy = append(append([]store.Damage{}, done.Damage...), indexDamage...), setAside
	return report, nil
}

// A mender makes a rebuilt store safe to use, and notes in a report what it had to do.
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
