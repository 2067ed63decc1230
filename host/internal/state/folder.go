// Package state keeps what hosts store in a state folder: sessions, failures, the history of generations,
// and whose data each package gets. It also collects the folder's garbage and repairs it. Any number of
// processes may use one folder at once.
package state

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

// ErrClosed is the error of using a host, a run or a folder after it has been closed.
var ErrClosed = errors.New("host: closed")

// A Folder is an open state folder. It is safe for concurrent use.
type Folder struct {
	Dir   string
	Store store.Store
	Locks store.Locks

	db      *pebblestore.DB // The same database as Store, for closing, probing and checking it.
	log     hclog.Logger
	backlog journal.Backlog // Bounds the events that all open sessions have yet to store.

	mu       sync.Mutex
	sessions map[*journal.Writer]bool // The sessions that this process has open. Close sets the map to nil.
}

// Open opens the state folder dir, with pebble as the store's back end. No other package knows the back end.
func Open(dir string, log hclog.Logger) (*Folder, error) {
	db, err := pebblestore.Open(dir, pebblestore.Options{Logger: log.Named("store"), Detach: true})
	if err != nil {
		return nil, err
	}
	return &Folder{Dir: dir, Store: db, Locks: db.Locks(), db: db, log: log, sessions: map[*journal.Writer]bool{}}, nil
}

// Close closes the sessions that are still open, and then the database. It is idempotent.
func (f *Folder) Close() error {
	f.mu.Lock()
	sessions := f.sessions
	f.sessions = nil
	f.mu.Unlock()
	var errs []error
	for log := range sessions {
		errs = append(errs, log.Close())
	}
	return errors.Join(append(errs, f.db.Close())...)
}

// OpenSession takes ownership of a session, and gives it a new id if it has none. The caller must pass the
// session's log to [Folder.CloseSession].
func (f *Folder) OpenSession(ctx context.Context, session journal.Session) (*journal.Writer, error) {
	open := journal.Open
	if session.ID == "" {
		session.ID, open = journal.NewID(), journal.Create
	}
	log, err := open(ctx, f.Store, f.Locks, session)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sessions == nil {
		return nil, errors.Join(ErrClosed, log.Close())
	}
	f.sessions[log] = true
	f.backlog.Join(log)
	return log, nil
}

// CloseSession stores the rest of a session's log, and gives the session up.
func (f *Folder) CloseSession(log *journal.Writer) error {
	err := log.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.sessions, log)
	return err
}

// A StoreProblem says why the database of a state folder does not work. It is zero if the database works.
type StoreProblem struct {
	// Kind is "full", "damaged", "read-only", "stalled", or "failing" for any other. Later releases may add kinds.
	Kind string `json:"kind"`
	// Message gives the cause and the remedy.
	Message string `json:"message"`
}

// Probe tries the database with a write.
func (f *Folder) Probe() StoreProblem {
	err := f.db.Probe()
	if err == nil {
		return StoreProblem{}
	}
	return StoreProblem{Kind: string(pebblestore.TroubleOf(err)), Message: err.Error()}
}

// A Schedule is a call that a package is to get later.
type Schedule struct {
	ID        string `json:"id"`
	PackageID string `json:"packageId"`
	// Tool is named as in the package's manifest, without a prefix.
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	// Next is when the call is due. It stays in the past while no host runs schedules.
	Next time.Time `json:"next"`
	// Every or Cron is set if the call recurs.
	Every time.Duration `json:"everyNanos,omitzero"`
	Cron  string        `json:"cron,omitempty"`
	// SessionID is the session in which the schedule was made.
	SessionID string `json:"sessionId"`
}

// Schedules returns the pending schedules, the soonest first.
func (f *Folder) Schedules(ctx context.Context) (all []Schedule, _ error) {
	entries, err := schedule.List(ctx, f.Store)
	for _, e := range entries {
		all = append(all, Schedule{
			ID: e.ID, PackageID: e.PackageID, Tool: e.Tool, Arguments: e.Arguments,
			Next: e.Next, Every: e.Every, Cron: e.Cron, SessionID: e.CreatedIn,
		})
	}
	return all, err
}
