package bundler

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
)

// esbuild's parser recurses without a limit, and no recover survives a stack
// overflow. So each build has a process of its own: this program, started again
// with workerArg, the folder and the entry.
const (
	workerArg = "__frockhost_bundle"
	maxStack  = 64 << 20
)

// A reply is all that a worker, the child process that runs one build, writes to its standard output.
type reply struct {
	Script      []byte
	Message     string // Message is empty unless the build failed.
	Diagnostics []string
}

// init runs the worker and exits, if this process was started as one. Doing so in init means that a program
// which links this package cannot forget to.
func init() {
	if len(os.Args) != 4 || os.Args[1] != workerArg {
		return
	}
	debug.SetMaxStack(maxStack)
	script, err := build(os.Args[2], os.Args[3])
	r := reply{Script: script}
	if p, ok := errors.AsType[*composition.Problem](err); ok {
		r = reply{Message: p.Message, Diagnostics: p.Diagnostics}
	} else if err != nil {
		r = reply{Message: err.Error()}
	}
	if json.NewEncoder(os.Stdout).Encode(r) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

var outOfMemory = regexp.MustCompile(`(?m)^fatal error: .*(out of memory|cannot allocate memory)`)

func buildInWorker(ctx context.Context, dir, entry string) ([]byte, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self, workerArg, dir, entry)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// Without this setting, a worker process that was built with the race detector sleeps for a second as it
	// exits.
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	err = cmd.Run()
	var r reply
	if err == nil {
		err = json.Unmarshal(stdout.Bytes(), &r)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && strings.Contains(stderr.String(), "stack overflow"):
		return nil, &composition.Problem{Message: "bundling failed: the code is nested too deeply"}
	case err != nil && outOfMemory.Match(stderr.Bytes()):
		return nil, &composition.Problem{Message: "bundling failed: the bundler ran out of memory", Diagnostics: []string{importLess}}
	case err != nil:
		cause, _, _ := strings.Cut(stderr.String(), "\n")
		return nil, fmt.Errorf("the bundler failed (%w) %s", err, cause)
	case r.Message != "":
		return nil, &composition.Problem{Message: r.Message, Diagnostics: r.Diagnostics}
	}
	return r.Script, nil
}

// executable returns a path that starts the running program again. On Linux it works even if an upgrade has
// replaced the program's file.
func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
