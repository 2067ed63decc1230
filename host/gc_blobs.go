package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// freshFor spares a blob that a build has stored and no lock or generation names yet.
const freshFor = time.Hour

func (c *collector) mark(pins []composition.Pin) {
	for _, pin := range pins {
		c.needed[pin.Manifest] = true
		for _, artifact := range pin.Artifacts {
			c.needed[artifact] = true
		}
	}
}

func (c *collector) markLock(context.Context) error {
	file, err := composition.Load(c.file)
	if err != nil {
		return err
	}
	lock, err := composition.LoadLock(file.LockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	c.mark(lock.Packages)
	return nil
}

func (c *collector) markLive(ctx context.Context) error {
	live, err := c.liveBlobs(ctx)
	for digest := range live {
		c.needed[digest] = true
	}
	return err
}

func (c *collector) sweepBlobs(context.Context) error {
	folder, err := blobs.Open(filepath.Join(c.dir, "blobs"))
	if err != nil {
		return err
	}
	entries, err := folder.List()
	if err != nil {
		return err
	}
	removed := map[manifest.Digest]bool{}
	for _, blob := range entries {
		stored, err := folder.ModTime(blob.Digest)
		if c.needed[blob.Digest] || err != nil || c.began.Sub(stored) < freshFor {
			continue
		}
		if !c.DryRun {
			if err := folder.Remove(blob.Digest); err != nil {
				return fmt.Errorf("remove an unused blob: %w", err)
			}
		}
		c.report.Blobs = append(c.report.Blobs, blob.Digest)
		removed[blob.Digest] = true
		c.report.Bytes += blob.Size
	}
	c.report.Trees, err = tree.Sweep(filepath.Join(c.dir, tree.Folder), func(d manifest.Digest) bool {
		return c.needed[d] || folder.Has(d) && !removed[d]
	}, c.DryRun)
	if err != nil {
		return fmt.Errorf("remove an unused copy of a server: %w", err)
	}
	return nil
}
