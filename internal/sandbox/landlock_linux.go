//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/supervisor"
)

// A Landlock ruleset is built in the host and applied in the launcher. The go-landlock library cannot do that,
// since it restricts only the process that calls it.

const (
	accessRead    = unix.LANDLOCK_ACCESS_FS_READ_FILE
	accessWrite   = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	accessExecute = unix.LANDLOCK_ACCESS_FS_EXECUTE | accessRead

	// accessScratch is what a plugin may do in its temporary folder. It leaves out executing files and making
	// links, pipes and devices.
	accessScratch = accessRead | accessWrite | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR
)

// A fileRule allows access to a path and all below it.
type fileRule struct {
	path   string
	access uint64
	// optional is set if the rule is to be skipped when its path does not exist.
	optional bool
}

// pluginFiles lists what a plugin may open.
func pluginFiles(c Command, dynamic bool) []fileRule {
	rules := []fileRule{
		{path: "/proc/self/fd/" + strconv.Itoa(int(c.Program.Fd())), access: accessExecute},
		{path: c.Dir, access: accessScratch},
		{path: "/dev/null", access: accessRead | accessWrite, optional: true},
		{path: "/dev/urandom", access: accessRead, optional: true},
	}
	if dynamic {
		// A dynamically linked plugin may load libraries from a fixed list of folders. The paths that the
		// program itself names are not used, since its author chose them.
		for _, dir := range []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib"} {
			rules = append(rules, fileRule{path: dir, access: accessExecute, optional: true})
		}
		rules = append(rules, fileRule{path: "/etc/ld.so.cache", access: accessRead, optional: true})
	}
	return rules
}

func landlockABI() (int, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, errno
	}
	return int(abi), nil
}

// handled returns the kinds of access that a plugin's ruleset denies by default, at a version of Landlock's
// ABI. The seccomp filter covers what the older versions cannot deny.
func handled(abi int) unix.LandlockRulesetAttr {
	// The bits below REFER are all the kinds of file access that version 1 of Landlock knows.
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	if abi >= 2 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= 3 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= 4 {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= 5 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if abi >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	return attr
}

// handledForPrograms is like handled, for an existing program. It leaves TCP to the network namespace or the
// seccomp filter, and also denies connecting to the unix sockets of processes outside the sandbox.
func handledForPrograms(abi int) unix.LandlockRulesetAttr {
	attr := handled(abi)
	attr.Handled_access_net = 0
	if abi >= abiUnixSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	return attr
}

// newRuleset returns a ruleset that allows only what rules name.
func newRuleset(attr unix.LandlockRulesetAttr, rules []fileRule) (*os.File, error) {
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, errno
	}
	ruleset := os.NewFile(fd, "landlock ruleset")
	for _, r := range rules {
		err := supervisor.Allow(fd, r.path, r.access&attr.Handled_access_fs)
		if err == nil || r.optional && errors.Is(err, unix.ENOENT) {
			continue
		}
		_ = ruleset.Close()
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	return ruleset, nil
}
