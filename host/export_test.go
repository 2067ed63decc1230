package host

import (
	"context"
	"io"

	"github.com/frockhost/frockhost/manifest"
)

// BreakStore makes every later write of h to its database fail.
func BreakStore(h *Host) error { return h.env.State.Store.(io.Closer).Close() }

// LiveBlobs returns the blobs that gc would spare for running generations and for the last good code.
func LiveBlobs(ctx context.Context, s *State) (map[manifest.Digest]bool, error) {
	return s.folder.LiveBlobs(ctx)
}
