// Package smallfile reads a whole file that someone else may have made.
package smallfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Read is [os.ReadFile] for a regular file of at most limit bytes, a whole
// number of MiB. So it neither fills memory nor waits for a named pipe's writer.
// Every error is an [*fs.PathError].
func Read(path string, limit int) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f, limit)
}

// Open is the first half of [Read]. It opens only a regular file.
func Open(path string) (*os.File, error) {
	switch info, err := os.Stat(path); {
	case err != nil: // os.Open says it better
	case info.IsDir():
		return nil, refusal(path, errors.New("it is a directory, not a regular file"))
	case !info.Mode().IsRegular():
		return nil, refusal(path, errors.New("it is a pipe, socket or device, not a regular file"))
	}
	return os.Open(path)
}

// ReadAll is the second half of [Read].
func ReadAll(f *os.File, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, refusal(f.Name(), fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20))
	}
	return data, nil
}

func refusal(path string, err error) error { return &fs.PathError{Op: "read", Path: path, Err: err} }
