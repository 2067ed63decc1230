package host_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
)

type (
	step  = testplugin.Step
	args  = testplugin.Args
	steps = map[string]step
)

const (
	pre  = testplugin.Pre
	post = testplugin.Post

	onlyA = "packages: [{source: ./a}]"
)

func TestMain(m *testing.M) {
	inside := hosttest.Package("inside", "echo")
	host.Main(
		host.Builtin{Manifest: hosttest.Manifest(inside, nil), Main: inside.Serve},
		host.Builtin{Manifest: []byte(greeterManifest), Main: greeterMain},
	)
	// A TMPDIR of our own lets a test see what the host leaves in it.
	temp, err := os.MkdirTemp("", "host-")
	if err == nil {
		err = os.Setenv("TMPDIR", temp)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		os.RemoveAll(temp)
		os.Exit(code)
	}))
}

// reader returns a package whose tool "write" may have effects, "read" is read-only and "put" is idempotent.
func reader(id string) testplugin.Spec {
	spec := hosttest.Package(id, "write", "read", "put")
	spec.Tools[1].ReadOnly, spec.Tools[2].Idempotent = true, true
	return spec
}

func mountFailures(t *testing.T, err error) []host.Failure {
	t.Helper()
	mount, ok := errors.AsType[*host.MountError](err)
	if !ok {
		t.Fatalf("got %v, want a *MountError", err)
	}
	return mount.Failures
}

func reportedFailures(t *testing.T, report *host.Report) (all []host.Failure) {
	t.Helper()
	for _, p := range report.Packages {
		if p.OK != (len(p.Failures) == 0) || report.OK && !p.OK {
			t.Errorf("the report (ok: %v) contradicts itself: %+v", report.OK, p)
		}
		all = append(all, p.Failures...)
	}
	return all
}

// wantFailure asserts that the package failed in the phase, with a message that contains every one of parts.
func wantFailure(t *testing.T, failures []host.Failure, id string, phase host.Phase, parts ...string) {
	t.Helper()
	if !slices.ContainsFunc(failures, func(f host.Failure) bool {
		return f.Package == id && f.Phase == phase &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(f.String(), part) })
	}) {
		t.Errorf("no failure of %s in phase %s says %q:\n%v", id, phase, parts, &host.MountError{Failures: failures})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
