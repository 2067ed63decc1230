package js

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/sdk"
)

type textFile struct{ Path, Encoding string }

func readText(ctx context.Context, f textFile) (string, error) {
	named, err := charset.Named(f.Encoding)
	if err != nil {
		return "", err
	}
	data, err := sdk.Workspace(ctx).ReadFile(f.Path)
	if err != nil {
		return "", err
	}
	text, err := named.For(data).DecodeExactly(data)
	if err != nil {
		err = fmt.Errorf(`%w; name the file's encoding, as in readText(path, {encoding: "windows-1252"}), or use readBytes`, err)
		return "", &fs.PathError{Op: "read", Path: f.Path, Err: err}
	}
	return string(text), nil
}

// A content is the data that a JavaScript package writes to a file, or expects the file to hold before the write.
type content struct {
	Bytes []byte
	// IsText says that the author gave a string. Bytes is then its UTF-8, which may not be the file's encoding.
	IsText bool
}

func (c *content) isText() bool { return c != nil && c.IsText }

func (c *content) encode(as charset.Encoding) (err error) {
	if !c.isText() {
		return nil
	}
	if as.HasMark() {
		c.Bytes = charset.Decode(c.Bytes) // The encoding adds a byte order mark, so one in the author's string is dropped.
	}
	c.Bytes, err = as.Encode(c.Bytes)
	return err
}

// encodeText converts the change's strings from UTF-8 to the encoding in which readText would read the file.
func (c fileChange) encodeText(ctx context.Context) error {
	if !c.Data.isText() && !c.Was.isText() {
		return nil
	}
	encoding, err := charset.Named(c.Encoding)
	if err != nil {
		return err
	}
	// Only a missing file matters here. Any other error in reading it is left for the write or removal to report.
	head, err := readFile(ctx, fileRange{Path: c.Path, Range: &byteRange{Length: new(int64(len(charset.Mark)))}})
	if errors.Is(err, fs.ErrNotExist) {
		encoding = encoding.ForNewFile()
	}
	encoding = encoding.For(head)
	if err := errors.Join(c.Data.encode(encoding), c.Was.encode(encoding)); err != nil {
		return &fs.PathError{Op: "write", Path: c.Path, Err: err}
	}
	return nil
}
