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

// A table is one of pebble's sorted files. Its blocks have checksums, so damage
// to one is never silent, but it shows only when that block is read.
type table struct {
	name string
	// size and keys are as the manifest has them.
	size int64
	keys span
}

// A span is the keys of pebble's from start up to, and not including, end.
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

// openTable opens a table's file, if its footer gives the format that we write.
// No checksum covers that, and pebble panics when it reads one format as another.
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

// verify reads every block of the table.
func (t table) verify(ctx context.Context, files vfs.FS, dir string) error {
	r, err := t.open(ctx, files, dir)
	if err != nil {
		return err
	}
	return errors.Join(r.ValidateBlockChecksums(), r.Close())
}

// Whoever finds a damaged table leaves an empty file beside it, so that every
// other process knows without having to read the same block. The note is a hint:
// it counts only while the table really is damaged.
const noteSuffix = ".damaged"

func noteOf(table string) string { return strings.TrimSuffix(table, tableSuffix) + noteSuffix }

// noteDamage ignores errors, since the damage can be found again.
func noteDamage(files vfs.FS, path string) {
	if f, err := files.Create(noteOf(path), vfs.WriteCategoryUnspecified); err == nil {
		_ = f.Close()
	}
}

// verifyNoted verifies the tables that have a note.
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

// salvage gives keep each change in the table that can be read, and returns the
// spans in which others may have been.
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
		} else if !blamesFiles(err) {
			return nil, err
		}
		i, _ := slices.BinarySearch(ends, after([]byte(from))) // the block that from falls in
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
	if !blamesFiles(cause) {
		return nil, cause
	}
	return []span{t.keys}, nil
}

// blockEnds returns the end of each data block's span, from the table's index.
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

// readPoints reads the changes to single keys, from a key on, and returns the
// key from which it has read none.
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
