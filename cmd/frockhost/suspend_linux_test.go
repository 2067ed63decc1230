package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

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
	p := project{t, t.TempDir(), t.TempDir()}
	writeFile(t, filepath.Join(p.dir, "frockhost.yaml"),
		fmt.Sprintf("{version: 1, packages: [{source: 'builtin:fetch', grants: {http: [{host: '%s'}]}}]}", api.Listener.Addr()))
	says := func(want string, args ...string) {
		t.Helper()
		if out, err := p.command(args...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%s: %v, want %q in:\n%s", args, err, want, out)
		}
	}
	says("", "lock")
	call := p.command("call", "fetch_get", fmt.Sprintf(`{"url": "%s/report"}`, api.URL))
	p.start(call)
	<-arrived
	_ = call.Process.Kill()
	_ = call.Wait()
	says("GET "+api.URL+"/report", "log", "last")
	says("1 session,", "gc", "--older-than", "1ns")
}
