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

// Batches commit in groups. Each caller queues its batch, and whichever gets
// the lead commits what is queued as one pebble batch, with at most one fsync.
// A lone caller thus commits on its own goroutine.
//
//   - A batch's conditions see the batches ahead of it in its group.
//   - Nobody learns a result until the group's outcome is known. If the group
//     fails, so does each member, even one that met a conflict: its cause may
//     be a write that has just been lost.

const (
	// maxGroupBytes bounds a group of more than one batch.
	maxGroupBytes = 1 << 20
	// An id is kept for idLifetime, far longer than its sender goes on trying.
	idLifetime    = 10 * time.Minute
	pruneInterval = time.Minute
)

var errForgotten = errors.New("the batch was first sent too long ago to tell whether it was applied")

// A batchID is a time followed by random bytes, so old ids form one key range.
type batchID string

func newBatchID(now time.Time) batchID { return idFloor(now) + batchID(rand.Text()) }

// idFloor sorts below the ids made at t or later, and above those made before.
func idFloor(t time.Time) batchID {
	return batchID(binary.BigEndian.AppendUint64(nil, uint64(max(t.Unix(), 0))))
}

// pending is a queued batch. The leader sets err, then closes done.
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
			<-p.done // a leader is reading the caller's slices
			return p.err
		case e.lead <- struct{}{}:
			select {
			case <-p.done: // the last leader took it along
			default:
				e.commitGroup()
			}
			<-e.lead
		}
	}
}

// withdraw removes p from the queue, unless a leader has taken it.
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

// commit records each member's own refusal in it, and returns the failure of
// the whole group. It needs mu held for writing.
func (e *engine) commit(group []*pending) error {
	if e.disk != nil && e.disk.fuse.err() != nil {
		e.discard()
	}
	if err := e.ensureOpen(); err != nil {
		return err
	}
	if err := e.disk.fuse.err(); err != nil {
		return e.writeError(err) // it stays open for readers
	}

	// An index costs time, and only a check that follows a write needs one.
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

// fill adds the members that may commit to batch, and says if one needs a sync.
func (e *engine) fill(batch *pebble.Batch, view pebble.Reader, group []*pending) (sync bool, err error) {
	hasIDs := false
	for _, p := range group {
		applied, err := alreadyApplied(view, p.request)
		var writes []store.Write
		if err == nil && !applied {
			writes, err = admit(view, p.batch)
		}
		if pebble.ExtractDataCorruptionInfo(err) != nil {
			return false, err // it has blown the fuse, so no member can commit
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
	// The sender may have slept through its id's whole lifetime.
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

// prune forgets the ids below floor. The horizon holds still if the clock steps back.
func prune(batch *pebble.Batch, view pebble.Reader, floor batchID) error {
	horizon, err := readHorizon(view)
	return errors.Join(err,
		batch.DeleteRange([]byte(idSpace), []byte(idSpace+floor), nil),
		batch.Set([]byte(horizonKey), []byte(max(horizon, floor)), nil))
}

// admit returns all that b writes, or why it may not.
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
