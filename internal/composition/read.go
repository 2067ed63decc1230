package composition

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// readFile reads a file of at most limit bytes. Its errors leave out the path, which the caller adds.
func readFile(path string, limit int) ([]byte, error) {
	return withoutPath(hostfs.ReadSmall(path, limit))
}

// readTrusted is like readFile, and also refuses a file that a package has written. It reads the composition and
// the lock.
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
	data = charset.Decode(data)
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
