// Package bundler builds JavaScript and TypeScript packages for a program that embeds the host. It is
// apart from package host so that only the programs that want it link esbuild.
//
// Each build starts the program again, and that process ends while packages are being initialized:
// main does not run in it, but the init functions of other packages may.
package bundler

import (
	"context"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/internal/bundle"
)

// Build is the value for host.Options.Bundler. It makes the same script as the frockhost command of
// this release does, so the two agree on a lock. It reads nothing outside dir, and runs none of the
// package's code.
func Build(ctx context.Context, dir, entry string) ([]byte, composition.Build, error) {
	return bundle.Build(ctx, dir, entry)
}
