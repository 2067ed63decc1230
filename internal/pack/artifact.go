package pack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// A kind says how to make the program of a package with one kind of runtime, such as Go or JavaScript.
type kind struct {
	// produce fills in the artifact. The caller closes the artifact even if produce fails.
	produce func(*job, context.Context, *artifact, target) error
	// portable says that one artifact serves every platform.
	portable bool
}

var kinds = map[manifest.RuntimeKind]kind{
	manifest.RuntimeGo:   {produce: (*job).compile},
	manifest.RuntimeExec: {produce: (*job).prebuilt},
	manifest.RuntimeJS:   {produce: (*job).bundle, portable: true},
	manifest.RuntimeMCP:  {produce: (*job).archive, portable: true},
}

// A target is the runtime to build an artifact for, and the platform.
type target struct {
	manifest.Runtime
	goos, goarch string
}

// An artifact is a package's program, hashed but not yet stored.
type artifact struct {
	content io.ReaderAt
	file    *os.File // file is the file behind content. It is nil for a JavaScript bundle.
	digest  manifest.Digest
	build   *composition.Build // build is nil for an artifact that frockhost did not compile or bundle.
	scratch string             // scratch is a temporary folder that close removes. It may be empty.
}

func (a *artifact) close() {
	if a.file != nil {
		_ = a.file.Close()
	}
	if a.scratch != "" {
		_ = os.RemoveAll(a.scratch)
	}
}

// open makes path the artifact's file and hashes it.
func (a *artifact) open(path string) (err error) {
	a.file, err = os.Open(path)
	if err != nil {
		return err
	}
	a.content = a.file
	a.digest, err = blobs.Sum(a.file)
	return err
}

// produce returns the member's program for platform. The caller closes it.
func (j *job) produce(ctx context.Context, rt manifest.Runtime, platform string) (*artifact, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	goos, goarch, ok := strings.Cut(platform, "/")
	if !ok || goos == "" || goarch == "" {
		return nil, fmt.Errorf("platform %q is not of the form OS/ARCH, such as %s", platform, ciPlatform)
	}
	k, ok := kinds[rt.Kind]
	if !ok {
		return nil, fmt.Errorf("this host cannot build a package of runtime kind %q", rt.Kind)
	}
	a := new(artifact)
	if err := k.produce(j, ctx, a, target{rt, goos, goarch}); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (j *job) prebuilt(_ context.Context, a *artifact, to target) error {
	entry := entryFor(to.Entry, to.goos+"/"+to.goarch)
	path, info, err := locate(j.member.Dir, entry)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return problem(fmt.Sprintf("the program for %s/%s is missing: %q", to.goos, to.goarch, entry),
			"Put it in the package's folder, or correct runtime.entry in "+manifest.FileName+".")
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return problem(fmt.Sprintf("entry %q is not a file", entry),
			`The entry of an "exec" package is its program. Go sources need the runtime kind "go".`)
	case info.Size() > blobs.MaxSize:
		return fmt.Errorf("entry %q has %d bytes: %w", entry, info.Size(), blobs.ErrTooLarge)
	}
	return a.open(path)
}

// entryFor returns the path of a prebuilt program for a platform.
func entryFor(entry, platform string) string {
	goos, goarch, _ := strings.Cut(platform, "/")
	return strings.NewReplacer("${os}", goos, "${arch}", goarch).Replace(entry)
}

// locate returns the real path of a manifest's entry in the package's folder dir. It refuses symbolic links that
// lead out of dir.
func locate(dir, entry string) (string, fs.FileInfo, error) {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", nil, err
	}
	path, err := filepath.EvalSymlinks(filepath.Join(root, filepath.FromSlash(entry)))
	if err != nil {
		return "", nil, err
	}
	if _, inside := hostfs.Below(root, path); !inside {
		return "", nil, problem(fmt.Sprintf("entry %q leads out of the package's folder", entry),
			"it leads to "+path, "Copy it into the folder.")
	}
	info, err := os.Stat(path)
	return path, info, err
}

func (j *job) storeCode(m *manifest.Manifest, a *artifact) (composition.Code, error) {
	if err := j.storeBlob("manifest", m.Hash(), bytes.NewReader(m.Canonical())); err != nil {
		return composition.Code{}, err
	}
	if err := j.storeBlob("artifact", a.digest, a.content); err != nil {
		return composition.Code{}, err
	}
	return j.code(m, a.digest), nil
}

// whoWrote explains a corrupt blob.
const whoWrote = "Something other than frockhost wrote to the state folder, or the disk is failing."

// storeBlob makes sure that the blob d is stored intact, and updates the blob's time, which [Packer.Confirmed] reads.
func (j *job) storeBlob(what string, d manifest.Digest, content io.ReaderAt) error {
	state := j.Blobs.Check(d)
	if state == nil {
		// If the blob's modification time cannot be updated, the user at worst gets a needless note that the
		// sources are newer.
		_ = j.Blobs.Touch(d)
		return nil
	}
	got, err := j.Blobs.Put(io.NewSectionReader(content, 0, blobs.MaxSize+1))
	if err != nil {
		return err
	}
	if got != d {
		return problem("the "+what+" changed while it was being read", "Try again when nothing is writing to it.")
	}
	if errors.Is(state, blobs.ErrCorrupt) {
		j.warn("the stored "+what+" was corrupt, and is restored from the sources", state.Error(), whoWrote)
	}
	return nil
}
