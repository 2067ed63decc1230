package host

import (
	"crypto/sha256"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// inputs holds the hashes of a composition and of its lock. The hash of an unreadable file is zero.
type inputs struct{ file, lock [sha256.Size]byte }

func readInputs(path string) inputs {
	return inputs{sumFile(path), sumFile(strings.TrimSuffix(path, filepath.Ext(path)) + ".lock")}
}

func sumFile(path string) (sum [sha256.Size]byte) {
	const limit = 64 << 20 // This is more than a composition or a lock may hold.
	f, err := hostfs.OpenRegular(path)
	if err != nil {
		return sum
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.CopyN(hash, f, limit); errors.Is(err, io.EOF) {
		// A file that was refused because a package wrote it must be read again after any save, even an identical one.
		_, _ = io.WriteString(hash, protect.Revision(f))
		hash.Sum(sum[:0])
	}
	return sum
}
