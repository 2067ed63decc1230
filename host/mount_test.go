package host_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

func TestLockWritesOnlyWhatMounts(t *testing.T) {
	t.Parallel()
	a, more := hosttest.Package("a", "echo"), hosttest.Package("a", "echo", "wipe")
	s := hosttest.New(t, onlyA, a)
	s.Lock()
	before := s.Read("frockhost.lock")
	if changes := s.Lock().Changes; len(changes) > 0 {
		t.Errorf("locking again changed %q", changes)
	}

	s.Install("a", more)
	_, err := host.Lock(t.Context(), s.File, &s.Options)
	wantFailure(t, mountFailures(t, err), "a", host.PhaseHealth, "reported: echo, wipe")
	s.Declare("a", more, nil)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := host.Lock(cancelled, s.File, &s.Options); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Lock gave %v", err)
	}
	if !bytes.Equal(s.Read("frockhost.lock"), before) {
		t.Error("a Lock that failed changed the lock")
	}

	hosttest.Contains(t, strings.Join(s.Lock().Changes, "\n"), "wipe")
}

func TestOpenReportsAndStoresEveryFailure(t *testing.T) {
	t.Parallel()
	exits := hosttest.Package("exits", "one")
	exits.Mode = testplugin.Exit
	s := hosttest.New(t, `
packages:
  - {source: ./exits}
  - {source: ./picky, config: {start: {do: fail, text: "no \e[2Jtoken"}}}
  - {source: ./unpinned}`, exits, hosttest.Package("picky", "two"))
	forgeLock(t, s, "exits", "picky")

	_, err := host.Open(t.Context(), s.File, &s.Options)
	failures := mountFailures(t, err)
	wantFailure(t, failures, "exits", host.PhaseMount, "exit status 3")
	wantFailure(t, failures, "picky", host.PhaseHealth, "did not start with its config", "token")
	wantFailure(t, failures, "./unpinned", host.PhaseResolve, "not pinned")
	if strings.Contains(err.Error(), "\x1b") {
		t.Errorf("a package's escape sequence reaches the terminal: %q", err)
	}
	stored := s.Failures()
	for _, f := range failures {
		if !slices.ContainsFunc(stored, func(s host.StoredFailure) bool {
			return s.PackageID == f.Package && s.Phase == f.Phase && s.Message == f.Message && s.GenerationID != ""
		}) {
			t.Errorf("not stored: %v", f)
		}
	}
}

func TestATamperedBlobNeverRuns(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, reader("a"))
	run := s.Start().Run(nil)

	// The blob is swapped for a working plugin, so that only the check of its hash can refuse it.
	impostor := reader("a")
	impostor.Mode = testplugin.Raw
	s.Install("impostor", impostor)
	blob := ".frockhost/blobs/sha256/" + manifest.Sum(s.Read("a/program")).Hex()
	if runtime.GOOS == "windows" {
		t.Skip("a running program cannot be replaced")
	}
	s.Write(blob, s.Read("impostor/program"))

	run.Call("read", step{Do: "exit"}).Fails(sdk.KindProviderFailure, "exit status 7")
	run.Call("write", "").Fails(sdk.KindProviderFailure, "could not be restarted", "does not hash to its pin")
	if stored := s.Failures(); len(stored) != 1 || stored[0].Phase != host.PhaseResolve {
		t.Errorf("stored failures = %+v", stored)
	}
	_, err := host.Open(t.Context(), s.File, &s.Options)
	wantFailure(t, mountFailures(t, err), "a", host.PhaseResolve, "does not hash to its pin", "frockhost verify")

	// Verifying, as the error advises, restores the blob, and the running host can then restart the package.
	if report := s.Verify(); !report.OK || len(report.Warnings) != 1 {
		t.Errorf("report = %+v", report)
	}
	run.Call("write", "").Is("{}")
}

func TestDevRunsTheSources(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, hosttest.Package("a", "echo"))
	s.Options.Dev = true
	s.Open().Run(nil).Call("echo", "").Is("{}")
	if _, err := os.Stat(s.Path("frockhost.lock")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the lock: %v", err)
	}
}

func TestDescribe(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA)
	s.Declare("a", hosttest.Package("a"), nil)
	program := hosttest.Package("a", "echo", post)
	s.Install("a", program)
	report, err := host.Describe(t.Context(), s.Path("a"), &s.Options)
	check(t, err)
	if report.ID != "a" || len(report.Tools) != 1 || !slices.Equal(report.Hooks, []manifest.Event{post}) {
		t.Errorf("report = %+v", report)
	}

	program.Mode = testplugin.Exit
	s.Install("a", program)
	_, err = host.Describe(t.Context(), s.Path("a"), &s.Options)
	wantFailure(t, mountFailures(t, err), "a", host.PhaseMount, "leaving at once")
}

func TestABuiltinIsAProcessOfItsOwn(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, "packages: [{source: 'builtin:inside', limits: {memory: 4GiB}}]")
	run := s.Start().Run(nil)
	run.Call("echo", step{Do: "count"}).Is("1")
	run.Call("echo", step{Do: "exit"}).Fails(sdk.KindOutcomeUnknown, "exit status 7")
	run.Call("echo", step{Do: "count"}).Is("1")

	s.Compose("packages: [{source: 'builtin:insid'}]")
	_, err := host.Lock(t.Context(), s.File, &s.Options)
	wantFailure(t, mountFailures(t, err), "builtin:insid", host.PhaseResolve, "did you mean", "inside")
}

func TestPackagesStateTheirAuthority(t *testing.T) {
	t.Parallel()
	a := hosttest.Package("a", "echo", pre)
	s := hosttest.New(t, `
packages:
  - source: ./a
    prefix: a_
    grants:
      store: true
      workspace: [{path: ./docs, access: read, exclude: ["*.env"]}]
      http: [{host: api.example.com, methods: [GET], headers: {Authorization: "Bearer ${secret:token}"}}]
secrets: {token: {env: UNUSED}}`, a)
	s.Write("docs/README", nil)
	permissions := []manifest.Permission{manifest.PermWorkspaceRead, manifest.PermHTTP, manifest.PermStore, manifest.PermNotify}
	s.Declare("a", a, map[string]any{"permissions": permissions, "onHookFailure": "block"})
	var warnings []string
	s.Options.Warn = func(w host.Warning) { warnings = append(warnings, w.String()) }

	want := []host.Package{{
		ID: "a", Version: "1.0.0", Source: "./a", Tools: []string{"a_echo"},
		Hooks: []manifest.Event{pre}, BlockingHooks: []manifest.Event{pre}, OnHookFailure: manifest.Block, Permissions: permissions,
		Grants: []string{"read docs, except *.env", "send GET to api.example.com, with Authorization added", "keep its own data"},
	}}
	if got := s.Start().Packages(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	hosttest.Contains(t, strings.Join(warnings, "\n"), "asks for notify, which is not granted")
}
