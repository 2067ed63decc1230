package pack

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// archive packs the whole folder of an installed MCP server into the artifact a.
func (j *job) archive(ctx context.Context, a *artifact, to target) (err error) {
	// A server's folder must not hold the composition or the state folder. The pinned files would then include
	// their own lock, and the server could read the state and the secrets.
	for _, name := range []string{composition.FileName, statedir.DefaultName} {
		if _, err := os.Lstat(filepath.Join(j.member.Dir, name)); err == nil {
			return problem("the server's folder holds "+name,
				"All of the folder is pinned, and the server can read it. Install the server in a folder of its own.")
		}
	}
	a.scratch, err = os.MkdirTemp("", "frockhost-tree-")
	if err != nil {
		return err
	}
	a.file, err = os.Create(filepath.Join(a.scratch, "archive"))
	if err != nil {
		return err
	}
	if err := j.writeTree(ctx, a, to); err != nil {
		return err
	}
	a.content = a.file
	a.digest, err = blobs.Sum(io.NewSectionReader(a.file, 0, blobs.MaxSize+1))
	return err
}

// writeTree writes the archive of the server's folder to a.file. For another platform, the files that are installed for
// this one give way to a fresh install.
func (j *job) writeTree(ctx context.Context, a *artifact, to target) error {
	if to.goos+"/"+to.goarch == thisPlatform {
		return tree.Write(ctx, a.file, j.member.Dir)
	}
	foreign := filepath.Join(a.scratch, "installed")
	if err := os.Mkdir(foreign, 0o700); err != nil {
		return err
	}
	if err := j.installFor(ctx, foreign, to); err != nil {
		return err
	}
	return tree.WriteOverlaid(ctx, a.file, j.member.Dir, foreign)
}

// changedFiles names the files in which the archive a differs from the archive that the lock pins.
func (j *job) changedFiles(locked manifest.Digest, a *artifact) []string {
	before, err := j.Blobs.Open(locked)
	if err != nil {
		return []string{"A file of the folder changed. Only a state folder that holds the locked tree can say which: run verify where the lock was made.",
			"On a fresh clone, the cause may be a file that git ignores, or one that an install script made."}
	}
	defer before.Close()
	lines, err := tree.Diff(before, io.NewSectionReader(a.content, 0, blobs.MaxSize))
	if err != nil {
		return []string{fmt.Sprintf("the files cannot be compared: %v", err)}
	}
	return abridge(lines)
}
