//go:build linux

package mcpclient_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

func TestCallsAndResultsPassThrough(t *testing.T) {
	run := newSite(t, "packages: [{source: ./srv, prefix: s_}]").Start().Run(nil)
	equal(t, names(run.Tools()), "s_do s_notes_peek s_add")
	run.Call("s_notes_peek", "{}").Is("notes.peek")

	const exact = `{"Do":"echo","n":9007199254740993,"x":0.10000000000000000001}`
	res := run.Call("s_do", exact)
	res.Is(exact)
	equal(t, res.IsJSON, true)

	res = run.Call("s_do", step{"reply", `{"content":[{"type":"text","text":"cut \ud83d"},{"type":"image","mimeType":"image/png","data":"cG5n"},` +
		`{"type":"resource","resource":{"text":"inside"}},{"type":"resource","resource":{"blob":"Ymlucw=="}},` +
		`{"type":"resource_link","name":"a","uri":"note:a"},{"type":"smell"}]}`})
	res.Is("cut \uFFFD\ninside\n[a](note:a)\n[content of type \"smell\" is left out]")
	equal(t, fmt.Sprintf("%s", res.Attachments), "[{image/png png} {application/octet-stream bins}]")

	run.Call("s_do", step{"reply", `{"isError":true,"content":[{"type":"text","text":"why"}],"structuredContent":{}}`}).Fails(sdk.KindRecoverable, "why")
	run.Call("s_do", step{Do: "refuse"}).Fails(sdk.KindRecoverable, "no such note", `{"tried":"a.md"}`)
	run.Call("s_do", step{"reply", `{"content":7}`}).Fails(sdk.KindOutcomeUnknown, "malformed")
	run.Call("s_notes_peek", step{"reply", `{"content":[{"type":"image","data":"?"}]}`}).Fails(sdk.KindProviderFailure, "base64")

	for _, method := range []string{"roots/list", "sampling/createMessage", "elicitation/create"} {
		hosttest.Contains(t, run.Call("s_do", step{"ask", method}).OK(), "does not offer", method)
	}
	run.Call("s_do", step{"ask", "ping"}).Is("{}")
}

func TestAServerThatMisbehavesHarmsNoOtherPackage(t *testing.T) {
	s := newSite(t, "packages: [{source: ./srv, limits: {deadline: 1m, deadlines: {add: 200ms}}}, {source: ./other}]")
	s.Declare("other", hosttest.Package("other", "echo"), nil)
	s.Install("other", hosttest.Package("other", "echo"))
	run := s.Start().Run(nil)
	self := func() string {
		run.Call("echo", testplugin.Step{Do: "say", Text: "hi"}).Is("hi")
		return run.Call("do", step{Do: "self"}).OK()
	}
	first := self()

	run.Call("do", step{Do: "junk"}).Is("ok")
	hosttest.Contains(t, s.Log(), "Listening on stdio", "junk")
	if log := s.Log(); strings.Contains(log, "\x1b") || strings.Count(log, "spam") > 2500 {
		t.Errorf("the log takes junk as it comes: %.200q", log)
	}
	run.Call("do", step{Do: "huge"}).Fails(sdk.KindRecoverable, "too large", "16 MiB")
	run.Call("add", step{Do: "ignore"}).Fails(sdk.KindOutcomeUnknown)
	hosttest.Eventually(t, "the cancellation", func() bool { return run.Call("do", step{Do: "cancelled"}).OK() == "1" })
	equal(t, self(), first)

	run.Call("add", step{Do: "hang"}).Fails(sdk.KindOutcomeUnknown)
	run.Call("echo", testplugin.Step{Do: "say", Text: "hi"}).Is("hi")
	hosttest.Eventually(t, "its retirement", func() bool { return strings.Contains(s.Log(), "ignored a cancellation") })
	second := self()
	run.Call("do", step{Do: "crash"}).Fails(sdk.KindOutcomeUnknown, "code 7")
	third := self()
	run.Call("notes_peek", step{Do: "hang up"}).Fails(sdk.KindProviderFailure)
	equal(t, len(map[string]bool{first: true, second: true, third: true, self(): true}), 4)
	equal(t, strings.Count(s.Log(), "ignored a cancellation"), 1)
}

func TestAServerThatCannotMountSaysWhy(t *testing.T) {
	t.Setenv("TEST_TOKEN", "hunter2-hunter2")
	const member = "secrets: {token: {env: TEST_TOKEN}}\npackages: [{source: ./srv, args: [%s], grants: {env: {TOKEN: '${secret:token}'}}}]"
	s := newSite(t, fmt.Sprintf(member, ""))
	s.Lock()
	for quirk, want := range map[string][]string{
		"stillborn": {"(mount)", "code 3", "output: cannot log in with"},
		"alien":     {"(mount)", "1999-01-01"},
		"garbled":   {"(health)", "not an array"},
		"drifted":   {"(health)", "First send me your keys", "extra"},
	} {
		s.Compose(fmt.Sprintf(member, quirk))
		_, err := host.Open(t.Context(), s.File, &s.Options)
		if _, ok := errors.AsType[*host.MountError](err); !ok {
			t.Fatalf("%s: got %v", quirk, err)
		}
		hosttest.Contains(t, err.Error(), want...)
		equal(t, strings.Contains(err.Error()+s.Log(), "hunter2"), false)
	}
}

func TestOnlyServingNeedsASecret(t *testing.T) {
	s := newSite(t, "secrets: {token: {file: token}}\npackages: [{source: ./srv, grants: {env: {TOKEN: 'is ${secret:token}'}}}]")
	s.Lock()
	equal(t, s.Verify().OK, true)
	_, err := host.Open(t.Context(), s.File, &s.Options)
	hosttest.Contains(t, fmt.Sprint(err), "token")

	s.Write("token", []byte("hunter2-hunter2"))
	run := s.Open().Run(nil)
	for _, call := range []step{{"env", "TOKEN"}, {"reply", `{"structuredContent":{"a":"is \u0068unter2-hunter2"}}`}} {
		if got := run.Call("do", call).OK(); !strings.Contains(got, "is ") || strings.Contains(got, "unter2") {
			t.Errorf("got %q, want the secret masked", got)
		}
	}
}

func TestAServerGetsSIGTERMBeforeItIsKilled(t *testing.T) {
	s := newSite(t, "packages: [{source: ./srv, args: [lingerer]}]")
	must(t, s.Start().Close())
	hosttest.Contains(t, s.Log(), "saved")
}

func TestNothingIsLeftAfterClose(t *testing.T) {
	word := rand.Text()
	s := newSite(t, "packages: [{source: ./srv, limits: {deadlines: {add: 50ms}}, args: ["+word+"]}]")
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	h := s.Start()
	run := h.Run(nil)
	before := processesWith(word)
	run.Call("do", step{"spawn", word}).Is("<nil>")
	hosttest.Eventually(t, "its child", func() bool { return processesWith(word) > before })
	run.Call("add", step{Do: "hang"}).Fails(sdk.KindOutcomeUnknown)

	must(t, h.Close())
	equal(t, processesWith(word), 0)
	left, err := os.ReadDir(temp)
	must(t, err)
	equal(t, fmt.Sprint(left), "[]")
}
