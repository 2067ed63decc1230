package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/text"
)

// A tool is npm or uv, with an empty folder to start in. Both look for settings in the folder that they start in and
// above it, and so do the version managers that stand in for them, so that folder is never the project's.
type tool struct {
	name string
	path string
	dir  string
	// cache is for the tool's downloads. In the user's own cache they could be neither bounded nor removed.
	cache string
	// target is the folder that the tool installs in, or "".
	target string
	env    []string
	folder *process.Folder
}

// openTool finds the program called name. remedy says how to install it. The caller closes the tool.
func openTool(name, remedy string) (*tool, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, problem(name+" is needed to install this package, and it is not on the PATH", remedy,
			"An editor's PATH is often shorter than a shell's. Then run this once in a shell: frockhost fetch")
	}
	folder, err := process.NewFolder(hclog.NewNullLogger())
	if err != nil {
		return nil, err
	}
	t := &tool{
		name: name, path: path, env: os.Environ(), folder: folder,
		dir: filepath.Join(folder.Path(), "work"), cache: filepath.Join(folder.Path(), "cache"),
	}
	if err := os.Mkdir(t.dir, 0o700); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *tool) close() { _ = t.folder.Remove() } // A later command removes a folder that is left.

// An output is what a tool has printed.
type output struct{ stdout, stderr string }

// A runError is the error of a tool that has exited with a failure.
type runError struct{ stderr string }

func (f *runError) Error() string { return strings.TrimSpace(f.stderr) }

// run runs the tool to its end, or until it has written too much. The tool gets none of this process's streams, which may carry MCP.
func (t *tool) run(ctx context.Context, args ...string) (output, error) {
	limited, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() { limitGrowth(limited, stop, []string{t.folder.Path(), t.target}) })

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(limited, t.path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.dir, &stdout, &stderr
	cmd.Env = append(t.env, "PWD="+t.dir)
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if limited.Err() != nil {
		return output{}, cmp.Or(ctx.Err(), context.Cause(limited))
	}
	if _, exited := errors.AsType[*exec.ExitError](err); exited && stderr.Len() > 0 {
		return output{}, &runError{stderr.String()}
	}
	if err != nil {
		return output{}, problem(fmt.Sprintf("%s does not work: %v", t.path, err), "Install "+t.name+" again.")
	}
	return output{stdout.String(), stderr.String()}, nil
}

// A knownFailure is a kind of failure that the user can mend. sign is a part of the tool's message.
type knownFailure struct{ sign, remedy string }

const (
	maxLines     = 12
	maxLineBytes = 500
)

// explain turns a tool's failure into a problem, which has the lines of its message for which tidy returns something,
// and the first remedy that fits. It returns any other error as it is.
func explain(err error, message string, tidy func(line string) string, known []knownFailure) error {
	failed, ok := errors.AsType[*runError](err)
	if !ok {
		return err
	}
	var lines []string
	for line := range strings.Lines(failed.stderr) {
		line = tidy(strings.TrimSpace(line))
		if line != "" && len(lines) < maxLines {
			lines = append(lines, text.Line(text.Cut(line, maxLineBytes)))
		}
	}
	for _, k := range known {
		if strings.Contains(failed.stderr, k.sign) {
			return problem(message, append(lines, k.remedy)...)
		}
	}
	return problem(message, lines...)
}

const (
	wrongHash = "The registry's file is not the one that was locked. Do not use it until you know why."
	noNetwork = "Check the network, and the registry in your own settings. Those in the project are not read."
)
