package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/plugins/command"
	"github.com/frockhost/frockhost/plugins/files"
)

// registerBuiltins must come first in main, because the host starts this same program again to serve as each
// builtin.
func registerBuiltins() {
	host.Main(
		host.Builtin{Manifest: code.Manifest, Main: code.Main},
		host.Builtin{Manifest: command.Manifest, Main: command.Main},
		host.Builtin{Manifest: files.Manifest, Main: files.Main},
	)
}

// A lab builds and starts the programs that the benchmarks need, and owns them until close. Use it from one
// goroutine.
type lab struct {
	sources  string // sources is the path of the bench folder in the checkout.
	scratch  string
	progress io.Writer
	cleanups []func() error
}

func newLab(ctx context.Context, progress io.Writer) (*lab, error) {
	list := exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", "github.com/frockhost/frockhost/bench")
	list.Stderr = progress
	sources, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("find the benchmark's sources (run it inside the checkout): %w", err)
	}
	scratch, err := os.MkdirTemp("", "frockhost-bench-")
	if err != nil {
		return nil, err
	}
	return &lab{sources: strings.TrimSpace(string(sources)), scratch: scratch, progress: progress}, nil
}

func (l *lab) onClose(f func() error) { l.cleanups = append(l.cleanups, f) }

func (l *lab) close() (err error) {
	for _, f := range slices.Backward(l.cleanups) {
		err = errors.Join(err, f())
	}
	return errors.Join(err, os.RemoveAll(l.scratch))
}

// lock writes and locks a composition of the named plugins, and returns its path. A plugin that is named again
// gets another id and a prefix for its tools. more is added to the composition. All other settings are the
// defaults, so the sandbox is required.
func (l *lab) lock(ctx context.Context, more string, plugins ...string) (string, error) {
	dir, err := os.MkdirTemp(l.scratch, "")
	if err != nil {
		return "", err
	}
	file, text := filepath.Join(dir, composition.FileName), "version: 1\n"+more+"\npackages:\n"
	for i, name := range plugins {
		switch name {
		case plainCode:
			text += "  - {source: builtin:code, grants: {tools: ['*']}}\n"
			continue
		case pythonCode:
			text += "  - {source: builtin:code, grants: {tools: ['*']}, config: {languages: [js, py]}}\n"
			continue
		}
		id := name
		if slices.Index(plugins, name) < i {
			id += strconv.Itoa(i)
		}
		if err := l.install(ctx, name, filepath.Join(dir, id)); err != nil {
			return "", err
		}
		text += "  - source: ./" + id + "\n"
		if id != name {
			text += "    prefix: " + id + "_\n"
		}
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return "", err
	}
	_, err = host.Lock(ctx, file, nil)
	return file, err
}

// install makes dir a prebuilt package of the named plugin, with dir's name as its id. Packages are prebuilt
// so that the plugin is compiled only once.
func (l *lab) install(ctx context.Context, name, dir string) error {
	program, err := l.build(ctx, "plugin")
	if err != nil {
		return err
	}
	document, err := os.ReadFile(filepath.Join(l.sources, "plugin", name+".json"))
	if err != nil {
		return err
	}
	var fields map[string]any
	if err := json.Unmarshal(document, &fields); err != nil {
		return err
	}
	fields["id"], fields["runtime"] = filepath.Base(dir), map[string]string{"kind": "exec", "entry": name}
	document, err = json.Marshal(fields)
	return errors.Join(err, os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, manifest.FileName), document, 0o600), os.Link(program, filepath.Join(dir, name)))
}

// begin mounts the named plugins on a host that the lab will close, and starts a run.
func (l *lab) begin(ctx context.Context, opts *host.RunOptions, plugins ...string) (*host.Run, error) {
	file, err := l.lock(ctx, "", plugins...)
	if err != nil {
		return nil, err
	}
	h, r, err := open(ctx, file, opts)
	if err == nil {
		l.onClose(h.Close)
	}
	return r, err
}

// open mounts a locked composition and starts a run. The caller must close the host.
func open(ctx context.Context, file string, opts *host.RunOptions) (*host.Host, *host.Run, error) {
	h, err := host.Open(ctx, file, nil)
	if err != nil {
		return nil, nil, err
	}
	r, err := h.Begin(ctx, opts)
	if err != nil {
		return nil, nil, errors.Join(err, h.Close())
	}
	return h, r, nil
}

// openProject saves text as the project's composition, locks it, and begins a run on a host that the lab closes.
func (l *lab) openProject(ctx context.Context, project, text string) (*host.Run, error) {
	file := filepath.Join(project, composition.FileName)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return nil, err
	}
	if _, err := host.Lock(ctx, file, nil); err != nil {
		return nil, err
	}
	h, r, err := open(ctx, file, nil)
	if err != nil {
		return nil, err
	}
	l.onClose(h.Close)
	return r, nil
}

// emptyStore removes a composition's database, but leaves the plugins that have been built for it.
func emptyStore(file string) error {
	return os.RemoveAll(filepath.Join(filepath.Dir(file), ".frockhost", "store"))
}

// build compiles the program in the named folder with the flags that the host uses for plugins, and returns
// its path.
func (l *lab) build(ctx context.Context, name string) (string, error) {
	return l.compile(ctx, name, "grpcnotrace")
}

// buildHost compiles the frockhost command with the flags of a release, and returns its path.
func (l *lab) buildHost(ctx context.Context) (string, error) {
	return l.compile(ctx, "../cmd/frockhost", "")
}

func (l *lab) compile(ctx context.Context, name, tags string) (string, error) {
	program := filepath.Join(l.scratch, filepath.Base(name))
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	fmt.Fprintln(l.progress, "building", filepath.Base(name))
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-tags="+tags, "-ldflags=-s -w", "-o", program)
	cmd.Dir = filepath.Join(l.sources, name)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, out)
	}
	return program, nil
}
