package state

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/frockhost/frockhost/internal/gitrepo"
	"github.com/frockhost/frockhost/internal/signature"
	"github.com/frockhost/frockhost/manifest"
)

// sweepFetched removes the git commits, and the signatures of published packages, that no needed pin names.
func (c *collector) sweepFetched(context.Context) (err error) {
	keep := func(revision manifest.Digest, kept fs.FileInfo) bool {
		return c.needed[revision] || c.began.Sub(kept.ModTime()) < freshFor
	}
	c.report.Commits, err = gitrepo.Sweep(c.Dir, func(commit string, kept fs.FileInfo) bool { return keep(manifest.Digest(commit), kept) }, c.DryRun)
	if err == nil && !c.DryRun {
		err = signature.StoreIn(c.Dir).Sweep(keep)
	}
	if err != nil {
		return fmt.Errorf("remove an unused revision of a package: %w", err)
	}
	return nil
}
