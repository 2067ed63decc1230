package pebblestore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
)

// Pebble's logs and manifests are files of records. Pebble's own reader stops at
// the first that it cannot read, and does not say whether more follow. This one
// goes on, which the survey and a repair both need.
//
// A file is a series of blocks, and a record is one or more chunks, none of which
// crosses the end of a block. A chunk's header is a checksum (4 bytes), a length
// (2) and a type (1). In a log the log's number (4) follows, since its file may
// be an older log's, whose chunks still lie past the end.

const blockSize = 32 << 10

// The places that a chunk can have in its record, in the order of their types.
const (
	wholeChunk = iota
	firstChunk
	middleChunk
	lastChunk
)

// A recordFile reads the records of one log or manifest.
type recordFile struct {
	// log is the log's number, or 0 for a manifest.
	log uint32
	// keep is the most bytes of each record that the reader wants.
	keep int

	// broken is set at the first bytes that are not the next chunk. Pebble
	// reads no record that follows them.
	broken bool
	// garbled is set by a chunk that is all there and fails its checksum. A
	// write that was only cut short leaves no such chunk in a new file.
	garbled bool

	record []byte
	begun  bool // whether record has its first chunk and lacks its last
}

// read lends each whole record to visit.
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

// readBlock reports whether it has met the chunk with which a log is closed. It
// looks for a chunk only where the writer would have put one: a search of every
// offset could take a stored value for a record.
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
			return false, nil // the length is wrong too, so the next block is the next known place
		}
		rest, missed = rest[end:], true
	}
	if len(bytes.TrimLeft(rest, "\x00")) > 0 { // too little for a header is padded with zeros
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

// chunkSum is the masked CRC that pebble has from LevelDB.
func chunkSum(b []byte) uint32 {
	return bits.RotateLeft32(crc32.Checksum(b, castagnoli), -15) + 0xa282ead8
}
