package state

import (
	"context"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A checkpoint is a [Record] of what one update has replaced, so that the update can be reverted whether or not a host
// ever served the earlier code. It holds the pins of the updated packages only, and no host mounts it as it is.

// A Snapshot names the blobs that hold a package's folder as it was before an update.
type Snapshot struct {
	// Manifest is the file as the user had it, and not its canonical form.
	Manifest manifest.Digest `json:"manifest"`
	// Tree is the archive of the other files. It is empty if the update has left those alone.
	Tree manifest.Digest `json:"tree,omitempty"`
}

// IsCheckpoint reports whether r is what an update has replaced, and not a whole generation.
func (r Record) IsCheckpoint() bool { return r.Origin == OriginUpdate }

// Keep adds a replaced pin to the checkpoint id, with the snapshot of its folder unless that is zero.
func (h *History) Keep(ctx context.Context, id manifest.Digest, pin composition.Pin, folder Snapshot) error {
	_, err := h.update(ctx, Candidate{ID: id, Origin: OriginUpdate}, func(_ *change, r *Record, _ head) error {
		if slices.ContainsFunc(r.Pins, func(kept composition.Pin) bool { return kept.Source == pin.Source }) {
			return nil // The first pin is the one that the update found.
		}
		r.Status, r.Pins = Replaced, append(r.Pins, pin)
		if r.Folders == nil {
			r.Folders = map[string]Snapshot{}
		}
		if folder != (Snapshot{}) {
			r.Folders[pin.Source] = folder
		}
		return nil
	})
	return err
}

// markCheckpoints keeps what is needed to revert an update, since a registry may drop it at any time.
func (c *collector) markCheckpoints(ctx context.Context) error {
	records, err := c.records(ctx)
	for _, r := range records {
		if !r.IsCheckpoint() || c.old(r.Time) {
			continue
		}
		c.needed.addPins(r.Pins)
		for _, folder := range r.Folders {
			c.needed[folder.Manifest], c.needed[folder.Tree] = true, true
		}
	}
	return err
}
