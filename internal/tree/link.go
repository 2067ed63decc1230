package tree

// LinkTarget returns the clean form of what a link at name was written to lead to, and reports whether that is a place
// in the same tree. Both paths have forward slashes.
func LinkTarget(name, written string) (target string, inside bool) {
	target = cleanTarget(written)
	return target, written != "" && staysInside(name, target)
}
