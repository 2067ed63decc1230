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
)

// firstIndex returns the encoded index of a state folder that has none, and otherwise nil. Release
// 0.1.0 kept none, but its history names each composition that ever mounted, with its code.
func firstIndex(ctx context.Context, r Request) ([]byte, error) {
	if _, err := os.Lstat(indexPath(r.StateDir)); !errors.Is(err, fs.ErrNotExist) {
		return nil, nil // reading it reports any other error
	}
	good, err := r.Earlier(ctx)
	if err != nil {
		return nil, fmt.Errorf("find out whose data the state folder holds: %w", err)
	}
	x := &index{Version: indexVersion}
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
	return x.encode()
}
