package gitrepo

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// A build may install dependencies in a checkout, in a folder such as node_modules. That folder is kept beside the
// revision, so that the next build needs no network. No commit vouches for it, so the caller must check what it builds.

// installedPath returns where the folder name of a checkout is kept.
func (c *Checkout) installedPath(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", c.revision, sum[:8])
}

// Keep moves the folder name out of the checkout, in place of any that an earlier checkout of the revision has left. It
// reports no failure, since the only loss is a download.
func (c *Checkout) Keep(name string) {
	made, kept := filepath.Join(c.Root, filepath.FromSlash(name)), c.installedPath(name)
	if info, err := os.Lstat(made); err == nil && info.IsDir() {
		_ = os.Rename(kept, made+".earlier") // It goes with the checkout.
		_ = os.Rename(made, kept)
	}
}

// Restore copies into the checkout the folder that [Checkout.Keep] has kept, and reports whether there was one.
func (c *Checkout) Restore(name string) bool {
	to := filepath.Join(c.Root, filepath.FromSlash(name))
	if os.Mkdir(to, 0o700) != nil {
		return false
	}
	if os.CopyFS(to, os.DirFS(c.installedPath(name))) != nil {
		_ = os.RemoveAll(to)
		return false
	}
	return true
}
