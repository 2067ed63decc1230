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

// A Damage is one thing that is wrong with the files of a state folder's database or of its index of owners.
type Damage struct {
	// File is a name in the folder store/db, or a path that begins with owners/. It is empty if no one file is to blame.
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

// Check reads the whole database and the index of owners, and returns the damage in them.
func (f *Folder) Check(ctx context.Context) ([]Damage, error) {
	found, err := f.db.Check(ctx)
	return append(damageOf(found), damageOf(project.Check(f.Dir))...), err
}

// A RepairReport says what damage a repair found, and what may have been lost with it.
type RepairReport struct {
	// Damage is empty if everything was whole. Nothing has then been changed.
	Damage []Damage `json:"damage"`
	// Copy is the folder that now holds the damaged database, as it was.
	Copy string `json:"copy,omitempty"`
	// IndexCopy is the folder that now holds the index of owners, if both of its copies were damaged. A new
	// index is then made from the database, and knows of no earlier move or adoption.
	IndexCopy string `json:"indexCopy,omitempty"`

	// LostAnywhere reports that whole writes may be gone, and that nothing tells what they wrote. Otherwise
	// only records with keys in LostRanges may be gone, out of date, or back after their deletion.
	LostAnywhere bool       `json:"lostAnywhere"`
	LostRanges   []KeyRange `json:"lostRanges"`

	// Sessions and Schedules list those that remain, and that the loss may have touched.
	Sessions  []ClosedSession    `json:"sessions"`
	Schedules []DoubtfulSchedule `json:"schedules"`
	// Packages holds the ids of the packages whose stored values may be gone or out of date.
	Packages []string `json:"packages"`
}

// A KeyRange is the database's keys from From up to, and not including, To. An empty To is past every key.
// A key begins with the name of what it holds, as in "log/SESSION/". Later releases may change keys.
type KeyRange struct {
	From string `json:"from"`
	To   string `json:"to"`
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
	report := &RepairReport{LostRanges: []KeyRange{}, Sessions: []ClosedSession{}, Schedules: []DoubtfulSchedule{}, Packages: []string{}}
	done, err := pebblestore.Repair(ctx, dir, pebblestore.Options{Logger: log.Named("store")}, mender{report})
	if err != nil {
		return nil, err
	}
	report.Damage, report.Copy, report.LostAnywhere = damageOf(done.Damage), done.Copy, done.Loss.Anywhere
	for _, r := range done.Loss.Ranges {
		report.LostRanges = append(report.LostRanges, KeyRange(r))
	}
	indexDamage, setAside, err := project.Repair(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("repair the index of owners: %w", err)
	}
	report.Damage, report.IndexCopy = append(report.Damage, damageOf(indexDamage)...), setAside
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
