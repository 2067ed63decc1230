package host

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// RemovePlaceholders removes the dangling links that release 0.1.0 put in a composition's folder and in
// its granted ones, and left there if it was killed. It returns their paths, sorted. If dryRun is set it
// removes nothing.
func RemovePlaceholders(file *composition.File, dryRun bool) (removed []string, err error) {
	var dirs []string
	for _, p := range fsgrant.Protected(file, "") { // which lists each link on the way to a path too
		dirs = append(dirs, filepath.Dir(p.Path))
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		paths, failure := sandbox.RemovePlaceholders(dir, dryRun)
		removed, err = append(removed, paths...), errors.Join(err, failure)
	}
	slices.Sort(removed)
	return removed, err
}

func (c *collector) sweepPlaceholders(context.Context) error {
	file, err := composition.Load(c.file)
	if err == nil {
		c.report.Placeholders, err = RemovePlaceholders(file, c.DryRun)
	}
	return err
}
