package protect

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An editor saves by writing a temporary file and renaming it into place. The temporary name is not
// protected, so a package can write to that file, or put its own there, and have the editor install it
// as the composition or the lock. No rule about names can prevent that. So a file that a package changes
// is marked, and a host refuses to load a marked file.
//
// The mark is an extended attribute. It follows the file through renames, outlasts the host, is seen
// by hosts with any state folder, and goes away with the file. No package can read or set one.
//
// Invariants:
//
//   - A file is marked before a package's bytes reach it, and a loader reads the mark after the bytes.
//   - A mark names its file, so a copy that an editor makes with all attributes is not marked.
//   - Whoever changes a file for a package holds it, from before judging its name until the change is made.
//     A file that is the composition and is not held can therefore be changed only by the user.
//
// The steps by which a file is trusted again:
//
//  1. The first host that refuses the file waits until it is not held, and adds to the mark a digest
//     of its content and its time. The editor's own writes to the temporary file are then in the past.
//  2. The user saves it. A save by rename makes a new file, which has no mark. A save in place makes
//     the digest differ, and that is accepted.
const (
	markAttribute = "user.frockhost"
	markVersion   = "1"
	// linkMark stands in for a mark on a symbolic link, which can have no attribute. It is the
	// nanoseconds of the link's time, which nothing changes by accident.
	linkMark = 730_419_586
)

// A mark is the state of a file, and for two of the states a digest.
type mark struct{ state, digest string }

const (
	written = "w" // a package has changed it or given it a name
	lent    = "l" // a program could write it, unobserved, while it had the name in the digest
	refused = "r" // a host has refused it as the digest describes it
)

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("%x", sum[:8])
}

// ProcPath returns a path that leads to the open file f, whatever has become of its name. It serves the
// system calls that do not take a descriptor that was opened with O_PATH.
func ProcPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// identity tells f from any other file, also from a later one that has its number.
func identity(f *os.File) string {
	var stat unix.Statx_t
	_ = unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat) // an open file has a status
	return digest(stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}

// markOf returns the zero mark if f has none of its own.
func markOf(f *os.File) mark {
	var value [256]byte
	n, err := unix.Getxattr(ProcPath(f), markAttribute, value[:])
	if err != nil {
		return mark{}
	}
	switch fields := strings.Split(string(value[:n]), " "); {
	case len(fields) != 4 || fields[0] != markVersion:
		return mark{state: written} // a newer release made it, and no release marks a file that is safe
	case fields[1] != identity(f):
		return mark{}
	default:
		return mark{fields[2], fields[3]}
	}
}

func setMark(f *os.File, m mark) error {
	path, value := ProcPath(f), []byte(strings.Join([]string{markVersion, identity(f), m.state, m.digest}, " "))
	err := unix.Setxattr(path, markAttribute, value, 0)
	if !errors.Is(err, unix.EACCES) {
		return err
	}
	// Even its owner cannot set an attribute of a read-only file.
	info, statErr := f.Stat()
	if statErr != nil || os.Chmod(path, info.Mode()|0o200) != nil {
		return err
	}
	return cmp.Or(unix.Setxattr(path, markAttribute, value, 0), os.Chmod(path, info.Mode()))
}

// Mark notes that a package is about to change the regular file f, or to give it a name.
func Mark(f *os.File) error {
	if markOf(f).state == written {
		return nil
	}
	return setMark(f, mark{state: written})
}

func markLink(link *os.File, info fs.FileInfo) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(info.ModTime().Unix()*1e9 + linkMark)}
	if err := unix.UtimesNanoAt(int(link.Fd()), "", times, unix.AT_EMPTY_PATH); err != nil {
		return err
	}
	if now, err := link.Stat(); err != nil || !isMarkedLink(now) {
		return cmp.Or(err, error(unix.ENOTSUP)) // the file system keeps coarser times
	}
	return nil
}

func isMarkedLink(info fs.FileInfo) bool { return info.ModTime().Nanosecond() == linkMark }

// A Marker marks and holds files for one program. It is safe for concurrent use.
type Marker struct {
	trusted []string
	folders []string // of the trusted files, where an editor puts its temporary ones
	// earlier holds the files that were in those folders at the start, where the file system keeps no
	// attributes. Only they may be changed unmarked, since an editor's temporary file is a new one.
	earlier map[string]bool
}

// NewMarker returns a Marker that guards the trusted files.
func NewMarker(trusted []string) *Marker {
	m := &Marker{trusted: trusted, earlier: map[string]bool{}}
	for _, path := range trusted {
		if dir := filepath.Dir(path); !slices.Contains(m.folders, dir) {
			m.folders = append(m.folders, dir)
		}
	}
	for _, dir := range m.folders {
		if _, err := unix.Getxattr(dir, markAttribute, nil); errors.Is(err, unix.ENOTSUP) {
			entries, _ := os.ReadDir(dir) // what cannot be listed stays closed
			for _, e := range entries {
				m.earlier[filepath.Join(dir, e.Name())] = true
			}
		}
	}
	return m
}

// Beside reports whether path is in the folder of a trusted file.
func (m *Marker) Beside(path string) bool { return slices.Contains(m.folders, filepath.Dir(path)) }

// IsTrusted reports whether info describes the file that is now the composition or the lock.
func (m *Marker) IsTrusted(info fs.FileInfo) bool {
	return slices.ContainsFunc(m.trusted, func(path string) bool { return isAt(path, info) })
}

// Mark marks f, which info describes and which has or will have the name path. It fails only for a file
// beside a trusted one, which the program must then not change or put there.
func (m *Marker) Mark(f *os.File, info fs.FileInfo, path string) error {
	var err error
	if info.Mode().IsRegular() {
		err = Mark(f)
	} else if info.Mode()&fs.ModeSymlink != 0 && m.Beside(path) {
		err = markLink(f, info)
	}
	if !m.Beside(path) || m.earlier[path] {
		return nil
	}
	return err
}

// A Hold says to every host that a program may be changing some files. The kernel ends it if the host dies.
//
// It is a read lock on each trusted file's folder, at the offset that is the file's number. Nobody can
// have a write lock on a folder, so taking a Hold never waits.
type Hold []*os.File

func lockOf(info fs.FileInfo, kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: int64(inodeOf(info).id.number & (1<<62 - 1)), Len: 1}
}

// Hold holds the files that infos describe. The caller releases the result, even after an error.
func (m *Marker) Hold(infos ...fs.FileInfo) (h Hold, err error) {
	for _, path := range m.folders {
		dir, err := openFolder(path)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
			continue // no host can look for a Hold there either
		} else if err != nil {
			return h, err
		}
		h = append(h, dir)
		for _, info := range infos {
			if err := unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, lockOf(info, unix.F_RDLCK)); err != nil {
				return h, err
			}
		}
	}
	return h, nil
}

// Release ends the Hold.
func (h Hold) Release() {
	for _, f := range h {
		_ = f.Close()
	}
}

func openFolder(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Lend marks and holds regular files that a program will be able to write with no view in between. Such
// a file is still trusted under the name that it has now. The Hold takes over the files, which keeps
// their numbers from passing to others. The caller releases it, even after an error.
func (m *Marker) Lend(files []*os.File) (Hold, error) {
	var infos []fs.FileInfo
	for _, f := range files {
		info, err := f.Stat()
		if err != nil {
			return files, err
		}
		infos = append(infos, info)
		if state := markOf(f).state; state != written && state != lent {
			// This fails where the program cannot write the file either, or no file can be marked.
			_ = setMark(f, mark{lent, digest(filepath.Base(f.Name()))})
		}
	}
	h, err := m.Hold(infos...)
	return append(h, files...), err
}

// awaitRelease reports whether the file at path, which info describes, is not held or soon ceases to be.
func awaitRelease(path string, info fs.FileInfo) bool {
	folder, _ := filepath.Split(path)
	dir, err := openFolder(folder + ".")
	if err != nil {
		return false
	}
	defer dir.Close()
	for range 50 {
		lock := lockOf(info, unix.F_WRLCK)
		if err := unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, lock); err != nil || lock.Type == unix.F_UNLCK {
			return err == nil
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

func inodeOf(info fs.FileInfo) inode {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return inode{}
	}
	//nolint:unconvert // The types of the fields depend on the architecture.
	return inode{id: fileID{uint64(stat.Dev), stat.Ino}, names: uint64(stat.Nlink), changed: time.Unix(stat.Ctim.Unix())}
}
