//go:build linux && (amd64 || arm64)

package supervisor

import (
	"cmp"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// newView returns a detached FUSE mount, and sends the host the device on which to serve it. The kernel
// requires that the device be opened in the namespace that mounts it. The supervisor keeps no copy of the
// device, so requests to the view fail as soon as the host is gone.
func newView(attributes uint64) (int, error) {
	const path = "/dev/fuse"
	device, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer closeFD(device)
	config, err := unix.Fsopen("fuse", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer closeFD(config)
	err = cmp.Or(
		unix.FsconfigSetString(config, "source", "frockhost"),
		unix.FsconfigSetString(config, "fd", strconv.Itoa(device)),
		unix.FsconfigSetString(config, "rootmode", strconv.FormatInt(unix.S_IFDIR, 8)),
		unix.FsconfigSetString(config, "user_id", strconv.Itoa(os.Geteuid())),
		unix.FsconfigSetString(config, "group_id", strconv.Itoa(os.Getegid())),
		unix.FsconfigCreate(config),
	)
	if err != nil {
		return 0, err
	}
	tree, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, int(attributes))
	if err != nil {
		return 0, err
	}
	return tree, send(device)
}

// learnOwner makes the kernel ask a view who owns its top folder. Until it has asked, the kernel takes the
// owner to be root, who does not exist in an ordinary user's namespace, and so it refuses every change in that
// folder.
func learnOwner(view string) {
	// The stat fails only for the view that tests whether FUSE works, which nobody serves.
	_ = unix.Stat(view, new(unix.Stat_t))
}

// send passes a copy of a descriptor to the host over the control socket.
func send(fd int) error { return unix.Sendmsg(controlFD, []byte{0}, unix.UnixRights(fd), nil, 0) }
