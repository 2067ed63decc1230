package state

import (
	"context"
	"time"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// This file keeps the history of generations: what became of each one, and which code last worked.
//
//   - The history holds pins, and never a setting or a grant. So falling back to it restores no authority.
//   - Any number of processes share the history. Each change is one conditional batch, which is tried
//     again after a conflict.
//   - A change that would change nothing is not written.

// maxFailures is how many failures in a row quarantine a generation.
const maxFailures = 3

// A Status says how a generation last fared. Package host documents each one.
type Status string

const (
	Pending     Status = "pending"
	Active      Status = "active"
	Superseded  Status = "superseded"
	Failed      Status = "failed"
	Quarantined Status = "quarantined"
	Replaced    Status = "replaced"
)

// An Origin says what first brought a generation about.
type Origin string

const (
	OriginStart    Origin = "start"
	OriginReload   Origin = "reload"
	OriginFallback Origin = "fallback"
	OriginRevert   Origin = "revert"
	OriginUpdate   Origin = "update"
)

// A Record is what the history stores of one generation.
type Record struct {
	ID     manifest.Digest `json:"id"`
	Status Status          `json:"status"`
	// Parent is the generation that was active at Time, when this one first appeared.
	Parent manifest.Digest   `json:"parent,omitempty"`
	Origin Origin            `json:"origin"`
	Time   time.Time         `json:"time"`
	Pins   []composition.Pin `json:"pins"`
	// Failures counts the failed mounts in a row. Faults are the failures of the last one, without diagnostics.
	Failures int          `json:"failures,omitempty"`
	Faults   failure.List `json:"faults,omitempty"`
	// FailedIn is a digest of the name of the composition that the failures happened in. Another composition
	// with the same generation has other data and other secrets, so it may well mount.
	FailedIn manifest.Digest `json:"failedIn,omitempty"`
	// Folders holds, by source, the folders that the update of a checkpoint has replaced.
	Folders map[string]Snapshot `json:"folders,omitempty"`
}

// A Candidate is a generation that a host means to serve.
type Candidate struct {
	ID     manifest.Digest
	Origin Origin
	Pins   []composition.Pin
}

// A head holds one composition's active generation, and the pins that last worked for it.
type head struct {
	Active manifest.Digest   `json:"active"`
	Good   []composition.Pin `json:"good"`
}

const (
	recordPrefix = "generation/record/"
	headPrefix   = "generation/head/"
)

// A History is one composition's view of the history of generations. It is safe for concurrent use.
type History struct {
	db      store.Store
	headKey string
}

// NewHistory returns the history of the composition called name, among those that share db.
func NewHistory(db store.Store, name string) *History {
	return &History{db: db, headKey: headPrefix + name}
}

// Good returns the pins that last worked.
func (h *History) Good(ctx context.Context) ([]composition.Pin, error) {
	at, err := read[head](ctx, &change{db: h.db}, h.headKey)
	return at.Good, err
}

// Propose returns the candidate's record, and first stores a pending one if the candidate is new.
func (h *History) Propose(ctx context.Context, c Candidate) (Record, error) {
	r, err := h.update(ctx, c, func(*change, *Record, head) error { return nil })
	h.ignoreOthersFailures(&r)
	return r, err
}

func (h *History) digest() manifest.Digest { return manifest.Sum([]byte(h.headKey)) }

func (h *History) ignoreOthersFailures(r *Record) {
	if r.Failures > 0 && r.FailedIn != "" && r.FailedIn != h.digest() {
		r.Status, r.Failures = Failed, 0
	}
}

// Fail records a failed mount of the candidate. If any of the failures is lasting, Fail records only those, counts
// the mount, and quarantines the candidate if that is one too many.
func (h *History) Fail(ctx context.Context, c Candidate, failures failure.List) (Record, error) {
	lasting := failures.Lasting()
	temporary := len(lasting) == 0 && len(failures) > 0
	if !temporary {
		failures = lasting
	}
	var brief failure.List
	for _, f := range failures {
		brief = append(brief, failure.Failure{Package: f.Package, Source: f.Source, Phase: f.Phase, Message: text.Cut(f.Message, failure.MaxMessage)})
	}
	return h.update(ctx, c, func(_ *change, r *Record, _ head) error {
		h.ignoreOthersFailures(r)
		r.Status, r.Faults, r.FailedIn = Failed, brief, h.digest()
		r.Failures++
		if temporary {
			r.Failures = 0
		}
		if r.Failures >= maxFailures {
			r.Status = Quarantined
		}
		return nil
	})
}

// Activate records that the candidate has mounted, and stores good as the pins that last worked.
func (h *History) Activate(ctx context.Context, c Candidate, good []composition.Pin) error {
	_, err := h.update(ctx, c, func(ch *change, r *Record, at head) error {
		r.Status, r.Pins, r.Failures, r.Faults, r.FailedIn = Active, c.Pins, 0, nil, ""
		if key := recordPrefix + string(at.Active); at.Active != "" && at.Active != c.ID {
			old, err := read[Record](ctx, ch, key)
			if err != nil {
				return err
			}
			if old.Status == Active {
				old.Status = Superseded
				write(ch, key, old)
			}
		}
		write(ch, h.headKey, head{Active: c.ID, Good: good})
		return nil
	})
	return err
}

func (h *History) update(ctx context.Context, c Candidate, edit func(*change, *Record, head) error) (r Record, err error) {
	key := recordPrefix + string(c.ID)
	err = transact(ctx, h.db, func(ch *change) error {
		at, err := read[head](ctx, ch, h.headKey)
		if err != nil {
			return err
		}
		r, err = read[Record](ctx, ch, key)
		if err != nil {
			return err
		}
		if r.ID == "" {
			r = Record{ID: c.ID, Status: Pending, Parent: at.Active, Origin: c.Origin, Time: time.Now().UTC(), Pins: c.Pins}
		}
		if err := edit(ch, &r, at); err != nil {
			return err
		}
		write(ch, key, r)
		return nil
	})
	return r, err
}
