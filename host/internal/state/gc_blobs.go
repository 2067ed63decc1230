package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"time"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// freshFor is how long a new blob is spared, since a build stores it before any lock or generation names it.
const freshFor = time.Hour

// OpenBlobs opens the store of manifests and artifacts in the state folder dir.
func OpenBlobs(dir string) (*blobs.Store, error) { return blobs.Open(filepath.Join(dir, "blobs")) }

func (c *collector) markLock(context.Context) error {
	lock, err := composition.LoadLock(c.file.LockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	c.needed.addPins(lock.Packages)
	return nil
}

func (c *collector) markLive(ctx context.Context) error {
	live, err := c.LiveBlobs(ctx)
	maps.Copy(c.needed, live)
	return err
}

func (c *collector) sweepBlobs(context.Context) error {
	folder, err := OpenBlobs(c.Dir)
	if err != nil {
		return err
	}
	entries, err := folder.List()
	if err != nil {
		return err
	}
	removed := BlobSet{}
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
	c.report.Trees, err = tree.Sweep(filepath.Join(c.Dir, tree.Folder), func(d manifest.Digest) bool {
		return c.needed[d] || folder.Has(d) && !removed[d]
	}, c.DryRun)
	if err != nil {
		return fmt.Errorf("remove an unused copy of a server: %w", err)
	}
	return nil
}
