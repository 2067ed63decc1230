package workspace

import (
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	// maxUploaded is how many bytes all of a package's unfinished writes may hold together.
	maxUploaded = 256 << 20
	uploadIdle  = 30 * time.Second
)

// uploads holds the parts of large writes in memory, so that an abandoned write leaves nothing on disk. Its
// zero value is ready.
type uploads struct {
	mu   sync.Mutex
	open map[uploadKey]*upload
	size int64
}

// An uploadKey identifies one file write that is sent in several parts. It includes the tool call and the file's
// path, since the write was allowed and logged for those alone.
type uploadKey struct {
	call *binding.Call
	path string
	id   uint64
}

type upload struct {
	parts [][]byte
	size  int64
	idle  *time.Timer
}

// add takes the next part of a large write. It returns all the parts once the last has arrived, and nil until
// then.
func (u *uploads) add(call *binding.Call, req *wire.WorkspaceChange) ([][]byte, error) {
	key := uploadKey{call, string(req.GetPath()), req.GetUpload()}
	u.mu.Lock()
	defer u.mu.Unlock()
	before := u.take(key)
	next := &upload{parts: append(before.parts, req.GetData()), size: before.size + int64(len(req.GetData()))}
	switch {
	case req.GetOffset() != before.size:
		return nil, wire.Errorf(wire.CodeConflict, "the earlier parts of this write are gone; write it again")
	case req.GetMore() && len(req.GetData()) < wire.WorkspacePart:
		return nil, wire.Errorf(wire.CodeMalformed, "only the last part of a write may be under %d MiB", wire.WorkspacePart>>20)
	case next.size > maxUploaded, req.GetMore() && u.size+next.size > maxUploaded:
		return nil, wire.Errorf(wire.CodeTooLarge, "a package may be writing at most %d MiB at a time", maxUploaded>>20)
	case !req.GetMore():
		return next.parts, nil
	}
	if u.open == nil {
		u.open = map[uploadKey]*upload{}
	}
	u.open[key], u.size = next, u.size+next.size
	next.idle = time.AfterFunc(uploadIdle, func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.open[key] == next {
			u.take(key)
		}
	})
	return nil, nil
}

// take removes an unfinished write and returns it, or returns an empty upload if there is none. The caller
// holds u.mu.
func (u *uploads) take(key uploadKey) *upload {
	up := u.open[key]
	if up == nil {
		return &upload{}
	}
	up.idle.Stop()
	delete(u.open, key)
	u.size -= up.size
	return up
}

func (u *uploads) dropAll() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for key := range u.open {
		u.take(key)
	}
}
