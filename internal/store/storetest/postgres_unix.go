//go:build unix

package storetest

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// StartPostgres starts a PostgreSQL server on loopback for the length of a test, and returns its port. It has the
// database postgres and the user frock, who must give password. The test is skipped if PostgreSQL is not installed.
func StartPostgres(t *testing.T, password string) int {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		t.Skip("needs Debian's postgresql package")
	}
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	// The server may run as another user, who could not enter t.TempDir.
	dir, err := os.MkdirTemp("", "postgres-")
	must(err)
	t.Cleanup(func() { must(os.RemoveAll(dir)) })
	passwordFile := filepath.Join(dir, "password")
	must(os.WriteFile(passwordFile, []byte(password), 0o600))
	var user *syscall.Credential
	// PostgreSQL refuses to run as root, so under root it is run as another user.
	if os.Getuid() == 0 {
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(os.Chown(dir, nobody, nobody), os.Chown(passwordFile, nobody, nobody))
	}
	run := func(name string, args ...string) {
		cmd := exec.Command(filepath.Join(filepath.Dir(found[0]), name), append(args, "-D", "data")...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: user}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
	}
	run("initdb", "-U", "frock", "-A", "scram-sha-256", "--pwfile=password", "--no-sync")

	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(err)
	_, port, err := net.SplitHostPort(free.Addr().String())
	must(err, free.Close())
	// pg_ctl returns once the server accepts connections.
	run("pg_ctl", "start", "-l", "log", "-o", "-h 127.0.0.1 -k '' -F -p "+port)
	t.Cleanup(func() { run("pg_ctl", "stop", "-m", "immediate") })
	number, err := strconv.Atoi(port)
	must(err)
	return number
}
