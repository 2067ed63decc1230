package gitrepo

import (
	"crypto/sha256"
	"fmt"
	"os"
)

// A signature vouches for a commit, and only a build shows which code comes of that. So that a build is not needed each
// time, its result is noted beside the revision, as an empty folder whose name holds the result's hash.

func (h *Head) notePath(result string) string {
	return fmt.Sprintf("%s-built-%x", h.path, sha256.Sum256([]byte(result)))
}

// NoteBuild records that a build of the commit has given result. It reports no failure, since the only loss is a build.
func (h *Head) NoteBuild(result string) { _ = os.Mkdir(h.notePath(result), 0o700) }

// HasBuilt reports whether [Head.NoteBuild] has recorded result.
func (h *Head) HasBuilt(result string) bool {
	_, err := os.Lstat(h.notePath(result))
	return err == nil
}
