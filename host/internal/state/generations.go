package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/frockhost/frockhost/manifest"
)

// A Generation is a composition joined with particular code. Its id is the hash of both.
type Generation struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Parent is the generation that was active at Time, when this one first appeared. It may be empty.
	Parent string    `json:"parent"`
	Origin Origin    `json:"origin"`
	Time   time.Time `json:"time"`
	// Packages holds an id and a version for each pin, such as "wordcount 1.0.0".
	Packages []string `json:"packages"`
	// Failures counts the generation's failed mounts in a row.
	Failures int `json:"failures"`
}

// Generations yields the generations, oldest first.
func (f *Folder) Generations(ctx context.Context) iter.Seq2[Generation, error] {
	return func(yield func(Generation, error) bool) {
		records, err := f.records(ctx)
		if err != nil {
			yield(Generation{}, err)
			return
		}
		for _, r := range records {
			g := Generation{
				ID: string(r.ID), Status: r.Status, Parent: string(r.Parent),
				Origin: r.Origin, Time: r.Time, Packages: []string{}, Failures: r.Failures,
			}
			for _, pin := range r.Pins {
				g.Packages = append(g.Packages, pin.ID+" "+pin.Version)
			}
			if !yield(g, nil) {
				return
			}
		}
	}
}

// records returns the record of every generation, oldest first.
func (f *Folder) records(ctx context.Context) ([]Record, error) {
	all, err := readAll[Record](ctx, f.Store, recordPrefix)
	slices.SortFunc(all, func(a, b Record) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return all, err
}

// RecordOf returns the record of a generation, which is empty if the history has none.
func (f *Folder) RecordOf(ctx context.Context, id manifest.Digest) (Record, error) {
	return read[Record](ctx, &change{db: f.Store}, recordPrefix+string(id))
}

// FindGeneration returns the record of the one generation whose id begins with prefix. "sha256:" may be left out.
func (f *Folder) FindGeneration(ctx context.Context, prefix string) (Record, error) {
	const remedy = "to list them, run: frockhost generations"
	digits := strings.TrimPrefix(strings.ToLower(prefix), "sha256:")
	if digits == "" {
		return Record{}, errors.New("the generation's id is empty; " + remedy)
	}
	found, err := readAll[Record](ctx, f.Store, recordPrefix+"sha256:"+digits)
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

// ClearFailures forgets a generation's failures in a row, and reports whether the generation was quarantined.
func (f *Folder) ClearFailures(ctx context.Context, id manifest.Digest) (was bool, err error) {
	key := recordPrefix + string(id)
	err = transact(ctx, f.Store, func(ch *change) error {
		r, err := read[Record](ctx, ch, key)
		was = r.Status == Quarantined
		if err == nil && r.Failures > 0 {
			r.Status, r.Failures = Failed, 0
			write(ch, key, r)
		}
		return err
	})
	return was, err
}
