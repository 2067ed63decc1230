package host_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// upgrade replaces a package's sources with another version.
func upgrade(s *hosttest.Site, spec testplugin.Spec, version string, more map[string]any) {
	spec.Version = version
	s.Install(spec.ID, spec)
	s.Declare(spec.ID, spec, more)
}

// spoil pins code for a package that exits as soon as it starts, as code that was locked on another machine might.
func spoil(t *testing.T, s *hosttest.Site, spec testplugin.Spec) {
	t.Helper()
	spec.Mode = testplugin.Exit
	s.Install(spec.ID, spec)
	lock, err := composition.LoadLock(s.Path("frockhost.lock"))
	check(t, err)
	pin, _ := lock.Find("./" + spec.ID)
	pin.Artifacts[platform] = manifest.Sum(s.Read(spec.ID + "/program"))
	check(t, lock.Save(s.Path("frockhost.lock")))
}

func stateOf(t *testing.T, s *hosttest.Site, use func(*host.State)) {
	t.Helper()
	state, err := host.OpenState(s.File, &s.Options)
	check(t, err)
	defer state.Close()
	use(state)
}

func generationsOf(t *testing.T, s *hosttest.Site) (all []host.Generation) {
	t.Helper()
	stateOf(t, s, func(state *host.State) {
		for g, err := range state.Generations(t.Context()) {
			check(t, err)
			all = append(all, g)
		}
	})
	return all
}

func wantStatuses(t *testing.T, s *hosttest.Site, want ...host.GenerationStatus) []host.Generation {
	t.Helper()
	all := generationsOf(t, s)
	if !slices.EqualFunc(all, want, func(g host.Generation, status host.GenerationStatus) bool { return g.Status == status }) {
		t.Fatalf("got the generations %+v, want %v", all, want)
	}
	return all
}

func wantServed(t *testing.T, h *hosttest.Host, want string) {
	t.Helper()
	var served []string
	for _, p := range h.Packages() {
		served = append(served, p.ID+" "+p.Version)
	}
	if got := strings.Join(served, ", "); got != want {
		t.Errorf("the host serves %q, want %q; its problem: %s", got, want, h.Problem())
	}
}

func TestBrokenUpgradeFallsBackToCodeAndNotToAuthority(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, "packages: [{source: ./a, grants: {tools: [b]}}, {source: ./b}, {source: ./c}]", lone("a"), lone("b"), lone("c"))
	s.Declare("a", lone("a"), wantTools)
	before := s.Start()
	before.Run(nil).Call("a", relayToB).Is("reached")
	check(t, before.Close())

	// The new version of package a loses one grant, and gains one that the old version does not ask for.
	s.Compose("packages: [{source: ./a, grants: {notify: true}}, {source: ./b}]")
	upgrade(s, lone("a"), "2.0.0", map[string]any{"permissions": []string{"notify"}})
	upgrade(s, lone("b"), "2.0.0", nil)
	s.Lock()
	spoil(t, s, lone("a"))

	_, err := host.Open(t.Context(), s.File, &s.Options)
	wantFailure(t, mountFailures(t, err), "a", host.PhaseMount, "leaving at once")

	s.Options.FallBack = true
	h := s.Open()
	wantServed(t, h, "a 1.0.0, b 2.0.0")
	hosttest.Contains(t, h.Problem(), "a runs its last good code, version 1.0.0", "leaving at once")
	h.Run(nil).Call("a", relayToB).Fails(sdk.KindRecoverable, "no tools grant")
	if grants := h.Packages()[0].Grants; len(grants) > 0 {
		t.Errorf("the earlier code may %q", grants)
	}
	wantStatuses(t, s, host.GenerationSuperseded, host.GenerationFailed, host.GenerationActive)

	pid := h.Run(nil).Call("a", askPID).OK()
	for range 2 { // The first round is the third failure. In the second, the generation is quarantined and not tried.
		wantFailure(t, mountFailures(t, h.Reload(t.Context())), "a", host.PhaseMount, "quarantined", "--clear")
	}
	if starts := strings.Count(s.Log(), " a: testplugin: leaving at once\n"); starts != 3 {
		t.Errorf("the code ran %d times, want 3:\n%s", starts, s.Log())
	}
	h.Run(nil).Call("a", askPID).Is(pid)
	all := wantStatuses(t, s, host.GenerationSuperseded, host.GenerationQuarantined, host.GenerationActive)
	if stored := s.Failures(); len(stored) != 3 || stored[2].GenerationID != all[1].ID {
		t.Errorf("got the failures %+v, want three of %s", stored, all[1].ID)
	}
	if all[1].Parent != all[0].ID || all[2].Origin != host.OriginFallback {
		t.Errorf("wrong parent or origin: %+v", all)
	}

	stateOf(t, s, func(state *host.State) {
		if cleared, err := state.ClearQuarantine(t.Context(), manifest.Digest(all[1].ID).Short()); !cleared || err != nil {
			t.Errorf("ClearQuarantine gave %v, %v", cleared, err)
		}
	})
	wantFailure(t, mountFailures(t, h.Reload(t.Context())), "a", host.PhaseMount, "leaving at once")

	upgrade(s, lone("a"), "2.0.1", map[string]any{"permissions": []string{"notify"}})
	s.Lock()
	check(t, h.Reload(t.Context()))
	wantServed(t, h, "a 2.0.1, b 2.0.0")
	if h.Problem() != "" {
		t.Errorf("the problem stays: %s", h.Problem())
	}
}

func TestFallbackKeepsDependenciesWhole(t *testing.T) {
	t.Parallel()
	needs := func(id, versions string) map[string]any {
		return map[string]any{"dependencies": map[string]string{id: versions}}
	}
	s := hosttest.New(t, "packages: [{source: ./a}, {source: ./b}]", lone("a"), lone("b"), lone("c"), lone("d"))
	s.Declare("a", lone("a"), needs("b", "^1"))
	s.Declare("d", lone("d"), needs("c", "^1"))
	s.Options.FallBack = true
	h := s.Start()

	s.Compose("packages: [{source: ./a}, {source: ./b}, {source: ./c}, {source: ./d}]")
	upgrade(s, lone("a"), "2.0.0", needs("b", "^2"))
	upgrade(s, lone("b"), "2.0.0", nil)
	s.Lock()
	spoil(t, s, lone("a"))
	spoil(t, s, lone("c"))
	mountFailures(t, h.Reload(t.Context()))
	wantServed(t, h, "b 1.0.0, a 1.0.0")
	hosttest.Contains(t, h.Problem(), "c is left out", "d is left out")
}

func TestNothingIsServedWithoutASafeguard(t *testing.T) {
	t.Parallel()
	const good = "packages: [{source: ./a}, {source: ./guard}]"
	for name, broken := range map[string]string{
		"its config fails": "packages: [{source: ./a}, {source: ./guard, config: {start: {do: fail, text: never}}}]",
		"it is not pinned": "packages: [{source: ./a}, {source: ./guard}, {source: ./other}]",
		"it is misspelt":   "packages: [{source: ./a}, {source: ./guards}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := hosttest.New(t, good, lone("a"), hosttest.Package("guard", pre))
			for _, id := range []string{"guard", "other"} {
				s.Declare(id, hosttest.Package(id, pre), map[string]any{"onHookFailure": "block"})
			}
			s.Lock()
			for _, s.Options.FallBack = range []bool{false, true} {
				h := s.Open()
				old := h.Run(nil)
				s.Compose(broken)
				mountFailures(t, h.Reload(t.Context()))
				hosttest.Contains(t, h.Problem(), "nothing is served")
				_, err := h.Begin(t.Context(), nil)
				mountFailures(t, err)
				if _, err := old.Run.Call(t.Context(), "a", nil); !errors.Is(err, host.ErrSuperseded) {
					t.Errorf("an older run gave %v", err)
				}
				_, err = host.Open(t.Context(), s.File, &s.Options)
				mountFailures(t, err)

				s.Compose(good)
				check(t, h.Reload(t.Context()))
				h.Run(nil).Call("a", "{}").OK()
			}
		})
	}
}

func TestSafeguardFallsBackToItsGoodVersion(t *testing.T) {
	t.Parallel()
	guard := hosttest.Package("guard", pre)
	s := hosttest.New(t, "packages: [{source: ./a}, {source: ./guard, hooks: {onFailure: block}}]", lone("a"), guard)
	s.Options.FallBack = true
	h := s.Start()
	old := h.Run(nil)
	spoil(t, s, guard)
	mountFailures(t, h.Reload(t.Context()))
	for _, run := range []*hosttest.Run{old, h.Run(nil)} {
		run.Call("a", args{Pre: steps{"guard": {Do: "deny", Text: "still here"}}}).Fails(sdk.KindDenied, "still here")
	}
}

func TestDevCodeIsNeverLastKnownGood(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, lone("a"))
	check(t, s.Start().Close())
	upgrade(s, lone("a"), "2.0.0", nil)
	s.Options.Dev = true
	wantServed(t, s.Open(), "a 2.0.0")
	wantStatuses(t, s, host.GenerationActive)

	s.Options.Dev, s.Options.FallBack = false, true
	spoil(t, s, lone("a"))
	wantServed(t, s.Open(), "a 1.0.0")
}

func TestRevertBringsBackOnlyCode(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, "packages: [{source: ./a}, {source: ./b}]", lone("a"), lone("b"), lone("c"))
	h := s.Start()
	first := h.Run(nil).GenerationID()
	s.Compose("packages: [{source: ./a, grants: {tools: [c]}}, {source: ./c}]")
	upgrade(s, lone("a"), "2.0.0", wantTools)
	s.Lock()
	check(t, h.Reload(t.Context()))

	before := s.Read("frockhost.lock")
	for id, want := range map[string]string{"": "empty", "xyz": "no generation", first: "does not ask for"} {
		if _, err := host.Revert(t.Context(), s.File, id, &s.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("reverting to %q gave %v, want %q", id, err, want)
		}
	}
	if !bytes.Equal(s.Read("frockhost.lock"), before) {
		t.Error("a Revert that failed changed the lock")
	}

	s.Compose("packages: [{source: ./a}, {source: ./c}]")
	report, err := host.Revert(t.Context(), s.File, manifest.Digest(first).Short(), &s.Options)
	check(t, err)
	hosttest.Contains(t, strings.Join(report.Changes, "\n"), "1.0.0")
	check(t, h.Reload(t.Context()))
	wantServed(t, h, "a 1.0.0, c 1.0.0")
	all := wantStatuses(t, s, host.GenerationSuperseded, host.GenerationSuperseded, host.GenerationActive)
	if all[2].Origin != host.OriginRevert {
		t.Errorf("the origin is %s", all[2].Origin)
	}
}

func TestLiveBlobsCoverDrainingAndLastGoodCode(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, lone("a"))
	h := s.Start()
	old, first := h.Run(nil), manifest.Sum(s.Read("a/program"))
	upgrade(s, lone("a"), "2.0.0", nil)
	s.Lock()
	check(t, h.Reload(t.Context()))
	stateOf(t, s, func(state *host.State) {
		live := func(d manifest.Digest) bool {
			blobs, err := host.LiveBlobs(t.Context(), state)
			check(t, err)
			return blobs[d]
		}
		if !live(first) {
			t.Error("the code of an older run is not live")
		}
		check(t, old.Close())
		hosttest.Eventually(t, "the older generation has stopped", func() bool { return !live(first) })
		check(t, h.Close())
		if !live(manifest.Sum(s.Read("a/program"))) {
			t.Error("the last good code is not live")
		}
	})
}
