package pebblestore

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/frockhost/frockhost/internal/store"
)

// An fsync is slow, so concurrent batches commit in groups that share one. The invariants are:
//
//   - A batch's conditions see the writes of the batches ahead of it in its group.
//   - No caller learns a result until the group's outcome is known. If the group fails, every batch in it
//     fails, even one that met a conflict, because the conflict may be with a write that has just been lost.
//   - A batch that arrives twice under one id is applied once.
//
// The steps are:
//
//  1. Each caller queues its batch and competes to be the leader. A lone caller thus commits on its own
//     goroutine.
//  2. The leader takes the queued batches, checks the id, conditions and quota of each, and copies the
//     writes of those that pass into one pebble batch.
//  3. The leader commits that pebble batch, with an fsync if any member asked for one, and wakes the members.

const (
	// maxGroupBytes limits the size of a commit group, except that a larger batch may commit alone.
	maxGroupBytes = 1 << 20
	// The id of an applied batch is kept for idLifetime, which is far longer than a sender goes on retrying.
	idLifetime    = 10 * time.Minute
	pruneInterval = time.Minute
)

var errForgotten = errors.New("the batch was first sent too long ago to tell whether it was applied")

// A batchID identifies a batch that is sent over the socket. It is a time followed by random bytes, so that
// old ids form one key range and can be deleted together.
type batchID string

func newBatchID(now time.Time) batchID { return idFloor(now) + batchID(rand.Text()) }

// idFloor returns an id that sorts below all batch ids made at t or later, and above those made earlier.
func idFloor(t time.Time) batchID {
	return batchID(binary.BigEndian.AppendUint64(nil, uint64(max(t.Unix(), 0))))
}

// A pending is a batch that waits in the commit queue. The group's leader sets err and then closes done.
type pending struct {
	*request
	size int
	err  error
	done chan struct{}
}

func (e *engine) apply(ctx context.Context, req *request) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p := &pending{request: req, size: req.batch.Size(), done: make(chan struct{})}
	e.queueMu.Lock()
	e.queue = append(e.queue, p)
	e.queueMu.Unlock()
	for {
		select {
		case <-p.done:
			return p.err
		case <-ctx.Done():
			if e.withdraw(p) {
				return ctx.Err()
			}
			<-p.done // Another goroutine is committing the batch and reading the caller's slices, so wait.
			return p.err
		case e.lead <- struct{}{}:
			select {
			case <-p.done: // Another goroutine has already committed this batch in its group.
			default:
				e.commitGroup()
			}
			<-e.lead
		}
	}
}

// withdraw removes p from the commit queue. It reports false if another goroutine has already taken p to commit it.
func (e *engine) withdraw(p *pending) bool {
	e.queueMu.Lock()
	defer e.queueMu.Unlock()
	i := slices.Index(e.queue, p)
	if i >= 0 {
		e.queue = slices.Delete(e.queue, i, i+1)
	}
	return i >= 0
}

func (e *engine) takeGroup() (group []*pending) {
	e.queueMu.Lock()
	defer e.queueMu.Unlock()
	size := 0
	for _, p := range e.queue {
		if len(group) > 0 && size+p.size > maxGroupBytes {
			break
		}
		group, size = append(group, p), size+p.size
	}
	e.queue = slices.Delete(e.queue, 0, len(group))
	return group
}

func (e *engine) commitGroup() {
	e.mu.Lock()
	group := e.takeGroup()
	err := e.commit(group)
	e.mu.Unlock()
	for _, p := range group {
		if err != nil {
			p.err = err
		}
		close(p.done)
	}
}

// commit writes a group of batches. A batch that is refused, as for a conflict, gets its own error in its err
// field. The returned error means that the whole group failed. The caller holds e.mu for writing.
func (e *engine) commit(group []*pending) error {
	if e.disk != nil && e.disk.guard.err() != nil {
		e.discard()
	}
	if err := e.ensureOpen(); err != nil {
		return err
	}
	if err := e.disk.guard.err(); err != nil {
		return e.writeError(err) // The database stays open, so that reads go on working.
	}

	// Only an indexed pebble batch can be read before it is committed. It is slower, so it is used only if the
	// checks of a later batch in the group must see an earlier batch's writes.
	indexed := len(group) > 1 && slices.ContainsFunc(group[1:], (*pending).reads)
	batch, err := e.disk.newBatch(indexed)
	if err != nil {
		return errors.Join(e.writeError(err), batch.Close())
	}
	var view pebble.Reader = e.disk.db
	if indexed {
		view = batch
	}
	sync, err := e.fill(batch, view, group)
	if err != nil {
		return errors.Join(explain("read", e.dir, err), batch.Close())
	}
	if err := e.disk.commit(batch, sync); err != nil {
		e.discard()
		return e.writeError(err)
	}
	return nil
}

func (p *pending) reads() bool {
	return p.id != "" || len(p.batch.Conditions) > 0 || p.batch.Quota != store.Quota{}
}

func (e *engine) writeError(err error) error { return explain("write to", e.dir, err) }

// fill copies into batch the writes of each batch in the group that meets its conditions and quota, and reports
// whether any of those asked for an fsync.
func (e *engine) fill(batch *pebble.Batch, view pebble.Reader, group []*pending) (sync bool, err error) {
	hasIDs := false
	for _, p := range group {
		applied, err := alreadyApplied(view, p.request)
		var writes []store.Write
		if err == nil && !applied {
			writes, err = admit(view, p.batch)
		}
		if pebble.ExtractDataCorruptionInfo(err) != nil {
			return false, err // A corrupt table stops all writes to the disk, so every batch in the group fails.
		}
		p.err = err
		if err != nil {
			continue
		}
		sync = sync || p.batch.Sync
		if applied {
			continue
		}
		if err := stage(batch, writes, p.id); err != nil {
			return false, err
		}
		hasIDs = hasIDs || p.id != ""
	}
	if hasIDs && time.Since(e.pruned) >= pruneInterval {
		e.pruned = time.Now()
		return sync, prune(batch, view, idFloor(e.pruned.Add(-idLifetime)))
	}
	return sync, nil
}

func alreadyApplied(view pebble.Reader, req *request) (bool, error) {
	if req.id == "" {
		return false, nil
	}
	found, err := lookup(view, idSpace+string(req.id), func([]byte) {})
	if found || err != nil || !req.resent {
		return found, err
	}
	// A sender that was suspended for long may resend an id that has since been pruned. Nothing then shows
	// whether the batch was applied, so the batch is refused.
	horizon, err := readHorizon(view)
	if err == nil && req.id < horizon {
		err = errForgotten
	}
	return false, err
}

func readHorizon(view pebble.Reader) (horizon batchID, err error) {
	_, err = lookup(view, horizonKey, func(v []byte) { horizon = batchID(v) })
	return horizon, err
}

// prune deletes the batch ids below floor, and records floor under horizonKey. The recorded value never
// decreases, even if the clock steps back.
func prune(batch *pebble.Batch, view pebble.Reader, floor batchID) error {
	horizon, err := readHorizon(view)
	return errors.Join(err,
		batch.DeleteRange([]byte(idSpace), []byte(idSpace+floor), nil),
		batch.Set([]byte(horizonKey), []byte(max(horizon, floor)), nil))
}

// admit checks b's conditions and quota. It returns b's writes, together with the write that updates the
// quota's ledger.
func admit(view pebble.Reader, b store.Batch) ([]store.Write, error) {
	if err := check(view, b.Conditions); err != nil || b.Quota == (store.Quota{}) {
		return b.Writes, err
	}
	ledger, err := charge(view, b.Quota, b.Writes[0])
	return []store.Write{b.Writes[0], ledger}, err
}

func check(view pebble.Reader, conditions []store.Condition) error {
	for _, c := range conditions {
		holds := c.Absent
		_, err := lookup(view, userSpace+c.Key, func(v []byte) { holds = !c.Absent && bytes.Equal(v, c.Value) })
		if err != nil {
			return fmt.Errorf("read key %.80q: %w", c.Key, err)
		}
		if !holds {
			return fmt.Errorf("key %.80q: %w", c.Key, store.ErrConflict)
		}
	}
	return nil
}

func stage(batch *pebble.Batch, writes []store.Write, id batchID) (err error) {
	key := make([]byte, 0, 128)
	for _, w := range writes {
		key = append(append(key[:0], userSpace...), w.Key...)
		switch w.Op {
		case store.OpSet:
			err = batch.Set(key, w.Value, nil)
		case store.OpDelete:
			err = batch.Delete(key, nil)
		case store.OpDeletePrefix:
			err = batch.DeleteRange(key, prefixEnd(key), nil)
		}
		if err != nil {
			return err
		}
	}
	if id == "" {
		return nil
	}
	return batch.Set([]byte(idSpace+id), nil, nil)
}
