//go:build linux

package mcpclient_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

// twoServers returns a locked project, with a fresh state folder, in which the server "good" always works. The server
// "srv" takes its quirks from the folder data, and does not start while the file data/hold exists.
func twoServers(t *testing.T) *hosttest.Site {
	t.Helper()
	s := newSite(t, `packages:
  - {source: ./good, prefix: good_}
  - {source: ./srv, grants: {workspace: [{path: ./data}], env: {TOKEN: "${secret:token}"}}}
secrets: {token: {file: ./token}}`)
	s.Write("token", []byte("not-a-real-token"))
	s.Write("good/server", []byte("#!/bin/sh\ncd / && exec \"${0%/*}/program\"\n"))
	s.Write("good/program", s.Read("srv/server"))
	s.Write("good/frock.json", []byte(strings.Replace(serverManifest, `"id": "srv"`, `"id": "good"`, 1)))
	s.Write("srv/program", s.Read("srv/server"))
	s.Write("srv/server", []byte("#!/bin/sh\nwhile [ -e data/hold ]; do sleep 0.1; done\nexec \"${0%/*}/program\"\n"))
	s.Lock()
	s.Options.StateDir, s.Options.FallBack = t.TempDir(), true
	return s
}

func serves(h *hosttest.Host, id string) bool {
	return slices.ContainsFunc(h.Packages(), func(p host.Package) bool { return p.ID == id })
}

// recovering has the host try its packages again until the test ends.
func recovering(t *testing.T, h *hosttest.Host) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { equal(t, h.Recover(ctx), nil) })
	t.Cleanup(func() {
		cancel()
		wg.Wait()
	})
}

func TestABadServerHarmsNoOtherAndComesBackByItself(t *testing.T) {
	t.Parallel()
	// Each outage hides a file of the project, or adds one.
	for name, outage := range map[string]struct{ hide, add, content, problem string }{
		"not installed":      {hide: "srv/server", problem: "not installed"},
		"without a manifest": {hide: "srv/frock.json", problem: "there is no frock.json"},
		"without its secret": {hide: "token", problem: "grants.env.TOKEN"},
		"dead":               {add: "data/quirks", content: "stillborn", problem: "cannot log in"},
		"malformed":          {add: "data/quirks", content: "alien", problem: "1999-01-01"},
		"hanging":            {add: "data/hold", problem: "no answer within"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := twoServers(t)
			if outage.hide != "" {
				must(t, os.Rename(s.Path(outage.hide), s.Path("hidden")))
			} else {
				s.Write(outage.add, []byte(outage.content))
			}
			h := s.Open()
			first := h.Run(nil).Call("good_do", step{Do: "self"}).OK()
			recovering(t, h)
			hosttest.Eventually(t, "the server is left out", func() bool { return !serves(h, "srv") && h.Problem() != "" })
			hosttest.Contains(t, h.Problem(), "srv is left out", outage.problem)
			if outage.add != "data/hold" { // Each try at a hanging server would take ten seconds.
				for range 4 {
					if err := h.Reload(t.Context()); err == nil || strings.Contains(err.Error(), "quarantined") {
						t.Fatalf("another try gave %v", err)
					}
				}
				equal(t, s.Verify().OK, outage.hide == "token") // Verifying needs no secret.
			}

			told, tell := context.WithCancel(t.Context())
			defer tell()
			defer h.Subscribe(func(n host.Notice) {
				if n.Kind == host.NoticeChanged {
					tell()
				}
			})()
			if outage.hide != "" {
				must(t, os.Rename(s.Path("hidden"), s.Path(outage.hide)))
			} else {
				must(t, os.Remove(s.Path(outage.add)))
			}
			<-told.Done()
			equal(t, h.Problem(), "")
			h.Run(nil).Call("do", "{}").Is("do")
			h.Run(nil).Call("good_do", step{Do: "self"}).Is(first)
		})
	}
}

func TestOnlyASlowServersOwnCallsWaitForIt(t *testing.T) {
	t.Parallel()
	for quirk, healthy := range map[string]bool{"": true, "drifted": false} {
		s := twoServers(t)
		s.Write("data/hold", nil)
		s.Write("data/quirks", []byte(quirk))
		run := s.Open().Run(nil)
		waiting := run.Go(t.Context(), "do", "{}")
		run.Call("good_do", "{}").Is("do")
		must(t, os.Remove(s.Path("data/hold")))
		if healthy {
			(<-waiting).Is("do")
		} else {
			(<-waiting).Fails(sdk.KindProviderFailure, "it did not start")
		}
	}
}

func TestOnAFreshStateFolderDependentsAreLeftOutAndSafeguardsAreNot(t *testing.T) {
	t.Parallel()
	for onFailure, opens := range map[string]bool{"skip": true, "block": false} {
		s := twoServers(t)
		user := hosttest.Package("user", "tools/pre-execute")
		s.Install("user", user)
		s.Declare("user", user, map[string]any{"dependencies": map[string]string{"srv": "^1"}, "onHookFailure": onFailure})
		s.Write("frockhost.yaml", []byte(strings.Replace(string(s.Read("frockhost.yaml")), "secrets:", "  - {source: ./user}\nsecrets:", 1)))
		s.Lock()
		s.Write("data/quirks", []byte("stillborn"))
		h, err := host.Open(t.Context(), s.File, &s.Options)
		equal(t, err == nil, opens)
		if err == nil {
			hosttest.Contains(t, h.Problem(), "srv is left out", "user is left out")
			must(t, h.Close())
		}
	}
}
