package install

import (
	"context"
	"path"
	"strings"
)

// IsEntryPoint reports whether a word of a server's command could be the file that [Create] chose to start it with.
func IsEntryPoint(word string) bool {
	first, _, _ := strings.Cut(path.Clean(word), "/")
	return first == nodeModules || first == sitePackages || first == launcherName
}

// Adopt records that the installed files are those of the dependency lock. It is for a folder that has been restored
// from its pinned archive, which leaves that record out. Without it, a later change of the lock could go unnoticed.
func (d *Dependencies) Adopt(ctx context.Context) error {
	if !hasPackages(d.installed()) {
		return nil
	}
	return writeStamp(ctx, d.installed(), d.lock)
}
