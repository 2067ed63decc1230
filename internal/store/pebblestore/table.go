package pebblestore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/block/blockkind"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A table is one of pebble's sorted files (*.sst). Each block of a table has a checksum, so damage is never
// silent, but it shows only when the damaged block is read.
type table struct {
	name string
	// size and keys are the file's size and key range as pebble's manifest records them.
	size int64
	keys span
}

// A span is a range of pebble keys, from start up to, and not including, end.
type span struct{ start, end string }

var errTableSize = errors.New("its size has changed")

func listedTable(info pebble.SSTableInfo) table {
	return table{
		name: info.BackingSSTNum.String() + tableSuffix, size: int64(info.Size),
		keys: span{string(info.Smallest.UserKey), after(info.Largest.UserKey)},
	}
}

// after returns the least key that is greater than key.
func after(key []byte) string { return string(key) + "\x00" }

func (t table) checkSize(files vfs.FS, dir string) error {
	info, err := files.Stat(files.PathJoin(dir, t.name))
	if err == nil && info.Size() != t.size {
		err = fmt.Errorf("%w from %d bytes to %d", errTableSize, t.size, info.Size())
	}
	return err
}

// openTable opens a table's file, and reports corruption unless the footer names the table format that this
// package writes. No checksum covers the footer, and pebble panics when it reads one format as another.
func openTable(files vfs.FS, path string, opts ...vfs.OpenOption) (vfs.File, error) {
	f, err := files.Open(path, opts...)
	if err != nil {
		return nil, err
	}
	magic, version := pebbleFormat.MaxTableFormat().AsTuple()
	want := append(binary.LittleEndian.AppendUint32(nil, version), magic...)
	got := make([]byte, len(want))
	info, err := f.Stat()
	if err == nil && info.Size() >= int64(len(got)) {
		_, err = f.ReadAt(got, info.Size()-int64(len(got)))
	}
	if err == nil && !bytes.Equal(got, want) {
		err = fmt.Errorf("the footer of %s: %w", path, pebble.ErrCorruption)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (t table) open(ctx context.Context, files vfs.FS, dir string) (*sstable.Reader, error) {
	f, err := openTable(files, files.PathJoin(dir, t.name))
	if err != nil {
		return nil, err
	}
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	opts := &pebble.Options{}
	opts.EnsureDefaults()
	r, err := sstable.NewReader(ctx, readable, opts.MakeReaderOptions())
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return r, nil
}

// verify checks the checksum of every block in the table.
func (t table) verify(ctx context.Context, files vfs.FS, dir string) error {
	r, err := t.open(ctx, files, dir)
	if err != nil {
		return err
	}
	return errors.Join(r.ValidateBlockChecksums(), r.Close())
}

// A process that finds a damaged table leaves a note, which is an empty file with noteSuffix beside the
// table. Other processes then learn of the damage without having to read the same block. A note is only a
// hint: the table is verified again before the note is believed.
const noteSuffix = ".damaged"

func noteOf(table string) string { return strings.TrimSuffix(table, tableSuffix) + noteSuffix }

// noteDamage leaves a note beside the damaged table at path. It ignores errors, since the next read of the
// damaged block finds the damage again.
func noteDamage(files vfs.FS, path string) {
	if f, err := files.Create(noteOf(path), vfs.WriteCategoryUnspecified); err == nil {
		_ = f.Close()
	}
}

// verifyNoted verifies each table that some process has flagged with a ".damaged" file, and records in s any damage
// that it confirms.
func (s *survey) verifyNoted(ctx context.Context) error {
	for _, t := range s.tables {
		if _, noted := slices.BinarySearch(s.names, noteOf(t.name)); !noted {
			continue
		}
		if err := s.checkTable(t, t.verify(ctx, s.files, s.dir)); err != nil {
			return explain("read", s.dir, err)
		}
	}
	return nil
}

// salvage passes each readable change in the table to keep, and returns the key ranges that it could not
// read.
func (t table) salvage(ctx context.Context, files vfs.FS, dir string, keep func(change)) (lost []span, _ error) {
	r, err := t.open(ctx, files, dir)
	if err != nil {
		return t.loseAll(err)
	}
	defer r.Close()
	ends, err := blockEnds(ctx, r)
	if err != nil {
		return t.loseAll(err)
	}
	for from := t.keys.start; ; {
		from, err = readPoints(r, from, keep)
		if err == nil {
			break
		} else if !isDamage(err) {
			return nil, err
		}
		// The table's index gives the key range of the unreadable block, so that reading can resume after it.
		i, _ := slices.BinarySearch(ends, after([]byte(from)))
		if i >= len(ends)-1 {
			lost = append(lost, span{from, t.keys.end})
			break
		}
		lost, from = append(lost, span{from, ends[i]}), ends[i]
	}
	if err := readRangeDeletions(ctx, r, keep); err != nil {
		return t.loseAll(err)
	}
	return lost, nil
}

func (t table) loseAll(cause error) ([]span, error) {
	if !isDamage(cause) {
		return nil, cause
	}
	return []span{t.keys}, nil
}

// blockEnds reads the table's index and returns, for each data block, the key at which the block's range
// ends.
func blockEnds(ctx context.Context, r *sstable.Reader) (ends []string, _ error) {
	layout, err := r.Layout()
	if err != nil {
		return nil, err
	}
	for _, handle := range layout.Index {
		data, err := r.BlockReader().Read(ctx, block.NoReadEnv, nil, handle, blockkind.SSTableIndex, colblk.InitIndexBlockMetadata)
		if err != nil {
			return nil, err
		}
		var index colblk.IndexIter
		err = index.InitHandle(r.Comparer, data, sstable.NoTransforms)
		for ok := err == nil && index.First(); ok; ok = index.Next() {
			ends = append(ends, after(index.Separator()))
		}
		if err := errors.Join(err, index.Close()); err != nil {
			return nil, err
		}
	}
	return ends, nil
}

// readPoints passes to keep the table's changes to single keys, starting at the key from. It returns the
// first key that it has not read, so that the caller can skip a damaged block and go on.
func readPoints(r *sstable.Reader, from string, keep func(change)) (unread string, _ error) {
	it, err := r.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return from, err
	}
	defer it.Close()
	for kv := it.SeekGE([]byte(from), 0); kv != nil; kv = it.Next() {
		value, _, err := kv.Value(nil)
		if err != nil {
			return from, err
		}
		keep(change{kv.SeqNum(), kv.Kind(), kv.K.UserKey, value})
		from = after(kv.K.UserKey)
	}
	return from, it.Error()
}

func readRangeDeletions(ctx context.Context, r *sstable.Reader, keep func(change)) error {
	it, err := r.NewRawRangeDelIter(ctx, sstable.NoFragmentTransforms, sstable.NoReadEnv)
	if err != nil || it == nil {
		return err
	}
	defer it.Close()
	deleted, err := it.First()
	for ; deleted != nil; deleted, err = it.Next() {
		keep(change{deleted.LargestSeqNum(), pebble.InternalKeyKindRangeDelete, deleted.Start, deleted.End})
	}
	return err
}
