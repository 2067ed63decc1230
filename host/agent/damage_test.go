package agent_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
)

// A parent and its sub-agent each make calls with effects, and the host dies during the last one. However the
// store's write-ahead log is then damaged, resuming repeats no effect, before a repair or after it.
func TestDamagedLogNeverRepeatsAnEffect(t *testing.T) {
	t.Parallel()
	m := callPlan{
		"":    {{call("write", `{"n":1}`)}, {spawn("kid")}, {call("write", `{"n":4}`)}},
		"kid": {{call("write", `{"n":2}`)}, {call("write", `{"n":3}`)}},
	}.model()
	site := newSite(t, "packages: []\n"+agentYAML(oneKid)).WithModel(m)
	h := site.Start()
	killed, effects := t.TempDir(), 0
	openSession(t, h, agent.Options{Session: "s", Tools: localTools(func(string, string) {
		effects++
		if effects == 4 {
			must(t, os.CopyFS(killed, os.DirFS(filepath.Join(h.StateDir(), "store", "db"))))
		}
	})}).Ask("go", agent.Completed)
	logs, _ := filepath.Glob(filepath.Join(killed, "*.log"))
	name := filepath.Base(slices.Max(logs))
	log, err := os.ReadFile(filepath.Join(killed, name))
	must(t, err)

	// resume returns the error of opening or resuming the session, and fails the test if any tool runs.
	resume := func(t *testing.T, opts *host.Options) error {
		h, err := host.Open(t.Context(), site.File, opts)
		if err != nil {
			return err
		}
		defer h.Close()
		s, err := agent.Open(t.Context(), h, &agent.Options{Session: "s", Tools: localTools(func(tool, arguments string) {
			t.Errorf("%s %s ran again", tool, arguments)
		})})
		if err != nil {
			return err
		}
		defer s.Close()
		_, err = s.Resume(t.Context())
		return err
	}
	stateWith := func(t *testing.T, log []byte) *host.Options {
		opts := &host.Options{StateDir: t.TempDir(), Sandbox: host.SandboxBestEffort, Providers: m.Providers()}
		db := filepath.Join(opts.StateDir, "store", "db")
		must(t, os.CopyFS(db, os.DirFS(killed)))
		must(t, os.WriteFile(filepath.Join(db, name), log, 0o600))
		return opts
	}
	must(t, resume(t, stateWith(t, log)))

	const offsets = 200
	for i := range offsets {
		offset := i * len(log) / offsets
		fault, damaged := "a cut", log[:offset]
		if i%2 == 1 {
			fault, damaged = "a bit", slices.Clone(log)
			damaged[offset] ^= 1 << (i / 2 % 8)
		}
		t.Run(fmt.Sprint(fault, " at ", offset), func(t *testing.T) {
			t.Parallel()
			opts := stateWith(t, damaged)
			if err := resume(t, opts); !errors.Is(err, host.ErrDamaged) {
				t.Fatalf("before the repair: %v", err)
			}
			report, err := host.RepairState(t.Context(), site.File, opts)
			must(t, err)
			// If the repair does not list the session, all of its events were lost, so it has no run to
			// resume.
			want := agent.ErrNoRun
			if slices.ContainsFunc(report.Sessions, func(s host.ClosedSession) bool { return s.ID == "s" }) {
				want = host.ErrLostEvents
			}
			if err := resume(t, opts); !errors.Is(err, want) || !report.LostAnywhere {
				t.Errorf("after the repair: %v, with %+v", err, report)
			}
		})
	}
}
