package blobs

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/frockhost/frockhost/manifest"
)

// An Entry describes a stored blob.
type Entry struct {
	Digest manifest.Digest
	Size   int64
}

// List returns the blobs in the order of their digests. It leaves out files of other names.
func (s *Store) List() ([]Entry, error) {
	files, err := os.ReadDir(s.whole)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, file := range files {
		d, err := manifest.ParseDigest("sha256:" + strings.TrimSuffix(file.Name(), ".exe"))
		if err != nil {
			continue
		}
		info, err := file.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Digest: d, Size: info.Size()})
	}
	return entries, nil
}
