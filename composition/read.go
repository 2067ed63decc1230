package composition

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/smallfile"
)

// readFile reads at most limit bytes. Its errors do not repeat the path.
func readFile(path string, limit int) ([]byte, error) {
	return withoutPath(smallfile.Read(path, limit))
}

// readTrusted is readFile for the composition and the lock, which no package may have written.
func readTrusted(path string, limit int) ([]byte, error) {
	return withoutPath(protect.ReadTrusted(path, limit))
}

func withoutPath(data []byte, err error) ([]byte, error) {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, e.Err
	}
	return data, err
}

// toUTF8 undoes what editors and shells do to text: a byte order mark, CRLF,
// and the UTF-16 that Windows PowerShell redirects into files.
func toUTF8(data []byte) ([]byte, error) {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	}
	if order != nil {
		if len(data)%2 != 0 {
			return nil, errors.New("the file is cut-off UTF-16; save it as UTF-8")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
	}
	return data, nil
}

// findConflict returns the offset of the first marker of a merge conflict.
func findConflict(data []byte) (offset int, found bool) {
	for line := range bytes.Lines(data) {
		if (line[0] == '<' || line[0] == '>') && conflictMarker.Match(line) {
			return offset, true
		}
		offset += len(line)
	}
	return 0, false
}

var conflictMarker = regexp.MustCompile(`^(<{7}|>{7})([ \n]|$)`)

// positionAt returns the position of a byte offset, counting columns in characters.
func positionAt(name string, data []byte, offset int) Position {
	before := data[:min(offset, len(data))]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return Position{File: name, Line: bytes.Count(before, []byte("\n")) + 1, Column: utf8.RuneCount(line) + 1}
}
