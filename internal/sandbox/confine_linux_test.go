//go:build amd64 || arm64

package sandbox

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func denied(output string) bool {
	return strings.HasSuffix(output, "permission denied") || strings.HasSuffix(output, "operation not permitted") ||
		strings.HasSuffix(output, "invalid cross-device link") // Landlock refuses a move between folders with this error.
}

// Each forbidden action must be denied under this kernel's Landlock and under version 1 of Landlock, and must
// succeed with the sandbox off.
func TestForbiddenActions(t *testing.T) {
	current := confining(t)
	oldest := current
	oldest.landlock = 1

	canary := func(t *testing.T) string { return writeFile(t, []byte("canary"), 0o600) }
	none := func(*testing.T) string { return "" }
	for _, tc := range []struct {
		action string
		target func(*testing.T) string
	}{
		{"read", canary}, {"write", canary}, {"remove", canary}, {"rename", canary}, {"link", canary}, {"symlink", canary},
		{"chmod", canary}, {"chown", canary}, {"touch", canary}, {"truncate", canary}, {"truncate by opening", canary},
		{"list", (*testing.T).TempDir}, {"chmod itself", none},

		{"tcp", listener("tcp", loopback)}, {"udp", listener("udp", loopback)},
		{"unix", listener("unix", socketPath)}, {"unix", listener("unix", abstractName)},
		{"unixgram", listener("unixgram", socketPath)},
		{"listen", loopback}, {"bind", socketPath},

		{"start", none}, {"execute", none}, {"execute at", none}, {"memfd", none},
		{"kill", none}, {"tgkill", none}, {"sigio", none}, {"prlimit", none}, {"inspect", none}, {"outlive", none},
	} {
		t.Run(tc.action, func(t *testing.T) {
			target := tc.target(t)
			for _, s := range []system{current, oldest} {
				if got := run(t, s, command(t, probePath, Required, tc.action, target)); !denied(got) {
					t.Errorf("confined, with Landlock ABI %d: %s", s.landlock, got)
				}
			}
			if got := run(t, current, command(t, probePath, Off, tc.action, target)); got != "ok" {
				t.Errorf("unconfined: %s", got)
			}
		})
	}
}

func loopback(*testing.T) string { return "127.0.0.1:0" }

func abstractName(t *testing.T) string { return "@" + socketPath(t) }

func socketPath(t *testing.T) string {
	// The path of t.TempDir is too long for a socket address.
	dir, err := os.MkdirTemp("", "")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func listener(network string, address func(*testing.T) string) func(*testing.T) string {
	return func(t *testing.T) string {
		if network == "udp" || network == "unixgram" {
			conn, err := net.ListenPacket(network, address(t))
			check(t, err)
			t.Cleanup(func() { conn.Close() })
			return conn.LocalAddr().String()
		}
		l, err := net.Listen(network, address(t))
		check(t, err)
		t.Cleanup(func() { l.Close() })
		return l.Addr().String()
	}
}

func TestOrdinaryWorkAtEveryABI(t *testing.T) {
	for s := confining(t); s.landlock > 0; s.landlock-- {
		if got := run(t, s, command(t, probePath, Required, "work")); got != "ok" {
			t.Errorf("ABI %d: %s", s.landlock, got)
		}
	}
}

func TestPrivilegesAndLimits(t *testing.T) {
	child, output, err := begin(t, confining(t), command(t, probePath, Required, "wait"))
	check(t, err)
	_, err = bufio.NewReader(output).ReadString('\n')
	check(t, err)
	for file, lines := range map[string][]string{
		"status": {"CapInh: 0000000000000000", "CapPrm: 0000000000000000", "CapEff: 0000000000000000", "CapAmb: 0000000000000000", "NoNewPrivs: 1", "Seccomp: 2"},
		"limits": {"core file size 0 0", "data size 671088640 671088640", "file size 537919488 537919488", "open files 1024 1024"},
	} {
		content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", child.PID(), file))
		check(t, err)
		for _, line := range lines {
			if !strings.Contains(strings.Join(strings.Fields(string(content)), " "), line) {
				t.Errorf("%s lacks %q:\n%s", file, line, content)
			}
		}
	}
}

func TestBestEffortUsesWhatThereIs(t *testing.T) {
	s := confining(t)
	s.landlock, s.missing = 0, []string{"no Landlock"}
	if _, _, err := begin(t, s, command(t, probePath, Required, "nothing")); err == nil || !strings.Contains(err.Error(), "no Landlock") {
		t.Errorf("Required: %v", err)
	}
	if got := run(t, s, command(t, probePath, BestEffort, "read", writeFile(t, nil, 0o600))); got != "ok" {
		t.Errorf("reading a file: %s", got)
	}
	if got := run(t, s, command(t, probePath, BestEffort, "listen", loopback(t))); !denied(got) {
		t.Errorf("listening: %s", got)
	}
}

func TestDynamicallyLinkedProgram(t *testing.T) {
	s := confining(t)
	program := filepath.Join(t.TempDir(), "threads")
	if output, err := exec.Command("cc", "-pthread", "-o", program, "testdata/threads.c").CombinedOutput(); err != nil {
		t.Skipf("no working C compiler: %v %s", err, output)
	}
	canary := writeFile(t, nil, 0o600)
	for mode, want := range map[Mode]string{Required: "thread=1 fork=0 read=0", Off: "thread=1 fork=1 read=1"} {
		if got := run(t, s, command(t, program, mode, canary)); got != want {
			t.Errorf("mode %d: got %q, want %q", mode, got, want)
		}
	}
}

func TestStaticProgramGetsNoLibraries(t *testing.T) {
	const cache = "/etc/ld.so.cache"
	if _, err := os.Stat(cache); err != nil {
		t.Skip(err)
	}
	if got := run(t, confining(t), command(t, probePath, Required, "read", cache)); !denied(got) {
		t.Errorf("reading %s: %s", cache, got)
	}
}
