package main

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/statedir"
)

// A separate process holds the database. Both the server's /healthz and the doctor command must learn from that
// process whether the database is healthy.
func TestHealthAndDoctorFollowTheStore(t *testing.T) {
	t.Parallel()
	s := newOperated(t)
	d := s.daemon()
	state := filepath.Join(filepath.Dir(s.file), statedir.DefaultName)
	holder := statedir.Owner(filepath.Join(state, "store"), "store").PID
	impaired := func(kind, remedy string) {
		t.Helper()
		d.await("/healthz", "503 Service Unavailable\n"+`{"status":"impaired"`)
		d.want(d.get("/healthz"), `"store":{"kind":"`+kind+`"`, remedy)
		out, err := s.command("frockhost", "doctor", "-f", s.file).Output()
		if exitCode(err) != 1 {
			t.Errorf("doctor: %v", err)
		}
		d.want(string(out), "FAIL state: ", kind, remedy)
	}
	d.await("/healthz", "200 OK")

	var limit unix.Rlimit
	s.check(unix.Prlimit(holder, unix.RLIMIT_FSIZE, nil, &limit))
	s.check(unix.Prlimit(holder, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: limit.Max}, nil))
	impaired("full", "make room")
	d.want(d.get("/metrics"), `frockhost_status{status="impaired"} 1`)
	s.check(unix.Prlimit(holder, unix.RLIMIT_FSIZE, &limit, nil))
	d.await("/healthz", "200 OK")

	s.check(unix.Kill(holder, unix.SIGSTOP))
	resume := func() { _ = unix.Kill(holder, unix.SIGCONT) }
	defer resume()
	d.await("/healthz", `"store":{"kind":"stalled"`)
	resume()
	d.await("/healthz", "200 OK")

	writeFile(t, filepath.Join(state, "store", "db", "frockhost-mark"), strings.Repeat("?", 100))
	impaired("damaged", "frockhost state repair")
	out, _ := s.command("frockhost", "state", "repair", "-f", s.file).CombinedOutput()
	d.want(string(out), "end every frockhost that uses this state folder")
	s.check(d.cmd.Process.Signal(unix.SIGTERM))
	_ = d.cmd.Wait() // Another test checks the server's exit status.
}
