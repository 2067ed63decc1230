//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestProgramInheritsNothing(t *testing.T) {
	t.Setenv("CANARY", "secret")
	// The descriptor is opened without O_CLOEXEC, like one that the host may have inherited.
	leaky, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
	check(t, err)
	defer unix.Close(leaky)
	high, err := unix.FcntlInt(uintptr(leaky), unix.F_DUPFD, 100)
	check(t, err)
	defer unix.Close(high)

	for _, mode := range []Mode{BestEffort, Off} {
		c := command(t, probePath, mode, "describe", "", "é b")
		c.Env = []string{"GIVEN=1"}
		const want = `args=probe,describe,,é b env=[GIVEN=1] input="" descriptors=[] signal=9 ok`
		if got := run(t, thisSystem(), c); got != want {
			t.Errorf("mode %d:\n got %s\nwant %s", mode, got, want)
		}
	}
}

func probeBytes(t *testing.T) []byte {
	t.Helper()
	content, err := os.ReadFile(probePath)
	check(t, err)
	return content
}

func TestTheOpenFileRunsNotItsPath(t *testing.T) {
	path := writeFile(t, probeBytes(t), 0o500)
	c := command(t, path, BestEffort, "nothing")
	check(t, os.Rename(writeFile(t, []byte("#!/bin/sh\necho swapped\n"), 0o500), path))
	if got := run(t, thisSystem(), c); got != "ok" {
		t.Errorf("got %q", got)
	}
}

func TestNothingRunsWithoutThePermit(t *testing.T) {
	c := command(t, probePath, BestEffort, "nothing")
	c.Permit = func() error {
		// The launcher is already running. Starting and running another whole program here gives it ample time
		// to go on, if it wrongly did not wait for the permit.
		run(t, thisSystem(), command(t, probePath, BestEffort, "nothing"))
		return io.ErrNoProgress
	}
	_, r, err := begin(t, thisSystem(), c)
	if output, _ := io.ReadAll(r); !errors.Is(err, io.ErrNoProgress) || len(output) > 0 {
		t.Errorf("got %v, and the output %q", err, output)
	}
	c.Permit = func() error { return nil }
	if got := run(t, thisSystem(), c); got != "ok" {
		t.Errorf("with the permit, got %q", got)
	}
}

func TestProgramsThatCannotRun(t *testing.T) {
	probe := probeBytes(t)
	foreign := slices.Clone(probe[:4096])
	foreign[elfMachineAt]++
	for _, tc := range []struct {
		name    string
		content []byte
		mode    os.FileMode
		want    string
	}{
		{"empty", nil, 0o700, "not an executable for linux/"},
		{"script", []byte("#!/bin/sh\n"), 0o700, "is a script"},
		{"foreign", foreign, 0o700, "not an executable for linux/"},
		{"cut off", probe[:elfHeaderSize+1], 0o700, "damaged"},
		{"no permission", probe, 0o600, "cannot execute the program: permission denied (it is not executable"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, _, err := begin(t, thisSystem(), command(t, writeFile(t, tc.content, tc.mode), BestEffort))
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

// The launcher starts quickly only if Go can initialize it right after package syscall, so it must import
// almost nothing.
func TestLauncherImportsLittle(t *testing.T) {
	imports, err := exec.Command("go", "list", "-f", "{{.Imports}}", "./launcher").Output()
	check(t, err)
	if got := strings.TrimSpace(string(imports)); got != "[errors runtime strconv syscall unsafe]" {
		t.Errorf("the launcher imports %s", got)
	}
}

func FuzzInspect(f *testing.F) {
	probe, err := os.ReadFile(probePath)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(probe[:1024])
	f.Add([]byte("#!"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, err := inspect(bytes.NewReader(content)); err == nil && !bytes.HasPrefix(content, []byte(elfMagic)) {
			t.Error("accepted a file that is not ELF")
		}
	})
}
