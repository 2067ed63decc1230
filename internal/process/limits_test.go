//go:build linux && (amd64 || arm64)

package process

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func wantLimit(t *testing.T, err error, limit string, parts ...string) {
	t.Helper()
	if e, ok := errors.AsType[*LimitError](err); !ok || e.Limit != limit {
		t.Fatalf("got %v, want the %s limit", err, limit)
	}
	wantText(t, err.Error(), append(parts, "limits."+limit)...)
}

func TestMemoryLimit(t *testing.T) {
	const limit = 32 << 20
	for _, tc := range []struct{ name, action, within, beyond, want string }{
		{"heap", "heap", "8", "40", "it held"},
		// The message is usually "it asked for more", but is "it held" if the monitor measures the plugin while
		// it is dying.
		{"one huge allocation", "heap", "8", "1024", "it "},
		{"shared mapping", "shared", "8", "40", "it held"},
		{"temporary files", "files", "8", "40", "it held"},
		{"deleted but open files", "deleted", "8", "40", "it held"},
		{"deleted but mapped files", "mapped", "8", "40", "it held"},
		{"deep folders", "nest", "8", "40", "levels"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			spec := newSpec(t)
			spec.Memory = limit
			p := start(t, spec)
			mustCall(t, p, tc.action, tc.within)
			dir, err := os.Readlink(procPath(p, "cwd"))
			if err == nil {
				err = checkMemory(p.PID(), dir, limit)
			}
			if err != nil {
				t.Fatalf("within the limit: %v", err)
			}

			// The call's result is ignored, since the plugin may answer before the monitor measures it.
			_, _ = call(t.Context(), p, tc.action, tc.beyond)
			wantLimit(t, ended(t, p), "memory", "32MiB", tc.want)
		})
	}
}

func TestMemoryIsSeenAfterTheFirstThreadExits(t *testing.T) {
	spec := newSpec(t, "headless")
	spec.Memory = 32 << 20
	p := start(t, spec)
	eventually(t, "its first thread exits", func() bool { return state(p.PID()) == "Z" })
	_, _ = call(t.Context(), p, "deleted", "40")
	wantLimit(t, ended(t, p), "memory")
}

func TestFolderThatCannotBeMeasured(t *testing.T) {
	// Root can read every folder, so the test must run as an ordinary user.
	if os.Geteuid() == 0 {
		rerunAsNobody(t)
		return
	}
	ownTemp(t)
	p := start(t, newSpec(t))
	_, _ = call(t.Context(), p, "hide", "")
	wantLimit(t, ended(t, p), "memory", "cannot be read")
}

func TestCPULimit(t *testing.T) {
	t.Parallel()
	spec := newSpec(t)
	spec.CPU = 150 * time.Millisecond
	p := start(t, spec)
	// Together these calls use well over one call's share of CPU time.
	for range 8 {
		mustCall(t, p, "spin", "40ms")
	}
	_, err := call(t.Context(), p, "spin", "1h")
	wantLimit(t, err, "cpu", "150ms")
	wantLimit(t, ended(t, p), "cpu")
}

func TestCPULimitCoversTheStart(t *testing.T) {
	spec := newSpec(t, "spin")
	spec.CPU = 20 * time.Millisecond
	e, _ := failToStart(t.Context(), t, spec)
	wantLimit(t, e, "cpu")
}

func TestAllowance(t *testing.T) {
	type period struct {
		used  time.Duration
		calls int64
	}
	const ms = time.Millisecond
	rest := period{used: ms}
	for _, tc := range []struct {
		name    string
		periods []period
		left    time.Duration
	}{
		{"the start has one share", []period{{30 * ms, 0}}, 70 * ms},
		{"a call refills it", []period{{90 * ms, 0}, rest, {10 * ms, 1}}, 90 * ms},
		{"a call after rest has one share, not two", []period{rest, {10 * ms, 1}}, 90 * ms},
		{"overlapping calls add up", []period{{10 * ms, 1}, {10 * ms, 2}}, 280 * ms},
		{"up to a bound", []period{{10 * ms, 1 << 62}, {10 * ms, 1000}}, 390 * ms},
		{"the surplus lapses at rest", []period{{10 * ms, 4}, rest}, 100 * ms},
		{"rest is free, and refills nothing", []period{{99 * ms, 0}, rest, rest, rest}, ms},
		{"work between calls is charged", []period{{60 * ms, 1}, rest, {60 * ms, 0}}, -20 * ms},
	} {
		a := newAllowance(100 * ms)
		var ok bool
		for _, p := range tc.periods {
			ok = a.settle(time.Second, p.used, p.calls, 0)
		}
		if a.left != tc.left || ok != (tc.left >= 0) {
			t.Errorf("%s: %v left (within: %t), want %v", tc.name, a.left, ok, tc.left)
		}
	}
}

func TestEachCallInFlightKeepsItsShare(t *testing.T) {
	const share, calls = 100 * time.Millisecond, 16
	a := newAllowance(share)
	// All the calls begin and then wait for a period before any of them computes.
	ok := a.settle(time.Second, 0, calls, calls) && a.settle(time.Second, 0, 0, calls)
	for open := int64(calls); open > 0; open-- {
		ok = ok && a.settle(time.Second, share*9/10, 0, open-1)
	}
	if !ok {
		t.Error("calls that each kept to their share went over the limit together")
	}
	if a.settle(time.Second, 2*share, 0, 0) {
		t.Error("work beyond all shares was allowed")
	}
}

// rerunAsNobody runs the calling test in a process of an ordinary user.
func rerunAsNobody(t *testing.T) {
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
	// The plugin is passed as an open file, since it is in a folder that only root can enter.
	plugin, err := os.Open(pluginPath)
	if err != nil {
		t.Fatal(err)
	}
	defer plugin.Close()
	cmd.Dir, cmd.ExtraFiles, cmd.Env = "/", []*os.File{plugin}, []string{builtVariable + "=/proc/self/fd/3"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Errorf("as nobody: %v\n%s", err, output)
	}
}
