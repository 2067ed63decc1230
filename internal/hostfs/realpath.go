package hostfs

import (
	"os"
	"path/filepath"
	"strings"
)

// RealPath returns an absolute path with its symbolic links resolved. Unlike [filepath.EvalSymlinks], it
// allows a path that does not exist.
func RealPath(path string) string {
	resolved, _ := FollowLinks(path)
	return resolved
}

// FollowLinks is like [RealPath], and also returns the path of each link that it followed.
func FollowLinks(path string) (resolved string, links []string) { return follow(path, nil) }

func follow(path string, links []string) (string, []string) {
	const separator, maxLinks = string(filepath.Separator), 40
	parent, name := filepath.Split(strings.TrimRight(path, separator))
	if parent == "" || name == "" {
		return filepath.Clean(path), links
	}
	parent, links = follow(parent, links)
	path = filepath.Join(parent, name)
	target, err := os.Readlink(path)
	if err != nil || len(links) >= maxLinks {
		return path, links
	}
	if !filepath.IsAbs(target) {
		// The path is not cleaned, because ".." after a link means the parent of the link's target.
		target = parent + separator + target
	}
	return follow(target, append(links, path))
}
