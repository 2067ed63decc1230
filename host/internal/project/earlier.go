package project

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// Earlier describes whose data is in a state folder that has no index of owners yet, as release 0.1.0 left it. It
// is read from the database, to build the first index.
type Earlier struct {
	// Last holds what each composition last ran, by the name under which the database records that composition's
	// past generations.
	Last map[string]LastRun
	// Stores holds the [Owner.Key] of each package that has stored something.
	Stores []string
}

// A LastRun is the last generation that worked for a composition, with the pins of its code.
type LastRun struct {
	Generation manifest.Digest
	Pins       []composition.Pin
}

// firstIndex builds and encodes an index for a state folder that has none. It returns nil if the folder has
// one. Release 0.1.0 kept no index, but its history names each composition that ever mounted, with its code.
func firstIndex(ctx context.Context, r Request) ([]byte, error) {
	if hasIndex(r.StateDir) {
		return nil, nil
	}
	earlier, err := r.Earlier(ctx)
	if err != nil {
		return nil, fmt.Errorf("find out whose data the state folder holds: %w", err)
	}
	x := &index{Version: indexVersion}
	stateDir := resolved(r.StateDir)
	named, held := map[rawString]bool{}, map[rawString]map[label]bool{}
	for _, history := range slices.Sorted(maps.Keys(earlier.Last)) {
		last := earlier.Last[history]
		e := &entry{record: recordFor(history), Name: rawString(history), History: rawString(history), Generation: last.Generation}
		e.StateDir, e.Code = rawString(stateDir), codeOf(last.Pins)
		// Release 0.1.0 named a composition's record of past generations after the composition's path as the user
		// typed it, but named its packages' data after that path with links resolved.
		file := absolute(stateDir, history)
		if typed := absolute(r.StateDir, history); exists(filepath.Dir(typed)) {
			file = resolvedFile(typed)
			e.Name = rawString(relative(stateDir, file))
		}
		if named[e.Name] {
			continue
		}
		e.Path, named[e.Name] = rawString(file), true
		x.Compositions = append(x.Compositions, e)
		if held[e.project()] == nil {
			held[e.project()] = map[label]bool{}
		}
		for _, p := range Pinned(last.Pins) {
			e.Sources = append(e.Sources, p.Source)
			if l := p.label(); !held[e.project()][l] {
				held[e.project()][l] = true
				x.Packages = append(x.Packages, &packageRecord{record: recordFor(history, l.Source, l.ID), Project: e.project(), Name: l, Seen: l, Code: p.Code})
			}
		}
		slices.Sort(e.Sources)
	}
	x.addUnclaimed(earlier.Stores)
	return x.encode()
}

// addUnclaimed records the key-value stores in the database that belong to no package in the index. Each is noted
// as data that could be adopted by the packages that have the same id and no store of their own.
func (x *index) addUnclaimed(stores []string) {
	stored, held := map[string]bool{}, map[string]bool{}
	for _, key := range stores {
		stored[key], x.Unclaimed = true, append(x.Unclaimed, &unclaimedStore{record: recordFor(key), Owner: key})
	}
	for _, rec := range x.Packages {
		held[rec.key()] = true
	}
	x.dropUnclaimed(held)
	for _, rec := range filter(x.Packages, func(rec *packageRecord) bool { return !stored[rec.key()] }) {
		for _, s := range x.unclaimedOf(rec.Seen.ID) {
			rec.Candidates = append(rec.Candidates, s.Key)
		}
	}
}
