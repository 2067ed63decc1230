package commands_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/frockhost/frockhost/sdk"
)

func TestADaemonDiesWithItsCommand(t *testing.T) {
	t.Parallel()
	s := newSite(t, composeDirect(daemon("true", "")))
	events := watch(t, s)
	s.Start().Run(nil).Call("run_command", input{Name: "daemon"}).Is("exit code 0\nbegun\n")
	expect(t, events, true)
	expect(t, events, false)
}

func TestADaemonDiesAtTheDeadline(t *testing.T) {
	t.Parallel()
	s := newSite(t, composeDirect(daemon("sleep 600", ", deadline: 3s")))
	events := watch(t, s)
	s.Start().Run(nil).Call("run_command", input{Name: "daemon"}).Fails(sdk.KindRecoverable, "deadline of 3s", "begun")
	expect(t, events, true)
	expect(t, events, false)
}

func TestADaemonDiesWithItsCall(t *testing.T) {
	t.Parallel()
	s := newSite(t, composeDirect(daemon("sleep 600", "")))
	events := watch(t, s)
	ctx, cancel := context.WithCancel(t.Context())
	result := s.Start().Run(nil).Go(ctx, "run_command", input{Name: "daemon"})
	expect(t, events, true)
	cancel()
	expect(t, events, false)
	(<-result).Fails(sdk.KindOutcomeUnknown, "commands.run daemon")
}

func TestADaemonDiesWithItsGrant(t *testing.T) {
	t.Parallel()
	granted := composeDirect(daemon("sleep 600", ""))
	for name, revoked := range map[string]string{
		"command":   composeDirect(""),
		"workspace": "packages: [{source: 'builtin:command', grants: {commands: {sh: {argv: [sh, -c], args: true}, " + daemon("sleep 600", "") + "}}}]",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, granted)
			events, h := watch(t, s), s.Start()
			result := h.Run(nil).Go(t.Context(), "run_command", input{Name: "daemon"})
			expect(t, events, true)
			s.Compose(revoked)
			must(t, h.Reload(t.Context()))
			expect(t, events, false)
			(<-result).Fails(sdk.KindRecoverable, "revoked")
		})
	}
}

func TestADaemonDiesWithAKilledHost(t *testing.T) {
	t.Parallel()
	s := newSite(t, composeDirect(daemon("sleep 600", "")))
	events := watch(t, s)
	s.Lock()
	self, err := os.Executable()
	must(t, err)
	host := exec.CommandContext(t.Context(), self)
	host.Env, host.Stdout = append(os.Environ(), hostFile+"="+s.File, "TMPDIR="+t.TempDir()), t.Output()
	must(t, host.Start())
	expect(t, events, true)
	must(t, host.Process.Kill())
	if host.Wait() == nil {
		t.Error("the host ended by itself")
	}
	expect(t, events, false)
}
