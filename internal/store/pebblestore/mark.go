package pebblestore

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A loss of power may tear the end of a write-ahead log, so pebble takes the
// first record that it cannot read for the end. A changed bit, a cut or a
// missing file then reads as a shorter history, and a session that has lost its
// last events would repeat their effects. Nothing inside a log can show that it
// was cut, so the store keeps a high-water mark outside it.
//
//   - Commits are numbered from 1. Each begins with a stamp, which writes its
//     number to stampKey. So the tables say how many commits they hold, and each
//     record of a log says which commit it is.
//   - The mark is a small file that says how far commits have been acknowledged,
//     and how far synced. It is rewritten after the log has got that far, and
//     before the commit is acknowledged.
//   - The mark is synced only when it is made, so a commit costs no second fsync.
//     After a loss of power it may be behind, which accuses nobody. It fits one
//     sector, which a disk writes whole or not at all.
//   - Synced commits must always be there. The others must be there until the
//     system starts again, since only that empties the kernel's cache. The mark
//     therefore names the boot in which it was written.
//   - A stamp also says how far commits had been synced before its own. So the
//     records past a damaged one speak for it even if the mark is behind.
//
// [takeSurvey] holds the files against the mark before pebble may change them.

const (
	markName = "frockhost-mark"

	progressSize = 16
	markSize     = progressSize + len(bootID{}) + crc32.Size
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errBadMark = errors.New("it fails its checksum")
)

// A progress gives the numbers of the last commit, and of the last one that is
// known to have reached the disk. It is the value of a stamp.
type progress struct{ last, synced uint64 }

func (p progress) encode() []byte {
	b := make([]byte, 0, markSize)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, p.last), p.synced)
}

func decodeProgress(b []byte) progress {
	if len(b) < progressSize {
		return progress{}
	}
	return progress{last: binary.BigEndian.Uint64(b), synced: binary.BigEndian.Uint64(b[8:])}
}

// A bootID tells one start of the system from another. It is zero where the
// system does not say.
type bootID [16]byte

var thisBoot = sync.OnceValue(func() bootID {
	name, err := bootName()
	if err != nil || name == "" {
		return bootID{}
	}
	sum := sha256.Sum256([]byte(name))
	return bootID(sum[:])
})

// A mark is the content of the file markName.
type mark struct {
	progress
	boot bootID
}

// owed returns the number of the last commit that the files must hold.
func (m mark) owed() uint64 {
	if m.boot == thisBoot() && m.boot != (bootID{}) {
		return m.last
	}
	return m.synced
}

func (m mark) encode() []byte {
	b := append(m.progress.encode(), m.boot[:]...)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func readMark(files vfs.FS, dir string) (mark, error) {
	f, err := files.Open(files.PathJoin(dir, markName))
	if err != nil {
		return mark{}, err
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, int64(markSize)+1))
	if err != nil {
		return mark{}, err
	}
	const body = markSize - crc32.Size
	if len(b) != markSize || crc32.Checksum(b[:body], castagnoli) != binary.BigEndian.Uint32(b[body:]) {
		return mark{}, errBadMark
	}
	return mark{progress: decodeProgress(b), boot: bootID(b[progressSize:])}, nil
}

// writeMark rewrites the mark in place, which takes no new room on the disk.
func writeMark(f vfs.File, p progress) error {
	_, err := f.WriteAt(mark{p, thisBoot()}.encode(), 0)
	return err
}

// createMark makes a mark that owes nothing. It gets its name once it is whole.
func createMark(files vfs.FS, dir string) error {
	path := files.PathJoin(dir, markName)
	f, err := files.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write(mark{}.encode())
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return rename(files, path+".new", path)
}
