// Package hostfs handles files that the user or a package can also change. It reads them within a
// bound, replaces them atomically, and compares their paths.
package hostfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// ReadSmall is [os.ReadFile] for a regular file of at most limit bytes, so it neither fills memory nor
// waits for a named pipe's writer. limit is a whole number of MiB. Every error is an [*fs.PathError].
func ReadSmall(path string, limit int) ([]byte, error) {
	f, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadLimited(f, limit)
}

// OpenRegular opens path for reading, and refuses anything but a regular file.
func OpenRegular(path string) (*os.File, error) {
	switch info, err := os.Stat(path); {
	case err != nil: // os.Open will fail too, with a clearer error.
	case info.IsDir():
		return nil, refusal(path, errors.New("it is a directory, not a regular file"))
	case !info.Mode().IsRegular():
		return nil, refusal(path, errors.New("it is a pipe, socket or device, not a regular file"))
	}
	return os.Open(path)
}

// ReadLimited reads f to its end, and refuses a file of more than limit bytes.
func ReadLimited(f *os.File, limit int) ([]byte, error) {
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
