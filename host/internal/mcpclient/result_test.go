//go:build linux

package mcpclient_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

func replying(text, structured string, isError bool) step {
	return step{"reply", fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"structuredContent":%s,"isError":%t}`, text, structured, isError)}
}

func TestTextIsKeptUnlessItRepeatsTheStructuredContent(t *testing.T) {
	run := newSite(t, "packages: [{source: ./srv}]").Start().Run(nil)
	for _, c := range []struct {
		text, structured string
		kept             bool
	}{
		{"Buy milk", `{"id":7}`, true},
		{"Buy milk", `{}`, true},
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`, true},
		{"{\n  \"b\": 1, \"a\": \"\\u0078\"}", `{"a":"x","b":1}`, false},
		{"Buy\nmilk", `{"content":"Buy\nmilk"}`, false},
		{"[1, 2]", `{"result":[1,2]}`, false},
	} {
		res := run.Call("do", replying(c.text, c.structured, false))
		res.Is(c.structured)
		want := "[]"
		if c.kept {
			want = "[{text/plain " + c.text + "}]"
		}
		equal(t, fmt.Sprintf("%s", res.Attachments), want)
	}
	const itemized = `{"content":[{"type":"text","text":"a"},{"type":"text","text":"{\"b\": 1}"}],"structuredContent":{"result":["a",{"b":1}]}}`
	equal(t, len(run.Call("do", step{"reply", itemized}).Attachments), 0)
	run.Call("do", replying("slow down", `{"wait":5}`, true)).Fails(sdk.KindRecoverable, "slow down\n"+`{"wait":5}`)
}

func TestARedactorSeesTextBesideStructuredContent(t *testing.T) {
	for packages, want := range map[string]string{"": "pin 4711", `, {source: "builtin:striker"}`: "pin -"} {
		res := newSite(t, "packages: [{source: ./srv}"+packages+"]").Start().Run(nil).Call("do", replying("pin 4711", `{"ok":true}`, false))
		res.Is(`{"ok":true}`)
		equal(t, string(res.Attachments[0].Data), want)
	}
}

func TestAServerGetsNoDefaultsButPolicyJudgesThem(t *testing.T) {
	start := func(rules string) *hosttest.Run {
		s := newSite(t, "packages: [{source: ./srv, args: [defaults]}]\npolicy: {rules: ["+rules+"]}")
		s.Write("srv/frock.json", []byte(strings.Replace(serverManifest, `{"type": "object"}`,
			`{"type":"object","properties":{"limit":{"type":"integer","default":100},"due":{"default":null}}}`, 1)))
		return s.Start().Run(nil)
	}
	start("").Call("do", `{"Do":"echo"}`).Is(`{"Do":"echo"}`)
	limited := start("{tool: do, action: allow, args: {properties: {limit: {maximum: 20}}}}")
	limited.Call("do", `{"Do":"echo"}`).Fails(sdk.KindDenied)
	limited.Call("do", `{"Do":"echo","limit":"5"}`).Is(`{"Do":"echo","limit":5}`)
}
