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

// Earlier is what a database says of whose data it holds.
type Earlier struct {
	// Last has what each composition last ran, by its History.
	Last map[string]LastRun
	// Stores has the key of each owner that has stored something.
	Stores []string
}

// A LastRun is the generation that last worked for a composition, with its code.
type LastRun struct {
	Generation manifest.Digest
	Pins       []composition.Pin
}

// firstIndex returns the encoded index of a state folder that has none, and otherwise nil. Release
// 0.1.0 kept none, but its history names each composition that ever mounted, with its code.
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
	named, held := map[anyBytes]bool{}, map[anyBytes]map[label]bool{}
	for _, history := range slices.Sorted(maps.Keys(earlier.Last)) {
		last := earlier.Last[history]
		e := &entry{record: recordFor(history), Name: anyBytes(history), History: anyBytes(history), Generation: last.Generation}
		e.StateDir, e.Code = anyBytes(stateDir), codeOf(last.Pins)
		// The history's name is a path as it was typed, and the data's is that path with links resolved.
		file := from(stateDir, history)
		if typed := from(r.StateDir, history); exists(filepath.Dir(typed)) {
			file = resolvedFile(typed)
			e.Name = anyBytes(relative(stateDir, file))
		}
		if named[e.Name] {
			continue
		}
		e.Path, named[e.Name] = anyBytes(file), true
		x.Compositions = append(x.Compositions, e)
		if held[e.project()] == nil {
			held[e.project()] = map[label]bool{}
		}
		for _, p := range Pinned(last.Pins) {
			e.Sources = append(e.Sources, p.Source)
			if l := p.label(); !held[e.project()][l] {
				held[e.project()][l] = true
				x.Packages = append(x.Packages, &holding{record: recordFor(history, l.Source, l.ID), Project: e.project(), Name: l, Seen: l, Code: p.Code})
			}
		}
		slices.Sort(e.Sources)
	}
	x.addStrays(earlier.Stores)
	return x.encode()
}

// addStrays notes the stores that no package has, and tells the packages with their ids that have none.
func (x *index) addStrays(stores []string) {
	stored, held := map[string]bool{}, map[string]bool{}
	for _, key := range stores {
		stored[key], x.Strays = true, append(x.Strays, &stray{record: recordFor(key), Owner: key})
	}
	for _, h := range x.Packages {
		held[h.key()] = true
	}
	x.settle(held)
	for _, h := range only(x.Packages, func(h *holding) bool { return !stored[h.key()] }) {
		for _, s := range x.straysOf(h.Seen.ID) {
			h.Apart = append(h.Apart, s.Key)
		}
	}
}
