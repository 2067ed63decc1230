//go:build linux

package soak

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// What may differ between two rests without a leak.
const (
	// Spans stay in use for a few live objects, and maps and buffers keep their largest size.
	heapSlack = 8 << 20
	// A host keeps a connection to the store for each request that it has had in flight at once.
	socketSlack = 2
)

// runtimeUsage is what only a host itself can tell. Heap is in bytes, after a collection.
type runtimeUsage struct{ Heap, Goroutines int }

type usage struct {
	runtimeUsage
	files, sockets, processes, tempFiles int
}

// beyond names what u has more of than baseline allows.
func (u usage) beyond(baseline usage) (names []string) {
	for name, excess := range map[string]int{
		"heap":            u.Heap - baseline.Heap - heapSlack,
		"goroutines":      u.Goroutines - baseline.Goroutines,
		"files":           u.files - baseline.files,
		"sockets":         u.sockets - baseline.sockets - socketSlack,
		"processes":       u.processes - baseline.processes,
		"temporary files": u.tempFiles - baseline.tempFiles,
	} {
		if excess > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (u usage) String() string {
	return fmt.Sprintf("heap %.1f MiB, %d goroutines, %d files and %d sockets open, %d processes, %d temporary files",
		float64(u.Heap)/(1<<20), u.Goroutines, u.files, u.sockets, u.processes, u.tempFiles)
}

// measure first calls each package, since one whose process has ended gets another only then.
func (h *subject) measure(ctx context.Context) (u usage, err error) {
	for _, pkg := range packages {
		if _, err := h.awaitStatus(ctx, pkg, anyStatus); err != nil {
			return u, err
		}
	}
	if u.runtimeUsage, err = h.runtime(ctx); err != nil {
		return u, err
	}
	descriptors, err := filepath.Glob(procDir(h.pid()) + "/fd/*")
	for _, fd := range descriptors {
		switch target, err := os.Readlink(fd); {
		case err != nil: // closed since
		case strings.HasPrefix(target, "socket:"):
			u.sockets++
		default:
			u.files++
		}
	}
	u.processes, u.tempFiles = len(h.children()), len(filesIn(h.temp))
	return u, err
}

// baseline waits for one process of each package, and for two measurements in a row to agree.
func (h *subject) baseline(ctx context.Context) (u usage, _ error) {
	err := await(ctx, func() (err error) {
		last := u
		if u, err = h.measure(ctx); err != nil {
			return err
		}
		last.Heap = u.Heap
		return unless(u == last && u.processes == len(packages), "%s does not come to rest: %v", h.name, u)
	})
	return u, err
}

func (s *soak) returnTo(ctx context.Context, h *subject, baseline usage) (u usage, _ error) {
	err := await(ctx, func() (err error) {
		if u, err = h.measure(ctx); err != nil {
			return err
		}
		leaks := u.beyond(baseline)
		if slices.Equal(leaks, []string{"sockets"}) {
			// A change of holder empties the host's pool of connections to the store.
			if err := s.replaceHolder(ctx, false); err != nil {
				return err
			}
		}
		return unless(len(leaks) == 0, "%s leaks %s", h.name, strings.Join(leaks, ", "))
	})
	return u, err
}

// filesIn lists all that is below dir.
func filesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // it may be a file, or gone
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		paths = append(append(paths, path), filesIn(path)...)
	}
	return paths
}
