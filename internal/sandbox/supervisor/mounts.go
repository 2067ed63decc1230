//go:build linux && (amd64 || arm64)

package supervisor

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	noDevices = unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOSUID
	sealed    = noDevices | unix.MOUNT_ATTR_RDONLY
)

var attributes = map[Kind]uint64{
	WritableView: noDevices, ReadOnlyView: sealed, Frozen: sealed, Writable: noDevices, Visible: sealed, Device: unix.MOUNT_ATTR_RDONLY, Hidden: sealed,
}

// arrange makes every mount in the namespace read-only, and then applies the exceptions in mounts. Landlock
// decides which files can be opened. The mounts guard what Landlock cannot: modes, times, and paths inside a
// granted folder.
func arrange(mounts []Mount) error {
	// The mounts are made private, since otherwise whatever the host mounts later would appear here writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// The paths in mounts are cloned before everything is made read-only, while each is still writable and not yet
	// covered by another mount.
	base := uint64(sealed)
	trees := map[Mount]int{}
	for _, m := range mounts {
		if m.Path == "/" && m.Kind == Writable {
			// If the whole disk is writable, the base mounts stay writable, because a mount on top of / would
			// not be seen.
			base = noDevices
		} else if m.Kind != Hidden {
			tree, err := treeOf(m)
			if err == nil {
				trees[m] = tree
			} else if !m.mayBeMissing(err) {
				return at(m.Path, err)
			}
		}
	}
	if err := restrict("/", unix.AT_RECURSIVE, base); err != nil {
		return err
	}

	for _, m := range mounts {
		var err error
		if tree, ok := trees[m]; ok {
			err = attach(tree, m.Path)
		} else if m.Kind == Hidden {
			err = hide(m.Path, mounts)
		}
		if err != nil && !m.mayBeMissing(err) {
			return at(m.Path, err)
		}
		if m.Kind.IsView() {
			learnOwner(m.Path)
		}
	}
	return nil
}

func (m Mount) mayBeMissing(err error) bool { return m.Optional && errors.Is(err, unix.ENOENT) }

// treeOf creates the mount that m describes, not yet attached to any path, and returns its descriptor.
func treeOf(m Mount) (int, error) {
	if m.Kind.IsView() {
		return newView(attributes[m.Kind])
	}
	tree, err := clone(cmp.Or(m.Source, m.Path), attributes[m.Kind])
	if err != nil || m.Inode == 0 {
		return tree, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(tree, &stat); err != nil || stat.Ino != m.Inode {
		closeFD(tree)
		return 0, unix.ENOENT
	}
	return tree, nil
}

// hide covers path with a mount that cannot be read. That also keeps the file in place, since the kernel
// neither renames nor removes a mount point, and makes no hard link from one mount to another.
func hide(path string, all []Mount) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	source := path
	if info.IsDir() {
		return hideFolder(path, all)
	} else if info.Mode()&fs.ModeSymlink == 0 {
		// A file is covered with /dev/null, which cannot be opened on a mount that forbids devices.
		source = os.DevNull
	}
	tree, err := clone(source, attributes[Hidden])
	if err != nil {
		return err
	}
	return attach(tree, path)
}

// hideFolder covers dir with a read-only tmpfs that holds only mount points for the mounts below dir. A program
// can pass through the folder to those mounts, and sees nothing else in it.
func hideFolder(dir string, all []Mount) error {
	isFolder := map[string]bool{}
	for _, m := range all {
		if rest, err := filepath.Rel(dir, m.Path); err == nil && rest != "." && filepath.IsLocal(rest) && m.Kind != Hidden {
			if info, err := os.Stat(m.Path); err == nil {
				isFolder[m.Path] = info.IsDir()
			}
		}
	}
	if err := unix.Mount("hidden", dir, "tmpfs", 0, "mode=0755"); err != nil {
		return err
	}
	for path, folder := range isFolder {
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil && folder {
			err = os.MkdirAll(path, 0o755)
		} else if err == nil {
			err = os.WriteFile(path, nil, 0)
		}
		if err != nil {
			return err
		}
	}
	return restrict(dir, 0, sealed)
}

// clone returns a detached copy of the mounts at and below path.
func clone(path string, set uint64) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return 0, err
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: set}); err != nil {
		closeFD(tree)
		return 0, err
	}
	return tree, nil
}

// attach mounts the detached tree on path itself, even if path is a link, and closes the descriptor tree.
func attach(tree int, path string) error {
	defer closeFD(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func restrict(path string, flags uint, set uint64) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: set})
}

// mountProc mounts a /proc that shows only the program's own processes. It hides the entries that only root may
// read, since the kernel asks for no capability to read some of them.
func mountProc() error {
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	for _, e := range entries {
		info, err := e.Info()
		if err != nil || info.Mode()&0o004 != 0 && !slices.Contains([]string{"cmdline", "keys"}, e.Name()) {
			continue
		}
		if err := hide("/proc/"+e.Name(), nil); err != nil {
			return err
		}
	}
	return nil
}

// Allow adds a rule to a Landlock ruleset, which permits access to path and to all below it.
func Allow(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func at(path string, err error) error {
	if _, named := errors.AsType[*os.PathError](err); named {
		return err
	}
	return &os.PathError{Op: "mount", Path: path, Err: err}
}
