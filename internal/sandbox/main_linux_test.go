//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// probePath is the built testdata/probe. It is built as packages are: statically, and without the race
// detector.
var probePath string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sandbox-test-")
	if err == nil {
		probePath = filepath.Join(dir, "probe")
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", probePath, "./testdata/probe")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	if err == nil && m.Run() != 0 {
		err = errors.New("tests failed")
	}
	err = errors.Join(err, os.RemoveAll(dir))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// confining returns the description of this machine's sandbox, or skips the test if the machine cannot confine
// programs.
func confining(t *testing.T) system {
	t.Helper()
	if support := Probe(); !support.Available {
		t.Skip(support.Reason)
	}
	return thisSystem()
}

func command(t *testing.T, path string, mode Mode, args ...string) Command {
	t.Helper()
	program, err := os.Open(path)
	check(t, err)
	t.Cleanup(func() { program.Close() })
	return Command{Program: program, Args: append([]string{"probe"}, args...), Dir: t.TempDir(), Mode: mode, Memory: 512 << 20}
}

// begin starts the command c, and returns its process and a reader of its output.
func begin(t *testing.T, s system, c Command) (*Child, io.Reader, error) {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	defer w.Close()
	c.Stdout, c.Stderr = w, w
	child, err := s.start(c)
	t.Cleanup(func() {
		r.Close()
		if child != nil {
			child.Kill()
			<-child.Done()
		}
	})
	return child, r, err
}

// run runs the command c to its end, and returns all that it printed.
func run(t *testing.T, s system, c Command) string {
	t.Helper()
	_, r, err := begin(t, s, c)
	check(t, err)
	output, err := io.ReadAll(r)
	check(t, err)
	return strings.TrimSpace(string(output))
}

func writeFile(t *testing.T, content []byte, mode os.FileMode) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, mode))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
