package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/composition"
)

// Earlier is what a database says of whose data it holds.
type Earlier struct {
	// Good has the last good pins of each composition, by its History.
	Good map[string][]composition.Pin
	// Stores has the key of each owner that has stored something.
	Stores []string
}

// firstIndex returns the encoded index of a state folder that has none, and otherwise nil. Release
// 0.1.0 kept none, but its history names each composition that ever mounted, with its code.
func firstIndex(ctx context.Context, r Request) ([]byte, error) {
	if _, err := os.Lstat(indexPath(r.StateDir)); !errors.Is(err, fs.ErrNotExist) {
		return nil, nil // reading it reports any other error
	}
	earlier, err := r.Earlier(ctx)
	if err != nil {
		return nil, fmt.Errorf("find out whose data the state folder holds: %w", err)
	}
	x, good := &index{Version: indexVersion}, earlier.Good
	stateDir := resolved(r.StateDir)
	named, held := map[anyBytes]bool{}, map[anyBytes]map[label]bool{}
	for _, history := range slices.Sorted(maps.Keys(good)) {
		e := &entry{record: newRecord(), Name: anyBytes(history), History: anyBytes(history), StateDir: anyBytes(stateDir), Code: codeOf(good[history])}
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
		for _, p := range Pinned(good[history]) {
			e.Sources = append(e.Sources, p.Source)
			if l := p.label(); !held[e.project()][l] {
				held[e.project()][l] = true
				x.Packages = append(x.Packages, &holding{record: newRecord(), Project: e.project(), Name: l, Seen: l, Code: p.Code})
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
		stored[key], x.Strays = true, append(x.Strays, &stray{record: newRecord(), Owner: key})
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
