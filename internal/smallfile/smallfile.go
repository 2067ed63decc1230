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
	refuse := func(err error) ([]byte, error) { return nil, &fs.PathError{Op: "read", Path: path, Err: err} }
	switch info, err := os.Stat(path); {
	case err != nil: // Open says it better
	case info.IsDir():
		return refuse(errors.New("it is a directory, not a regular file"))
	case !info.Mode().IsRegular():
		return refuse(errors.New("it is a pipe, socket or device, not a regular file"))
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return refuse(fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20))
	}
	return data, nil
}
