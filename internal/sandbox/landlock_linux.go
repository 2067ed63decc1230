//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The ruleset is built in the host and only applied in the launcher, which
// go-landlock has no way to do: it restricts the process that calls it.

const (
	accessRead    = unix.LANDLOCK_ACCESS_FS_READ_FILE
	accessWrite   = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	accessExecute = unix.LANDLOCK_ACCESS_FS_EXECUTE | accessRead

	// accessScratch leaves out executing, and making links, pipes and devices.
	accessScratch = accessRead | accessWrite | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR
)

// A fileRule allows access to a path and all below it.
type fileRule struct {
	path     string
	access   uint64
	optional bool // the path need not exist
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
		// A fixed list, since the paths that a program names are its author's choice.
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

// handled returns what a ruleset denies by default at an ABI version. The
// seccomp filter covers what the older ones lack.
func handled(abi int) unix.LandlockRulesetAttr {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1} // all of version 1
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

// handledForPrograms leaves TCP to the network namespace or the seccomp filter,
// and adds the unix sockets of processes outside.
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
		err := addRule(fd, r.path, r.access&attr.Handled_access_fs)
		if err == nil || r.optional && errors.Is(err, unix.ENOENT) {
			continue
		}
		_ = ruleset.Close()
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	return ruleset, nil
}

func addRule(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
