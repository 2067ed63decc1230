package sandbox

import "os"

// placeholder is the target of a link that holds the name of a protected path
// that does not exist, since a mount needs something to sit on. It leads
// nowhere, so other programs still find no file there, and can rename one over it.
const placeholder = "/proc/frockhost-placeholder"

// IsPlaceholder reports whether path is a link that a program's sandbox has put there, and no file of the user's.
func IsPlaceholder(path string) bool {
	target, _ := os.Readlink(path)
	return target == placeholder
}
