//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// These are the amounts by which a host's usage at rest may grow without a leak.
const (
	// The heap may grow, because a few live objects keep whole spans in use, and maps and buffers keep their
	// largest size.
	heapSlack = 8 << 20
	// Sockets may grow, because a host keeps a connection to the store for each request that it has had in
	// flight at once.
	socketSlack = 2
)

// runtimeUsage holds the figures that only a host itself can report. Heap is in bytes, after a garbage
// collection.
type runtimeUsage struct{ Heap, Goroutines int }

type usage struct {
	runtimeUsage
	files, sockets, processes, tempFiles int
}

// beyond returns the names of the resources of which u uses more than baseline allows.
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

// measure returns a host's use of resources. It first calls each package, since a package whose process has
// ended gets a new one only when it is called.
func (h *testHost) measure(ctx context.Context) (u usage, err error) {
	for _, pkg := range packages {
		if _, err := h.awaitStatus(ctx, pkg, anyStatus); err != nil {
			return u, err
		}
	}
	u.runtimeUsage, err = h.runtime(ctx)
	if err != nil {
		return u, err
	}
	descriptors, err := filepath.Glob(procDir(h.pid()) + "/fd/*")
	for _, fd := range descriptors {
		switch target, err := os.Readlink(fd); {
		case err != nil: // The descriptor has been closed since it was listed.
		case strings.HasPrefix(target, "socket:"):
			u.sockets++
		default:
			u.files++
		}
	}
	u.processes, u.tempFiles = len(h.children()), len(filesIn(h.temp))
	return u, err
}

// baseline returns a host's use of resources at rest: once it has one process for each package, and two
// measurements in a row agree.
func (h *testHost) baseline(ctx context.Context) (u usage, _ error) {
	err := await(ctx, func() (err error) {
		last := u
		u, err = h.measure(ctx)
		if err != nil {
			return err
		}
		last.Heap = u.Heap
		return unless(u == last && u.processes == len(packages), "%s does not come to rest: %v", h.name, u)
	})
	return u, err
}

func (s *soak) returnTo(ctx context.Context, h *testHost, baseline usage) (u usage, _ error) {
	err := await(ctx, func() (err error) {
		u, err = h.measure(ctx)
		if err != nil {
			return err
		}
		leaks := u.beyond(baseline)
		if slices.Equal(leaks, []string{"sockets"}) {
			// The only sockets that may be added are pooled connections to the store. Replacing the store's
			// process empties that pool, so none of them should remain after that.
			if err := s.replaceHolder(ctx, false); err != nil {
				return err
			}
		}
		return unless(len(leaks) == 0, "%s leaks %s", h.name, strings.Join(leaks, ", "))
	})
	return u, err
}

// filesIn returns the paths of all the files and folders below dir.
func filesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // The error is ignored, because dir may be a file, or may have been removed.
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		paths = append(append(paths, path), filesIn(path)...)
	}
	return paths
}
