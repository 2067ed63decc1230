package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/lifetime"
)

// A git runs the git program in a bare repository of its own.
type git struct {
	*scratch
	remote  *Remote
	program string
}

const (
	// maxListing bounds the lists of refs and of objects, which are read into memory.
	maxListing = 32 << 20
	// maxRunTime ends a download that makes progress too slowly ever to finish.
	maxRunTime = time.Hour
	// sizeInterval is how often the size of a download is measured. Git has no limit of its own.
	sizeInterval = 50 * time.Millisecond
	progressStep = 16 << 20
)

// settings override the user's configuration of git.
var settings = []string{
	"core.hooksPath=" + os.DevNull,
	"core.fsmonitor=false",
	"gc.auto=0",
	"maintenance.auto=false",
	"fetch.writeCommitGraph=false",
	"fetch.bundleURI=",
	// The download stays one file, however many objects it holds.
	"fetch.unpackLimit=1",
	// Large files are streamed, and few objects are unpacked at once.
	"core.bigFileThreshold=16m",
	"pack.threads=2",
	"credential.interactive=false",
}

// userVariable matches the variables of git that say how to reach a server. Any other could point git at another
// repository, as GIT_DIR does when frockhost runs in a hook.
var userVariable = regexp.MustCompile(`^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|EXEC_PATH|ASKPASS|SSH.*|SSL_.*|HTTP_.*|PROXY_SSL_.*)$`)

// newGit makes an empty repository with the same hash function as the object id like. It does without git init, which
// would heed the user's templates and defaults.
func (r *Remote) newGit(like string) (*git, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return nil, failure("git is needed to fetch this package, and there is no git command on the PATH",
			"Install git 2.29 or later, or use a copy of the package from a registry.")
	}
	s, err := newScratch(r.dir)
	if err != nil {
		return nil, err
	}
	config := "[core]\nbare = true\n"
	if len(like) == sha256Digits {
		config += "repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
	}
	err = errors.Join(
		os.Mkdir(filepath.Join(s.dir, "objects"), 0o700),
		os.Mkdir(filepath.Join(s.dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(s.dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600),
		os.WriteFile(filepath.Join(s.dir, "config"), []byte(config), 0o600))
	if err != nil {
		s.remove()
		return nil, err
	}
	return &git{scratch: s, remote: r, program: program}, nil
}

func (g *git) command(ctx context.Context, args []string) *exec.Cmd {
	// The user's url.insteadOf may lead from one of these protocols to another, but never to ext:: or to plain HTTP.
	protocols, config := "https:ssh:file", settings
	if strings.HasPrefix(g.remote.url, "http:") {
		// Plain HTTP is for this machine only, and a redirect could lead off it.
		protocols, config = protocols+":http", slices.Concat(config, []string{"http.followRedirects=false"})
	}
	options := []string{"--git-dir=" + g.dir}
	for _, setting := range config {
		options = append(options, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, g.program, append(options, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "GIT_") && !userVariable.MatchString(name)
	})
	// Nothing may prompt. Packages are fetched side by side, and often for an MCP client that owns the terminal.
	cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS_REQUIRE=never",
		"GIT_ALLOW_PROTOCOL="+protocols, "GIT_NO_LAZY_FETCH=1",
		// A download of a few bytes can stand for an object of any size, which git would make in memory.
		fmt.Sprintf("GIT_ALLOC_LIMIT=%d", g.remote.limits.bytes),
		"LC_ALL=C") // Failures are told apart by git's English words.
	cmd.WaitDelay = time.Second // An ssh that stays as a control master keeps git's pipes open.
	detach(cmd)
	return cmd
}

// output runs git and returns what it prints.
func (g *git) output(ctx context.Context, input string, args ...string) (string, error) {
	var out strings.Builder
	err := g.run(ctx, input, &boundedWriter{to: &out, left: maxListing}, args...)
	return out.String(), err
}

// run runs git until it ends, stalls, or has downloaded or printed too much.
func (g *git) run(ctx context.Context, input string, out *boundedWriter, args ...string) error {
	limits := g.remote.limits
	running, stop := lifetime.WithRenewableDeadline(ctx, limits.stall, maxRunTime)
	stderr := &transcript{onWrite: func() { lifetime.Renew(running) }}
	cmd := g.command(running, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), out, stderr
	var watcher sync.WaitGroup
	var overflowed bool
	watcher.Go(func() {
		overflowed = g.watchSize(running)
		stop()
	})
	err := cmd.Run()
	stop()
	watcher.Wait()

	exceeded, stalled := errors.AsType[*lifetime.ExceededError](context.Cause(running))
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case out.left < 0 || g.downloaded() > limits.bytes || overflowed:
		return limits.tooLarge()
	case out.err != nil:
		return out.err
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case stalled:
		return failure(fmt.Sprintf("git got no answer from the repository, or too slow a one, for %s", exceeded.Limit),
			"To try it by hand, run: "+g.remote.listCommand())
	}
	return g.remote.explain(err, stderr.lines())
}

// watchSize returns true as soon as the download is past its limit, or false when ctx ends.
func (g *git) watchSize(ctx context.Context) bool {
	ticker := time.NewTicker(sizeInterval)
	defer ticker.Stop()
	for last := g.downloaded(); ; {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		switch size := g.downloaded(); {
		case size > g.remote.limits.bytes:
			return true
		case size != last:
			if g.remote.Progress != nil && size/progressStep > last/progressStep {
				g.remote.Progress(size)
			}
			last = size
			lifetime.Renew(ctx)
		}
	}
}

func (g *git) downloaded() (size int64) {
	_ = filepath.WalkDir(filepath.Join(g.dir, "objects"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // Git renames and removes files as it works.
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

// A boundedWriter fails once it has been given too many bytes. That closes the pipe, and so ends the program that writes.
type boundedWriter struct {
	to   io.Writer
	left int64 // left is negative after too many bytes.
	err  error // err is the failure of the writer beneath, such as a full disk.
}

func (w *boundedWriter) Write(p []byte) (n int, _ error) {
	w.left -= int64(len(p))
	if w.left < 0 {
		return 0, io.ErrShortWrite
	}
	n, w.err = w.to.Write(p)
	return n, w.err
}
