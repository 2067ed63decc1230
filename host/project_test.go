package host_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

// keepers returns a composition in which each package in ids is granted the bindings that keep data.
func keepers(ids ...string) string {
	var members []string
	for _, id := range ids {
		members = append(members, "{source: ./"+id+", grants: {store: true, notify: true, schedule: true}}")
	}
	return "packages: [" + strings.Join(members, ", ") + "]"
}

// newKeepers returns a site at which each package in ids has stored a value, a notification and a schedule. Each
// package has one tool, named after the package.
func newKeepers(t *testing.T, stateDir string, ids ...string) *hosttest.Site {
	s := hosttest.New(t, keepers(ids...))
	s.Options.StateDir = stateDir
	for _, id := range ids {
		s.Declare(id, hosttest.Package(id, id), map[string]any{"permissions": []string{"notify", "schedule", "store"}})
		s.Install(id, hosttest.Package(id, id))
	}
	h := s.Start()
	for _, id := range ids {
		run := h.Run(nil)
		run.Call(id, step{Do: "store-set", Text: "k=v"}).OK()
		run.Call(id, step{Do: "notify", Text: "hello"}).OK()
		run.Call(id, testplugin.Later{Step: step{Do: "schedule"}, Tool: id, When: sdk.When{After: time.Hour}}).OK()
	}
	check(t, h.Close())
	return s
}

func TestALockKeepsItsID(t *testing.T) {
	t.Parallel()
	s := newKeepers(t, t.TempDir(), "a")
	first := s.Read("frockhost.lock")
	hosttest.Contains(t, string(first), `"project": "`)
	same := func(after string) {
		t.Helper()
		if got := s.Read("frockhost.lock"); !bytes.Equal(got, first) {
			t.Errorf("after %s the lock is:\n%s\nwant:\n%s", after, got, first)
		}
	}
	check(t, os.Remove(s.Path("frockhost.lock")))
	s.Lock()
	same("deleting it")

	check(t, os.Remove(s.Path("frockhost.lock")))
	for g, err := range stateToRead(t, s).Generations(t.Context()) {
		check(t, err)
		_, err = host.Revert(t.Context(), s.File, g.ID, &s.Options)
		check(t, err)
	}
	same("reverting")
	s.Open().Run(nil).Call("a", step{Do: "store-get", Text: "k"}).Is("v")

	s.Options.StateDir = t.TempDir()
	s.Lock()
	same("locking on another machine")
}

func TestAMovedProjectFallsBackToItsLastGoodCode(t *testing.T) {
	t.Parallel()
	s := newKeepers(t, t.TempDir(), "a")
	s.Write("frockhost.lock", bytes.ReplaceAll(s.Read("frockhost.lock"), []byte(`"./a"`), []byte(`"./other"`)))
	check(t, os.Rename(s.Dir, s.Dir+" moved"))
	s.Dir += " moved"
	s.File, s.Options.FallBack = s.Path("frockhost.yaml"), true
	h := s.Open()
	hosttest.Contains(t, h.Problem(), "runs its last good code")
	h.Run(nil).Call("a", step{Do: "store-get", Text: "k"}).Is("v")
}

func TestGCRemovesDroppedDataOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	shared := t.TempDir()
	s, other := newKeepers(t, shared, "a", "b", "c"), newKeepers(t, shared, "b")
	s.Write("second.yaml", []byte("version: 1\n"+keepers("c")))
	_, err := host.Lock(t.Context(), s.Path("second.yaml"), &s.Options)
	check(t, err)
	s.Compose(keepers("a"))
	state := stateToRead(t, s)
	collect := func(opts host.GCOptions, left int, want ...host.DroppedPackage) {
		t.Helper()
		report, err := state.GC(t.Context(), &opts)
		check(t, err)
		schedules, err := state.Schedules(t.Context())
		check(t, err)
		notifications, err := state.Notifications(t.Context())
		check(t, err)
		if !slices.Equal(report.Dropped, want) || len(schedules) != left || len(notifications) != left {
			t.Errorf("gc with %+v dropped %v, and left %v and %v", opts, report.Dropped, schedules, notifications)
		}
	}
	b := host.DroppedPackage{ID: "b", Source: "./b"}
	collect(host.GCOptions{OlderThan: 1}, 4)
	collect(host.GCOptions{Dropped: true, DryRun: true}, 4, b)
	collect(host.GCOptions{Dropped: true}, 3, b)
	collect(host.GCOptions{Dropped: true}, 3)

	s.Compose(keepers("a", "b", "c"))
	run := s.Start().Run(nil)
	for id, keys := range map[string]string{"a": "k", "b": "", "c": "k"} {
		run.Call(id, step{Do: "store-keys"}).Is(keys)
	}
	other.Open().Run(nil).Call("b", step{Do: "store-keys"}).Is("k")
}

func TestGCDoesNotTakeAMovedPackageForADroppedOne(t *testing.T) {
	t.Parallel()
	s := newKeepers(t, "", "a")
	check(t, os.Rename(s.Path("a"), s.Path("moved")))
	s.Compose(keepers("moved"))
	state := stateToRead(t, s)
	if _, err := state.GC(t.Context(), &host.GCOptions{Dropped: true}); err == nil || !strings.Contains(err.Error(), "does not pin ./moved") {
		t.Errorf("before locking: %v", err)
	}
	s.Lock()
	_, err := state.GC(t.Context(), &host.GCOptions{Dropped: true})
	check(t, err)
	run := s.Open().Run(nil)
	run.Call("a", step{Do: "store-get", Text: "k"}).Is("v")
	if run.Call("a", step{Do: "schedule-ids"}).OK() == "" {
		t.Error("the schedule is gone")
	}
}
