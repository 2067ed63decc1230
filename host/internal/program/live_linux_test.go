package program

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/sandbox"
)

const writeAll = "workspace: [{path: ., access: write}]"

// viewSpec returns a spec as newSpec does, and skips the test if the system has no FUSE views.
func viewSpec(t *testing.T, grants string, files ...string) Spec {
	t.Helper()
	s := newSpec(t, grants, files...)
	if err := sandbox.Views(); err != nil {
		t.Skip("there is no FUSE:", err)
	}
	s.OneCall = false
	return s
}

// mountSpec returns a spec as newSpec does, whose program is started as if the system had no FUSE.
func mountSpec(t *testing.T, grants string, files ...string) Spec {
	t.Helper()
	s := newSpec(t, grants, files...)
	s.views = func() error { return errors.New("it is turned off") }
	return s
}

// unconfinedSpec returns a spec with the sandbox off, with which a test shows that what a guard stops would
// otherwise work.
func unconfinedSpec(t *testing.T, grants string, files ...string) Spec {
	t.Helper()
	s := specIn(t, grants, files...)
	s.Sandbox = sandbox.Off
	return s
}

type specMaker func(t *testing.T, grants string, files ...string) Spec

func withAndWithoutFUSE(t *testing.T, test func(*testing.T, specMaker)) {
	t.Run("FUSE", func(t *testing.T) { test(t, viewSpec) })
	t.Run("no FUSE", func(t *testing.T) { test(t, mountSpec) })
}

// A live is a confined program that keeps running while the test changes the files in its granted folder. The test
// talks to it line by line.
type live struct {
	*Process
	t   *testing.T
	in  io.WriteCloser
	out *bufio.Reader
}

func startLive(t *testing.T, s Spec, argv ...string) *live {
	t.Helper()
	stdin, in, err := os.Pipe()
	check(t, err)
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	check(t, err)
	defer stdout.Close()
	s.Argv, s.Stdin, s.Stdout = argv, stdin, stdout
	p, err := Start(t.Context(), s)
	check(t, err)
	l := &live{p, t, in, bufio.NewReader(out)}
	t.Cleanup(func() { l.stop(); in.Close(); out.Close() })
	return l
}

func (l *live) stop() {
	l.Kill(errors.New("the test is done"))
	<-l.Done()
}

// ask sends a line, and returns the line that answers it.
func (l *live) ask(line string) string {
	l.t.Helper()
	fmt.Fprintln(l.in, line)
	return l.line()
}

func (l *live) line() string {
	l.t.Helper()
	answer, err := l.out.ReadString('\n')
	check(l.t, err)
	return strings.TrimSpace(answer)
}

// do makes a live shell run a script. It returns the words that the script printed, followed by "ok" or
// "failed".
func (l *live) do(script string) string {
	l.t.Helper()
	fmt.Fprintf(l.in, "if { %s; } </dev/null; then echo; echo :ok; else echo; echo :failed; fi\n", script)
	var words []string
	for {
		line := l.line()
		if verdict, last := strings.CutPrefix(line, ":"); last {
			return strings.Join(append(words, verdict), " ")
		}
		words = append(words, strings.Fields(line)...)
	}
}

// in returns the path of a file in the composition's folder.
func in(s Spec, name string) string { return filepath.Join(s.File.Dir(), name) }

// saveByRename saves a file as many editors do, by writing a temporary file and renaming it into place.
func saveByRename(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.WriteFile(path+".saving", []byte(content), 0o644))
	check(t, os.Rename(path+".saving", path))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}
