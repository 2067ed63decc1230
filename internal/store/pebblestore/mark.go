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

// A loss of power may tear the end of a write-ahead log, so pebble takes the first record that it cannot read
// for the end. A changed bit, a truncation or a missing file then reads as a shorter history, and a session
// that has lost its last events would repeat their effects. Nothing inside a log can show that the log was
// truncated, so the store keeps a high-water mark outside it. The invariants are:
//
//   - Commits are numbered from 1. The first write of each commit, called its stamp, sets stampKey to that
//     number. So the tables show how many commits they hold, and each log record shows which commit it is.
//   - The mark is a small file with the numbers of the last acknowledged commit and the last synced one.
//     It is rewritten after a commit has reached the log, and before the commit is acknowledged.
//   - The mark is synced only when it is created, so a commit costs no second fsync. After a loss of power
//     the mark may be behind the log, which is not damage. The mark fits in one sector, which a disk writes
//     whole or not at all.
//   - Synced commits must always be in the files. Unsynced commits must be there until the system restarts,
//     since only a restart empties the kernel's cache. The mark therefore names the boot that wrote it.
//   - A stamp also holds the number of the last commit that was synced before it. So even if the mark is
//     behind, the records after a damaged record can prove that the damaged one had been synced.
//
// [takeSurvey] compares the files with the mark before pebble may change them.

const (
	markName = "frockhost-mark"

	progressSize = 16
	markSize     = progressSize + len(bootID{}) + crc32.Size
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errBadMark = errors.New("it fails its checksum")
)

// A progress holds the number of the last commit, and the number of the last commit that is known to be on
// the disk. Each commit's stamp and the high-water mark both store one.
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

// A bootID tells one boot of the operating system from another. It is zero on systems that offer no such id.
type bootID [16]byte

var thisBoot = sync.OnceValue(func() bootID {
	name, err := bootName()
	if err != nil || name == "" {
		return bootID{}
	}
	sum := sha256.Sum256([]byte(name))
	return bootID(sum[:])
})

// A mark is the content of the high-water mark's file: how far commits had got, and in which boot.
type mark struct {
	progress
	boot bootID
}

// required returns the number of the last commit that the database's files must hold. After a reboot, only
// synced commits are required.
func (m mark) required() uint64 {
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

// writeMark rewrites the high-water mark in place, which needs no free space on the disk.
func writeMark(f vfs.File, p progress) error {
	_, err := f.WriteAt(mark{p, thisBoot()}.encode(), 0)
	return err
}

// createMark creates a high-water mark that requires no commits. The file is written under another name and
// then renamed, so a crash never leaves half a mark.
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
