package pebblestore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
)

// Pebble's logs and manifests are files of records. Pebble's own reader stops at the first record that it
// cannot read, and does not say whether more follow. The reader in this file goes on past damage, which both
// checking and repairing need.
//
// A file is a series of blocks, and a record is one or more chunks, none of which crosses the end of a block.
// A chunk's header is a checksum (4 bytes), a length (2) and a type (1). In a log, the log's number (4)
// follows, because pebble reuses the files of old logs, whose chunks then still lie past the new log's end.

const blockSize = 32 << 10

// A chunk is a whole record, or the first, a middle or the last part of one. The order is that of pebble's
// chunk types.
const (
	wholeChunk = iota
	firstChunk
	middleChunk
	lastChunk
)

// A recordFile reads the records of one log or manifest.
type recordFile struct {
	// log is the number of the write-ahead log that is being read, or 0 for a manifest.
	log uint32
	// keep is how many bytes from the start of each record the caller wants. The rest is dropped.
	keep int

	// broken is set once the reader meets bytes that are not the expected next chunk. Pebble itself would
	// read no record after that point.
	broken bool
	// garbled is set once a chunk of full length fails its checksum. That shows damage, because in a new file
	// an interrupted write leaves only a short chunk.
	garbled bool

	record []byte
	begun  bool // begun says that record has its first chunk and still lacks its last.
}

// read calls visit with each complete record in r. A record is valid only during that call.
func (f *recordFile) read(r io.Reader, visit func(record []byte) error) error {
	block := make([]byte, blockSize)
	for {
		n, err := io.ReadFull(r, block)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		closed, err := f.readBlock(block[:n], visit)
		if err != nil || closed || n < blockSize {
			return err
		}
	}
}

// readBlock reads the chunks of one block, and reports whether it met the chunk that marks the end of a log.
// It looks for a chunk only where the writer would have put one, because a search of every offset could
// mistake a stored value for a record.
func (f *recordFile) readBlock(rest []byte, visit func([]byte) error) (closed bool, err error) {
	header, firstType := 7, byte(1)
	if f.log != 0 {
		header, firstType = 11, 5
	}
	for missed := false; len(rest) >= header; {
		sum, end, place := binary.LittleEndian.Uint32(rest), header+int(binary.LittleEndian.Uint16(rest[4:])), rest[6]-firstType
		log := uint32(0)
		if f.log != 0 {
			log = binary.LittleEndian.Uint32(rest[7:])
		}
		if log == f.log+1 && end == header && sum == 0 {
			return true, nil
		}
		whole := end <= len(rest)
		if whole && place <= lastChunk && log == f.log && sum == chunkSum(rest[6:end]) {
			if err := f.add(place, rest[header:end], visit); err != nil {
				return false, err
			}
			rest, missed = rest[end:], false
			continue
		}
		f.broken, f.begun = true, false
		f.garbled = f.garbled || whole && sum != 0
		if !whole || missed {
			return false, nil // The chunk's length cannot be trusted either, so reading resumes at the next block.
		}
		rest, missed = rest[end:], true
	}
	// The writer pads the end of a block with zeros when no header fits there, so anything else is damage.
	if len(bytes.TrimLeft(rest, "\x00")) > 0 {
		f.broken = true
	}
	return false, nil
}

func (f *recordFile) add(place byte, chunk []byte, visit func([]byte) error) error {
	begins := place == wholeChunk || place == firstChunk
	f.broken = f.broken || begins == f.begun
	if begins {
		f.record = f.record[:0]
	} else if !f.begun {
		return nil
	}
	f.record = append(f.record, chunk[:min(len(chunk), f.keep-len(f.record))]...)
	f.begun = place == firstChunk || place == middleChunk
	if f.begun {
		return nil
	}
	return visit(f.record)
}

// chunkSum returns a chunk's checksum, which is the masked CRC that pebble inherited from LevelDB.
func chunkSum(b []byte) uint32 {
	return bits.RotateLeft32(crc32.Checksum(b, castagnoli), -15) + 0xa282ead8
}
