// Package history records what became of a state folder's generations, and which code last worked.
//
//   - It keeps pins and never a setting or a grant, so nothing that it gives back is authority.
//   - Any number of processes share it. Each change is one conditional batch, tried again on a conflict.
//   - A change that changes nothing writes nothing.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/manifest"
)

// MaxFailures is how many failures in a row quarantine a generation.
const MaxFailures = 3

// A Status is how a generation last fared.
type Status string

// The statuses.
const (
	Pending     Status = "pending"
	Active      Status = "active"
	Superseded  Status = "superseded"
	Failed      Status = "failed"
	Quarantined Status = "quarantined"
)

// A Record is one generation.
type Record struct {
	ID     manifest.Digest `json:"id"`
	Status Status          `json:"status"`
	// Parent was active when this one first appeared, at Time, by way of Origin.
	Parent manifest.Digest   `json:"parent,omitempty"`
	Origin string            `json:"origin"`
	Time   time.Time         `json:"time"`
	Pins   []composition.Pin `json:"pins"`
	// Failures counts the failed mounts in a row, and Faults are those of the last.
	Failures int     `json:"failures,omitempty"`
	Faults   []Fault `json:"faults,omitempty"`
	// FailedIn is a digest of the name of the composition that Failures counts for. Another one with the
	// same generation has other data and other secrets, so it may well mount.
	FailedIn manifest.Digest `json:"failedIn,omitempty"`
}

// A Fault is one reason why a generation did not mount.
type Fault struct {
	Package string `json:"package"`
	Source  string `json:"source"`
	Phase   string `json:"phase"`
	Message string `json:"message"`
}

// A Candidate is a generation that a host means to serve.
type Candidate struct {
	ID     manifest.Digest
	Origin string
	Pins   []composition.Pin
}

// A head is where one composition stands.
type head struct {
	Active manifest.Digest   `json:"active"`
	Good   []composition.Pin `json:"good"`
}

const (
	recordPrefix = "generation/record/"
	headPrefix   = "generation/head/"
)

// A History is one composition's part of the record. It is safe for concurrent use.
type History struct {
	db      store.Store
	headKey string
}

// New returns the history of the composition called name, among those that share db.
func New(db store.Store, name string) *History { return &History{db: db, headKey: headPrefix + name} }

// Good returns the pins that last worked.
func (h *History) Good(ctx context.Context) ([]composition.Pin, error) {
	at, err := read[head](ctx, &change{db: h.db}, h.headKey)
	return at.Good, err
}

// AllGood returns the generation and the pins that last worked for each composition, by its name.
func AllGood(ctx context.Context, db store.Store) (map[string]Candidate, error) {
	good := map[string]Candidate{}
	for e, err := range store.All(ctx, db, store.Range{Prefix: headPrefix}) {
		if err != nil {
			return nil, err
		}
		at, err := decode[head](e.Key, e.Value)
		if err != nil {
			return nil, err
		}
		good[strings.TrimPrefix(e.Key, headPrefix)] = Candidate{ID: at.Active, Pins: at.Good}
	}
	return good, nil
}

// Propose returns c's record, which is pending if c is new.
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

// Fail counts a failed mount of c.
func (h *History) Fail(ctx context.Context, c Candidate, faults []Fault) (Record, error) {
	return h.update(ctx, c, func(_ *change, r *Record, _ head) error {
		h.ignoreOthersFailures(r)
		r.Status, r.Faults, r.FailedIn = Failed, faults, h.digest()
		if r.Failures++; r.Failures >= MaxFailures {
			r.Status = Quarantined
		}
		return nil
	})
}

// Activate records that c has mounted, and makes good the pins that last worked.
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
				ch.write(key, old)
			}
		}
		ch.write(h.headKey, head{Active: c.ID, Good: good})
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
		if r, err = read[Record](ctx, ch, key); err != nil {
			return err
		}
		if r.ID == "" {
			r = Record{ID: c.ID, Status: Pending, Parent: at.Active, Origin: c.Origin, Time: time.Now().UTC(), Pins: c.Pins}
		}
		if err := edit(ch, &r, at); err != nil {
			return err
		}
		ch.write(key, r)
		return nil
	})
	return r, err
}

// Clear forgets a generation's failures in a row, and reports whether it was quarantined.
func Clear(ctx context.Context, db store.Store, id manifest.Digest) (was bool, err error) {
	key := recordPrefix + string(id)
	err = transact(ctx, db, func(ch *change) error {
		r, err := read[Record](ctx, ch, key)
		if was = r.Status == Quarantined; err == nil && r.Failures > 0 {
			r.Status, r.Failures = Failed, 0
			ch.write(key, r)
		}
		return err
	})
	return was, err
}

// All returns every record, oldest first.
func All(ctx context.Context, db store.Store) ([]Record, error) {
	all, err := readAll[Record](ctx, db, recordPrefix)
	slices.SortFunc(all, func(a, b Record) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return all, err
}

// Find returns the one record whose id begins with prefix, with or without "sha256:".
func Find(ctx context.Context, db store.Store, prefix string) (Record, error) {
	const remedy = "to list them, run: frockhost generations"
	digits := strings.TrimPrefix(strings.ToLower(prefix), "sha256:")
	if digits == "" {
		return Record{}, errors.New("the generation's id is empty; " + remedy)
	}
	found, err := readAll[Record](ctx, db, recordPrefix+"sha256:"+digits)
	switch {
	case err != nil:
		return Record{}, err
	case len(found) == 0:
		return Record{}, fmt.Errorf("no generation's id begins with %q; %s", prefix, remedy)
	case len(found) > 1:
		return Record{}, fmt.Errorf("the ids of %d generations begin with %q, so give more digits; %s", len(found), prefix, remedy)
	}
	return found[0], nil
}
