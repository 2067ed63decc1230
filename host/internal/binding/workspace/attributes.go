//go:build linux || darwin

package workspace

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// contentAttributes names the extended attributes that belong to a file's old content, such as its signature or
// the capabilities that it runs with, and so must not be copied to new content.
var contentAttributes = []string{"security.capability", "security.ima", "security.evm"}

const accessList = "system.posix_acl_access"

// copyAttributes gives a new file the extended attributes of the file that it will replace. It fails if a "user."
// attribute or the POSIX access control list would be lost. Other system attributes are copied where the system
// allows that.
func copyAttributes(to, from *os.File) error {
	list, err := sized(func(buf []byte) (int, error) { return unix.Flistxattr(int(from.Fd()), buf) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	} else if err != nil {
		return fmt.Errorf("its extended attributes cannot be listed: %w", err)
	}
	names := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
	// Copying the POSIX access control list may take away the right to set further extended attributes, so "user."
	// attributes are copied before "system." ones.
	slices.Sort(names)
	for _, name := range slices.Backward(names) {
		if slices.Contains(contentAttributes, name) {
			continue
		}
		users, flags := strings.HasPrefix(name, "user."), 0
		if users {
			// The new file already has the extended attribute which records that a package wrote it. XATTR_CREATE
			// keeps an attribute of the old file from overwriting that one.
			flags = unix.XATTR_CREATE
		}
		value, err := sized(func(buf []byte) (int, error) { return unix.Fgetxattr(int(from.Fd()), name, buf) })
		if err == nil {
			err = unix.Fsetxattr(int(to.Fd()), name, value, flags)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) && (users || name == accessList) {
			return fmt.Errorf("its extended attribute %q cannot be kept, so it is unchanged: %w", name, err)
		}
	}
	return nil
}

// sized calls get twice, first with no buffer to learn the size of a value, and then to read the value.
func sized(get func([]byte) (int, error)) ([]byte, error) {
	size, err := get(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buf := make([]byte, size)
	size, err = get(buf)
	if err != nil {
		return nil, err
	}
	return buf[:size], nil
}
