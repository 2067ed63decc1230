package pack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/modfile"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// A builder bounds the builds that run at once. Its zero value is ready.
type builder struct {
	once  sync.Once
	slots chan struct{}

	mu    sync.Mutex
	found *toolchain // found caches the toolchain. A failure to find one is not cached, since the user may yet install Go.
}

// maxBuilds returns how many Go builds may run at once. The number is low because one build already uses every
// core, and builds that start together each compile the dependencies that they share.
func maxBuilds() int { return min(max(runtime.GOMAXPROCS(0)/2, 1), 4) }

// acquire waits for a turn to build. The caller ends it with release.
func (b *builder) acquire(ctx context.Context) error {
	b.once.Do(func() { b.slots = make(chan struct{}, maxBuilds()) })
	select {
	case b.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *builder) release() { <-b.slots }

func (b *builder) toolchain(ctx context.Context) (*toolchain, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var err error
	if b.found == nil {
		b.found, err = findToolchain(ctx)
	}
	return b.found, err
}

// compile builds the Go main package in the manifest's entry folder, and puts the program in the artifact a.
func (j *job) compile(ctx context.Context, a *artifact, to target) error {
	entry, goos, goarch := to.Entry, to.goos, to.goarch
	const remedy = `The entry of a "go" package is the folder of its main package, such as ".".`
	dir, info, err := locate(j.member.Dir, entry)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return problem(fmt.Sprintf("entry %q is not a folder", entry), remedy)
	}
	if err != nil {
		return err
	}
	if err := j.builder.acquire(ctx); err != nil {
		return err
	}
	defer j.builder.release()
	t, err := j.builder.toolchain(ctx)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(t.tmp, "frockhost-build-")
	if err != nil {
		return err
	}
	a.scratch = scratch
	scratch, err = filepath.Abs(scratch)
	if err != nil {
		return err
	}

	j.progress(fmt.Sprintf("building %s for %s/%s", j.id, goos, goarch))
	program := filepath.Join(scratch, "program")
	cmd := j.goCommand(ctx, t, dir, slices.Concat([]string{"build"}, buildFlags, []string{"-o", program, "."})...)
	// GOTMPDIR puts go's work folder inside the scratch folder, so a build that is killed leaves nothing behind.
	cmd.Env = append(cmd.Env, "GOOS="+goos, "GOARCH="+goarch, "GOTMPDIR="+scratch)
	out, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return problem(fmt.Sprintf("the build for %s/%s failed", goos, goarch), j.explainBuild(out, err)...)
	}
	if err := a.open(program); err != nil {
		return err
	}
	if isArchive(a.file) {
		return problem(fmt.Sprintf("entry %q is a library, not a main package", entry), remedy)
	}
	a.build = &composition.Build{Recipe: recipe, Go: t.version}
	return nil
}

// isArchive reports whether f is an archive, which is what go build writes for a package other than main.
func isArchive(f *os.File) bool {
	const magic = "!<arch>\n"
	var head [len(magic)]byte
	_, err := f.ReadAt(head[:], 0)
	return err == nil && string(head[:]) == magic
}

// buildRemedies explain the failures that come from frockhost's fixed build settings, and that the user's own go
// build may not have.
var buildRemedies = []struct{ symptom, remedy string }{
	{"GOTOOLCHAIN=local", "A package cannot make frockhost download a toolchain. Install a newer Go, or choose one with GOTOOLCHAIN=goVERSION."},
	{"build constraints exclude all Go files", "Packages are built without cgo, and with no build tag but grpcnotrace."},
	{"go.mod file not found", "A package belongs to a Go module. In its folder, run: go mod init NAME && go mod tidy"},
	{"missing go.sum entry", "frockhost never changes go.mod or go.sum. In the package's folder, run: go mod tidy"},
	{"no required module provides", "Builds ignore go.work, so go.mod must require or replace every module."},
}

func (j *job) explainBuild(out []byte, err error) []string {
	lines := outputLines(out)
	if len(lines) == 0 {
		return []string{"go build: " + err.Error()}
	}
	if j.Offline && bytes.Contains(out, []byte("GOPROXY=off")) {
		return append(lines, "Nothing is downloaded while offline. With a network, run: frockhost fetch")
	}
	for _, r := range buildRemedies {
		if bytes.Contains(out, []byte(r.symptom)) {
			return append(lines, r.remedy)
		}
	}
	return lines
}

// absolutePath matches the absolute paths of every system, not just this one.
var absolutePath = regexp.MustCompile(`^([A-Za-z]:)?[/\\]`)

// warnAboutAbsoluteReplaces warns of each replace directive with an absolute path in the package's go.mod. If go.mod
// cannot be read it says nothing, since the build reports that.
func (j *job) warnAboutAbsoluteReplaces(rt manifest.Runtime) {
	if rt.Kind != manifest.RuntimeGo {
		return
	}
	dir, _, err := locate(j.member.Dir, rt.Entry)
	if err != nil {
		return
	}
	mod, err := enclosingModule(dir)
	if err != nil {
		return
	}
	for _, r := range mod.Replace {
		if absolutePath.MatchString(r.New.Path) {
			j.warn(fmt.Sprintf("go.mod replaces %s with an absolute path, so the lock may not verify on another machine", r.Old.Path),
				fmt.Sprintf("%s:%d: %s", mod.Syntax.Name, r.Syntax.Start.Line, r.New.Path),
				"The path becomes part of the program. Keep that module in your repository and use a relative path.")
		}
	}
}

// maxInspected bounds the size of a file that is read only to explain a warning or an error.
const maxInspected = 16 << 20

func enclosingModule(dir string) (*modfile.File, error) {
	for {
		path := filepath.Join(dir, "go.mod")
		data, err := hostfs.ReadSmall(path, maxInspected)
		if err == nil {
			return modfile.Parse(path, data, nil)
		}
		parent := filepath.Dir(dir)
		if !errors.Is(err, fs.ErrNotExist) || parent == dir {
			return nil, err
		}
		dir = parent
	}
}

// embeddedCRLF returns a text file with CRLF line endings that the package
// embeds from a local module. Unlike Go source, such a file enters the program
// byte for byte, so git's conversion changes the digest.
func (j *job) embeddedCRLF(ctx context.Context, entry string) (path string, ok bool) {
	dir, _, err := locate(j.member.Dir, entry)
	if err != nil {
		return "", false
	}
	t, err := j.builder.toolchain(ctx)
	if err != nil {
		return "", false
	}
	const format = `{{if and .Module (or .Module.Main .Module.Replace)}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	out, err := j.goCommand(ctx, t, dir, "list", "-buildvcs=false", "-deps", "-f", format, ".").Output()
	if err != nil {
		return "", false
	}
	for line := range strings.Lines(string(out)) {
		path := filepath.Clean(strings.TrimSpace(line))
		data, err := hostfs.ReadSmall(path, maxInspected)
		if err == nil && bytes.Contains(data, []byte("\r\n")) && bytes.IndexByte(data, 0) < 0 {
			return path, true
		}
	}
	return "", false
}
