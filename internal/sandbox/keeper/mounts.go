//go:build linux && (amd64 || arm64)

package keeper

import (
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

var attributes = map[Kind]uint64{Writable: noDevices, Visible: sealed, Device: unix.MOUNT_ATTR_RDONLY, ReadOnly: sealed, Hidden: sealed}

// arrange makes every mount read-only, and then applies the exceptions.
// Landlock decides what can be opened; this covers what Landlock cannot: modes,
// times, and paths inside a granted folder.
func arrange(mounts []Mount) error {
	// Private, or what the host mounts later would arrive writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// The copies are taken while the originals are still writable and in view.
	base := uint64(sealed)
	copies := map[Mount]int{}
	for _, m := range mounts {
		if m.Path == "/" && m.Kind == Writable {
			base = noDevices // a mount on top of the root would not be seen
		} else if !m.Kind.guard() {
			tree, err := clone(m.Path, attributes[m.Kind])
			if err != nil {
				return at(m.Path, err)
			}
			copies[m] = tree
		}
	}
	if err := restrict("/", unix.AT_RECURSIVE, base); err != nil {
		return err
	}

	for _, m := range mounts {
		var err error
		if tree, ok := copies[m]; ok {
			err = attach(tree, m.Path)
		} else if m.Kind.guard() && !m.Absent {
			err = guard(m, mounts)
		}
		if err != nil {
			return at(m.Path, err)
		}
	}
	return nil
}

// guard mounts over m's path. The kernel neither renames nor removes a mount
// point, and makes no hard link from one mount to another.
func guard(m Mount, all []Mount) error {
	info, err := os.Lstat(m.Path)
	if err != nil {
		return err
	}
	source := m.Path
	if m.Kind == Hidden && info.IsDir() {
		return hideFolder(m.Path, all)
	} else if m.Kind == Hidden && info.Mode()&fs.ModeSymlink == 0 {
		source = os.DevNull // which does not open where devices are off
	}
	tree, err := clone(source, attributes[m.Kind])
	if err != nil {
		return err
	}
	return attach(tree, m.Path)
}

// hideFolder covers dir with one that a walk can pass through, and that holds only
// places for the mounts below it.
func hideFolder(dir string, all []Mount) error {
	isFolder := map[string]bool{}
	for _, m := range all {
		if rest, err := filepath.Rel(dir, m.Path); err == nil && rest != "." && filepath.IsLocal(rest) && !m.Kind.guard() {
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

// attach mounts tree on path itself, even if that is a link, and closes it.
func attach(tree int, path string) error {
	defer closeFD(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func restrict(path string, flags uint, set uint64) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: set})
}

// mountProc shows the family's processes only. What the kernel keeps for root
// is hidden, since some of it asks for no capability.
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
		if err := guard(Mount{Path: "/proc/" + e.Name(), Kind: Hidden}, nil); err != nil {
			return err
		}
	}
	return nil
}

// allowProc adds the one rule that the host cannot, having another /proc.
func allowProc() error {
	fd, err := unix.Open("/proc", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rulesetFD, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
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
