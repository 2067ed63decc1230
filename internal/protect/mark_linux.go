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

// An editor saves by writing a temporary file and renaming it into place. The temporary name is not protected,
// so a package can write to that file, or put its own there, and have the editor install it as the composition
// or the lock. No rule about names can prevent that. So a file that a package changes is marked, and a host
// refuses to load a marked file.
//
// The mark is an extended attribute. It follows the file through renames, outlasts the host, is seen by hosts
// with any state folder, and goes away with the file. No package can read or set a mark.
//
// Invariants:
//
//   - A file is marked before a package's bytes reach it, and a host that loads a file reads the mark after the
//     bytes.
//   - A mark holds the identity of its file, so a copy that an editor makes with all attributes is not marked.
//   - Whoever changes a file for a package has a [Hold] on it, from before checking its name until the change
//     is made. So if the composition is not held, only the user can be changing it.
//
// A marked file becomes trusted again in two steps:
//
//  1. The first host that refuses the file waits until it is not held, and adds a digest of its content and
//     time to the mark. The editor's own writes to the temporary file are then in the past.
//  2. The user saves the file. A save by rename makes a new file, which has no mark. A save in place makes the
//     digest differ, and a file whose digest differs is accepted.
const (
	markAttribute = "user.frockhost"
	markVersion   = "1"
	// linkMark shows that a package made a symbolic link. A link can have no extended attribute, so this value is
	// stored as the nanoseconds of the link's modification time, which nothing sets to it by accident.
	linkMark = 730_419_586
)

// A mark is the content of the extended attribute which shows that a package may have written a file. It has a
// state and, in the states exposed and refused, a digest.
type mark struct{ state, digest string }

const (
	// written is the state of a file that a package has changed, renamed or linked.
	written = "w"
	// exposed is the state of a file that a program could write directly, with no FUSE view to check the writes.
	// The digest is of the name that the file had then.
	exposed = "l"
	// refused is the state of a file that a host has refused to load as the composition or the lock file. The
	// digest is of the file's content and time at that moment.
	refused = "r"
)

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("%x", sum[:8])
}

// ProcPath returns a path that leads to the open file f, whatever has become of its name. It serves the
// system calls that do not take a descriptor that was opened with O_PATH.
func ProcPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// identity returns a text that tells f from any other file, even from a later file that reuses its inode
// number.
func identity(f *os.File) string {
	var stat unix.Statx_t
	// Statx cannot fail on a descriptor that is open.
	_ = unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat)
	return digest(stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}

// markOf reads the extended attribute which shows that a package may have written f. It returns the zero mark if f
// has no such attribute, or has one that was copied from another file.
func markOf(f *os.File) mark {
	var value [256]byte
	n, err := unix.Getxattr(ProcPath(f), markAttribute, value[:])
	if err != nil {
		return mark{}
	}
	switch fields := strings.Split(string(value[:n]), " "); {
	case len(fields) != 4 || fields[0] != markVersion:
		// An attribute in an unknown format comes from a newer release. The file then counts as written by a
		// package, since no release puts the attribute on a file that is safe to load.
		return mark{state: written}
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
	// Even its owner cannot set an extended attribute of a read-only file, so the file is made writable for a
	// moment.
	info, statErr := f.Stat()
	if statErr != nil || os.Chmod(path, info.Mode()|0o200) != nil {
		return err
	}
	return cmp.Or(unix.Setxattr(path, markAttribute, value, 0), os.Chmod(path, info.Mode()))
}

// Mark records, in an extended attribute of the regular file f, that a package is about to change, rename or link
// f. A host refuses to load a marked file as the composition or the lock file.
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
		// The link did not keep the nanoseconds that mark it, because the file system stores coarser times.
		return cmp.Or(err, error(unix.ENOTSUP))
	}
	return nil
}

func isMarkedLink(info fs.FileInfo) bool { return info.ModTime().Nanosecond() == linkMark }

// A Marker marks the files that one program changes, so that a host refuses to load such a file as the
// composition or the lock. It is safe for concurrent use.
type Marker struct {
	trusted []string
	// folders lists the folders of the trusted files, which is where an editor puts its temporary files.
	folders []string
	// earlier holds the files that were in those folders at the program's start, on a file system that has no
	// extended attributes. Only those files may be changed without a mark, since an editor's temporary file is
	// always a new one.
	earlier map[string]bool
}

// NewMarker returns a Marker that guards the trusted files, which are the composition and the lock.
func NewMarker(trusted []string) *Marker {
	m := &Marker{trusted: trusted, earlier: map[string]bool{}}
	for _, path := range trusted {
		if dir := filepath.Dir(path); !slices.Contains(m.folders, dir) {
			m.folders = append(m.folders, dir)
		}
	}
	for _, dir := range m.folders {
		if _, err := unix.Getxattr(dir, markAttribute, nil); errors.Is(err, unix.ENOTSUP) {
			// If the folder cannot be listed, none of its files is known to predate the program, so none is exempt
			// from marking.
			entries, _ := os.ReadDir(dir)
			for _, e := range entries {
				m.earlier[filepath.Join(dir, e.Name())] = true
			}
		}
	}
	return m
}

// Beside reports whether path is in the same folder as the composition or the lock file.
func (m *Marker) Beside(path string) bool { return slices.Contains(m.folders, filepath.Dir(path)) }

// IsTrusted reports whether info describes the file that is now the composition or the lock.
func (m *Marker) IsTrusted(info fs.FileInfo) bool {
	return slices.ContainsFunc(m.trusted, func(path string) bool { return isAt(path, info) })
}

// Mark records that a package changed the file f, which info describes and which has or will have the name path. A
// failure is returned only for a file in the folder of the composition or the lock file. The program must then not
// change that file or put it there.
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

// A Hold tells every host that a program may be changing certain files. The kernel ends a Hold if its host
// dies.
//
// A Hold is a read lock on the folders of the composition and the lock, at the offset that is the held file's
// inode number. Nobody can have a write lock on a folder, so taking a Hold never waits.
type Hold []*os.File

func lockOf(info fs.FileInfo, kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: int64(inodeOf(info).id.number & (1<<62 - 1)), Len: 1}
}

// Hold takes a [Hold] on the files that infos describe. The caller releases the result, even after an error.
func (m *Marker) Hold(infos ...fs.FileInfo) (h Hold, err error) {
	for _, path := range m.folders {
		dir, err := openFolder(path)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
			// A folder that cannot be opened needs no lock, since no host could open it to test for the lock
			// either.
			continue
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

// Release closes the Hold's files, which drops its locks and so tells hosts that the program's changes are over.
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

// Expose marks regular files that a program will be able to write directly, with no FUSE view to check the writes,
// and takes a [Hold] on them. A host will load such a file under the name that it has now, but not after a rename.
// The Hold keeps the files open, so that their inode numbers cannot pass to other files. The caller releases the
// Hold, even after an error.
func (m *Marker) Expose(files []*os.File) (Hold, error) {
	var infos []fs.FileInfo
	for _, f := range files {
		info, err := f.Stat()
		if err != nil {
			return files, err
		}
		infos = append(infos, info)
		if state := markOf(f).state; state != written && state != exposed {
			// The error is ignored, since marking fails only where the program cannot write the file either, or
			// where no file can be marked.
			_ = setMark(f, mark{exposed, digest(filepath.Base(f.Name()))})
		}
	}
	h, err := m.Hold(infos...)
	return append(h, files...), err
}

// awaitRelease waits briefly until no [Hold] is on the file at path, which info describes, and reports whether
// the file is free.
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
