package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/testplugin"
)

func TestASuspendedServerStallsNoOtherCommand(t *testing.T) {
	t.Parallel()
	s := newOperated(t)
	d := s.daemon()
	finish := d.hold(testplugin.Step{})
	for _, signal := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGSTOP} {
		d.signal(signal)
		_, err := unix.Wait4(d.cmd.Process.Pid, nil, unix.WUNTRACED, nil)
		d.check(err)

		s.run(s.command("frockhost", "call", "-f", s.file, "act"))
		d.want(s.run(s.command("frockhost", "log", "-f", s.file, "last")), "call act", "ok in")
		s.run(s.command("frockhost", "gc", "-f", s.file, "--older-than", "1ns"))
		d.want(readFile(t, fmt.Sprintf("/proc/%d/status", d.cmd.Process.Pid)), "T (stopped)")
		d.signal(syscall.SIGCONT)
	}
	d.want(finish(), "ok: ")
	d.signal(syscall.SIGTERM)
	d.exits()
	d.want(s.run(s.command("frockhost", "log", "-f", s.file, "last")), "call act", "risky", "ok in")
}

func TestAKilledReadOnlyCallIsLoggedAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	}))
	defer api.Close()
	p := fetching(t, api, time.Minute)
	call := p.command("call", "fetch_get", fmt.Sprintf(`{"url": "%s/report"}`, api.URL))
	p.start(call)
	<-arrived
	_ = call.Process.Kill()
	_ = call.Wait()
	p.says("GET "+api.URL+"/report", "log", "last")
	p.says("1 session,", "gc", "--older-than", "1ns")
}

func TestACallGoesOnAfterASuspensionThatOutlastsItsDeadline(t *testing.T) {
	t.Parallel()
	const deadline = 5 * time.Second
	arrived, suspended := make(chan struct{}), make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-suspended
		fmt.Fprint(w, "the report")
	}))
	defer api.Close()
	p := fetching(t, api, deadline)
	var out strings.Builder
	call := p.command("call", "fetch_get", fmt.Sprintf(`{"url": %q}`, api.URL))
	call.Stdout, call.Stderr = &out, &out
	p.start(call)
	<-arrived
	_ = call.Process.Signal(syscall.SIGSTOP)
	_, _ = unix.Wait4(call.Process.Pid, nil, unix.WUNTRACED, nil)
	close(suspended)
	time.Sleep(deadline + time.Second)
	_ = call.Process.Signal(syscall.SIGCONT)
	p.finish(call, 0)
	if !strings.Contains(out.String(), "the report") {
		t.Errorf("the call printed: %s", &out)
	}
}

// fetching returns a locked project in which builtin:fetch may reach api.
func fetching(t *testing.T, api *httptest.Server, deadline time.Duration) project {
	t.Helper()
	p := project{t, t.TempDir(), t.TempDir()}
	writeFile(t, filepath.Join(p.dir, "frockhost.yaml"), fmt.Sprintf(
		"{version: 1, packages: [{source: 'builtin:fetch', limits: {deadline: %v}, grants: {http: [{host: '%s'}]}}]}", deadline, api.Listener.Addr()))
	p.says("", "lock")
	return p
}

// says runs a command, which must succeed and print want.
func (p project) says(want string, args ...string) {
	p.t.Helper()
	if out, err := p.command(args...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
		p.t.Fatalf("%s: %v, want %q in:\n%s", args, err, want, out)
	}
}
