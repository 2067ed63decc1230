package pebblestore

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"

	"github.com/frockhost/frockhost/internal/store"
)

// Pebble opens a database whole or not at all, so a salvage reads the files one by one. Each change in a
// table or a log has a sequence number. Replaying all readable changes in that order gives each key its last
// surviving value, with no need of a manifest to say which table is newer. The steps are:
//
//  1. Put each readable change into a scratch database, under its sequence number. That sorts the changes
//     in bounded memory.
//  2. Read the scratch database in order, and apply each change to a new database.

// A change is one write that was found in a table or a log. For the deletion of a range, value is the range's
// end. The slices are valid only during the call that receives the change.
type change struct {
	seq        pebble.SeqNum
	kind       pebble.InternalKeyKind
	key, value []byte
}

// encodedKey returns the change's key in the scratch database, where changes sort by sequence number.
func (c change) encodedKey() []byte {
	return append(append(binary.BigEndian.AppendUint64(nil, uint64(c.seq)), byte(c.kind)), c.key...)
}

func decodeChange(key, value []byte) change {
	return change{pebble.SeqNum(binary.BigEndian.Uint64(key)), pebble.InternalKeyKind(key[8]), key[9:], value}
}

// salvage builds a new database in the folder fresh from all that is readable in the surveyed files. It sorts
// the changes in the folder scratch.
func (s *survey) salvage(ctx context.Context, scratch, fresh string, opts Options) (_ store.Loss, err error) {
	sorted, err := newLoader(scratch, opts)
	if err != nil {
		return store.Loss{}, err
	}
	defer func() { err = errors.Join(err, sorted.disk.close()) }()
	loss, err := s.readChanges(ctx, func(c change) {
		sorted.add(change{kind: pebble.InternalKeyKindSet, key: append([]byte(userSpace), c.encodedKey()...), value: c.value})
	})
	if err := errors.Join(err, sorted.flush()); err != nil {
		return store.Loss{}, err
	}

	rebuilt, err := newLoader(fresh, opts)
	if err != nil {
		return store.Loss{}, err
	}
	defer func() { err = errors.Join(err, rebuilt.disk.close()) }()
	changes, err := sorted.disk.db.NewIter(&pebble.IterOptions{LowerBound: []byte(userSpace)})
	if err != nil {
		return store.Loss{}, err
	}
	for ok := changes.First(); ok && ctx.Err() == nil; ok = changes.Next() {
		rebuilt.add(decodeChange(changes.Key()[len(userSpace):], changes.Value()))
	}
	return loss, errors.Join(changes.Close(), rebuilt.flush(), ctx.Err())
}

// readChanges passes to keep every readable change in the tables and logs. It leaves out the writes to
// stampKey, because the new database numbers its own commits.
func (s *survey) readChanges(ctx context.Context, keep func(change)) (store.Loss, error) {
	var inTables uint64
	keepUnlessStamp := func(c change) {
		if string(c.key) == stampKey {
			inTables = max(inTables, decodeProgress(c.value).last)
		} else {
			keep(c)
		}
	}
	var lost []span
	for _, t := range s.tablesToSalvage() {
		spans, err := t.salvage(ctx, s.files, s.dir, keepUnlessStamp)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return store.Loss{}, err
		}
		lost = append(lost, spans...)
	}
	for _, name := range s.numbered(logSuffix) {
		log := recordFile{log: uint32(numberOf(name)), keep: math.MaxInt}
		err := s.readRecords(name, &log, func(record []byte) error {
			at, stamped := stampOf(record)
			if stamped && at.last <= inTables {
				return nil // The tables already hold this commit. Its log is only waiting to be reused.
			}
			if log.broken && !s.incomplete {
				// Every required commit was found, so a record that follows an unreadable one is only the remains
				// of an unsynced write that a loss of power interrupted.
				return nil
			}
			return readCommit(record, keepUnlessStamp)
		})
		// A damaged write-ahead log is no error here if the repair already reports that commits may be lost.
		if err != nil && (!s.incomplete || !isDamage(err)) {
			return store.Loss{}, err
		}
	}
	if s.incomplete {
		return store.Loss{Anywhere: true}, nil
	}
	return store.Loss{Ranges: rangesOf(lost)}, nil
}

// tablesToSalvage returns the tables that the manifest lists. If commits are missing it returns every table
// in the folder instead, because a damaged manifest may have dropped some.
func (s *survey) tablesToSalvage() []table {
	if !s.incomplete {
		return s.tables
	}
	var all []table
	for _, name := range s.numbered(tableSuffix) {
		all = append(all, table{name: name})
	}
	return all
}

func readCommit(record []byte, keep func(change)) error {
	header, _ := batchrepr.ReadHeader(record) // A record that is too short for a header has no writes either.
	writes := batchrepr.Read(record)
	for seq := header.SeqNum; ; seq++ {
		kind, key, value, ok, err := writes.Next()
		if !ok {
			return err
		}
		keep(change{seq, kind, key, value})
	}
}

// A loader writes many changes to a new database, in batches. After an error it ignores further changes, and
// flush returns the error.
type loader struct {
	disk  *disk
	batch *pebble.Batch
	err   error
}

func newLoader(dir string, opts Options) (*loader, error) {
	d, err := openDisk(dir, opts)
	if err != nil {
		return nil, err
	}
	return &loader{disk: d, err: d.guard.err()}, nil
}

func (l *loader) add(c change) {
	if l.err == nil && l.batch == nil {
		l.batch, l.err = l.disk.newBatch(false)
	}
	switch {
	case l.err != nil:
		return
	case c.kind == pebble.InternalKeyKindSet, c.kind == pebble.InternalKeyKindSetWithDelete:
		l.err = l.batch.Set(c.key, c.value, nil)
	case c.kind == pebble.InternalKeyKindRangeDelete:
		l.err = l.batch.DeleteRange(c.key, c.value, nil)
	default:
		l.err = l.batch.Delete(c.key, nil)
	}
	if l.batch.Len() >= maxGroupBytes {
		_ = l.flush() // The loader keeps the error for the final flush to return.
	}
}

func (l *loader) flush() error {
	if l.err == nil && l.batch != nil {
		l.err = l.disk.commit(l.batch, false)
	}
	l.batch = nil
	return l.err
}

// rangesOf converts ranges of pebble keys into sorted, merged ranges of callers' keys. The store's own
// records are left out.
func rangesOf(spans []span) (ranges []store.KeyRange) {
	users := span{userSpace, string(prefixEnd([]byte(userSpace)))}
	slices.SortFunc(spans, func(a, b span) int { return strings.Compare(a.start, b.start) })
	var merged []span
	for _, s := range spans {
		s = span{max(s.start, users.start), min(s.end, users.end)}
		switch last := len(merged) - 1; {
		case s.start >= s.end:
		case last >= 0 && s.start <= merged[last].end:
			merged[last].end = max(merged[last].end, s.end)
		default:
			merged = append(merged, s)
		}
	}
	for _, s := range merged {
		ranges = append(ranges, store.KeyRange{From: s.start[len(userSpace):], To: s.end[len(userSpace):]})
	}
	return ranges
}
