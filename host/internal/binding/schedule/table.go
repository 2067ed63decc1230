package schedule

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/store"
)

const (
	maxPerOwner = 100

	entryPrefix = "schedule/entry/"
	// stampKey is the store key that gets a new random value whenever a schedule is added. Each add is conditional
	// on the value being unchanged, so that two processes cannot exceed maxPerOwner together. A new value also
	// tells a runner to read the schedules again.
	stampKey = "schedule/stamp"
)

// ErrNotFound is wrapped by the error for an id that no pending schedule has.
var ErrNotFound = errors.New("no such schedule")

// An Owner is a package in one composition. Another composition has another policy and other hooks,
// so it neither sees nor fires the package's schedules, even from the same state folder.
type Owner struct {
	Composition string `json:"composition"`
	Source      string `json:"source"`
	PackageID   string `json:"packageId"`
}

func ownerOf(o project.Owner) Owner { return Owner{o.Composition, o.Source, o.PackageID} }

// Prefix returns the prefix of the store keys under which owner's schedules are kept.
func Prefix(owner project.Owner) string { return ownerOf(owner).prefix() }

func prefixOf(composition string) string { return fmt.Sprintf("%s%q/", entryPrefix, composition) }

func (o Owner) prefix() string {
	return fmt.Sprintf("%s%q/%s/", prefixOf(o.Composition), o.Source, o.PackageID)
}

// An Entry is a stored schedule.
type Entry struct {
	ID string `json:"id"`
	Owner
	// Tool is the tool's name in its manifest, without the prefix that the composition may add.
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Timing
	// Only names the tools that the caller who added the schedule could call, which also limits the scheduled
	// call. CreatedIn is the id of that caller's session.
	Only      []string `json:"only"`
	CreatedIn string   `json:"createdIn"`

	// stored is the store's key and value as they were read, for a conditional write.
	stored store.Entry
}

// List returns the schedules of every composition, the soonest first.
func List(ctx context.Context, db store.Store) ([]Entry, error) { return scan(ctx, db, entryPrefix) }

// Cancel removes a schedule, whoever owns it.
func Cancel(ctx context.Context, db store.Store, id string) error {
	return cancel(ctx, db, entryPrefix, id)
}

func scan(ctx context.Context, db store.Store, prefix string) ([]Entry, error) {
	var entries []Entry
	for stored, err := range store.All(ctx, db, store.Range{Prefix: prefix}) {
		if err != nil {
			return nil, err
		}
		e := Entry{stored: stored}
		if err := json.Unmarshal(stored.Value, &e); err != nil {
			return nil, fmt.Errorf("the record %q is damaged: %w", stored.Key, err)
		}
		entries = append(entries, e)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Next.Compare(b.Next) })
	return entries, nil
}

// readStamp returns the value of stampKey, or "" if no schedule was ever added.
func readStamp(ctx context.Context, db store.Store) (string, error) {
	stamp, err := db.Get(ctx, stampKey)
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	}
	return string(stamp), err
}

func add(ctx context.Context, db store.Store, e Entry) error {
	value, err := json.Marshal(e)
	if err != nil {
		return err
	}
	for {
		stamp, err := readStamp(ctx, db)
		if err != nil {
			return err
		}
		others, err := scan(ctx, db, e.prefix())
		if err != nil {
			return err
		}
		if len(others) >= maxPerOwner {
			return binding.Deny("package %s has its limit of %d schedules; cancel one first", e.PackageID, maxPerOwner)
		}
		err = db.Apply(ctx, store.Batch{
			Conditions: []store.Condition{{Key: stampKey, Value: []byte(stamp), Absent: stamp == ""}},
			Writes:     []store.Write{store.Set(e.prefix()+e.ID, value), store.Set(stampKey, []byte(rand.Text()))},
			Sync:       true,
		})
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// cancel removes the schedule with this id. It fails with ErrNotFound if a runner has already claimed the
// schedule's last call.
func cancel(ctx context.Context, db store.Store, prefix, id string) error {
	for {
		entries, err := scan(ctx, db, prefix)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == id })
		if i < 0 {
			return fmt.Errorf("%w: %.80q; it may have fired already", ErrNotFound, id)
		}
		if err := move(ctx, db, entries[i], time.Time{}); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// move makes the schedule e due at next, or removes it if next is zero. If several processes have read the same
// entry, one succeeds and the others get [store.ErrConflict].
func move(ctx context.Context, db store.Store, e Entry, next time.Time) error {
	write := store.Delete(e.stored.Key)
	e.Next = next
	if !next.IsZero() {
		value, err := json.Marshal(e)
		if err != nil {
			return err
		}
		write = store.Set(e.stored.Key, value)
	}
	return db.Apply(ctx, store.Batch{
		Conditions: []store.Condition{store.Equals(e.stored.Key, e.stored.Value)},
		Writes:     []store.Write{write}, Sync: true,
	})
}
