package binding_test

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

func TestNotify(t *testing.T) {
	spec := hosttest.Package("a", "tell", "peek")
	spec.Tools[1].ReadOnly = true
	s := hosttest.New(t, "packages: [{source: ./a, grants: {notify: true}}]", spec)
	s.Declare("a", spec, map[string]any{"permissions": []string{"notify"}})
	h := s.Start()
	shown := make(chan host.Notice, 1000)
	defer h.Subscribe(func(n host.Notice) { shown <- n })()
	run := h.Run(nil)
	send := func(tool, text string) hosttest.Result {
		return run.Call(tool, testplugin.Step{Do: "notify", Text: text})
	}

	send("peek", "hello").Fails(sdk.KindRecoverable, "read-only")
	send("tell", " \n").Fails(sdk.KindRecoverable, "needs some text")
	send("tell", strings.Repeat("x", 4097)).Fails(sdk.KindRecoverable, "limit of 4096")
	const text = "thé\nis ready"
	send("tell", text).OK()
	if got, want := <-shown, (host.Notice{Kind: host.NoticeMessage, Package: "a", Text: text}); got != want {
		t.Errorf("shown: %+v, want %+v", got, want)
	}

	sent, last := 1, send("tell", "more")
	for ; !last.IsError && sent < 100; last = send("tell", "more") {
		sent++
	}
	last.Fails(sdk.KindRecoverable, "10 notifications a minute")
	if err := h.Close(); err != nil {
		t.Fatal(err)
	}

	state, err := host.OpenState(s.File, &s.Options)
	if err != nil {
		t.Fatal(err)
	}
	defer state.Close()
	stored, err := state.Notifications(t.Context())
	if err != nil || sent < 10 || len(stored) != sent || len(shown) != sent-1 {
		t.Fatalf("%d were sent, %d shown and %d stored (%v)", sent, len(shown)+1, len(stored), err)
	}
	if n := stored[0]; n.Text != text || n.PackageID != "a" || n.SessionID != run.SessionID() {
		t.Errorf("stored: %+v", n)
	}
	logged := 0
	for e, err := range state.Log(t.Context(), run.SessionID(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		if e.Kind == "notified" {
			logged++
		}
	}
	if logged != sent {
		t.Errorf("%d are in the log, want %d", logged, sent)
	}
}
