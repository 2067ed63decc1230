package program

import (
	"os"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

func adviceOn(t *testing.T, p *Process, failure string) string {
	return p.Advice(t.Context(), Failure{Failure: advice.Failure{Text: failure}})
}

// asServer makes s the spec of a server, whose manifest asks for nothing.
func asServer(s Spec) Spec {
	s.OneCall, s.Package.Manifest.Runtime.Kind = false, manifest.RuntimeMCP
	return s
}

// pasted returns s with the composition that the advice's edits, which replace whole lines, make of its own.
func pasted(t *testing.T, s Spec, text string) Spec {
	t.Helper()
	lines := strings.Split(string(must(os.ReadFile(s.File.Path()))), "\n")
	_, line, found := strings.Cut(text, "replace line 2 of frockhost.yaml with this:\n")
	if !found {
		t.Fatalf("there is nothing to paste in:\n%s", text)
	}
	lines[1] = line
	write(t, s.File.Dir(), composition.FileName+"="+strings.Join(lines, "\n"))
	s.File = must(composition.Load(s.File.Path()))
	s.Package.Grants = s.File.Members()[0].Grants
	return s
}

func TestAServerWithNoGrantsIsRefusedByNameAndPort(t *testing.T) {
	s, w := newWorld(t, "")
	s = asServer(s)
	requests := []string{"TCP db.test:5432", "TCP 192.0.2.7:6379", "GET http://www.example.com"}
	p, out := reachAll(t, s, requests...)
	contains(t, out, "unreachable\nunreachable\nfailed:")
	equal(t, strings.Join(w.log, "\n"), `http.proxy RESOLVE db.test no http or tcp grant names it
http.proxy RESOLVE www.example.com no http or tcp grant names it`)

	text := adviceOn(t, p, "something went wrong")
	contains(t, text, "a connection to db.test:5432.", `tcp: ["192.0.2.7:6379", "db.test:5432"]`, "http: [{host: ")
	_, out = reachAll(t, pasted(t, s, text), requests...)
	equal(t, out, `"hello from 10.0.0.1:5432"
"hello from 192.0.2.7:6379"
"GET www.example.com"`)
}

func TestARefusedIPv6AddressIsKnownToo(t *testing.T) {
	if !exists("/proc/net/if_inet6") {
		return // On a kernel without IPv6, the other tests show that a server still starts.
	}
	s, _ := newWorld(t, "")
	p, _ := reachAll(t, asServer(s), "TCP [2001:db8::7]:5432")
	contains(t, adviceOn(t, p, "failed"), `tcp: ["[2001:db8::7]:5432"]`)
}

func TestAPrivateHostGetsItsAddress(t *testing.T) {
	s, _ := newWorld(t, "")
	s = asServer(s)
	// A name that only the program has chosen is not looked up, so its address comes to light in a second round.
	for _, want := range []string{"a connection to wiki.test:80.", "which has the private address 10.0.0.1"} {
		p, _ := reachAll(t, s, "GET http://wiki.test")
		text := adviceOn(t, p, "failed")
		contains(t, text, want)
		s = pasted(t, s, text)
	}
	_, out := reachAll(t, s, "GET http://wiki.test")
	equal(t, out, `"GET wiki.test"`)

	s, _ = newWorld(t, "")
	s = asServer(s)
	s.Package.Args = []string{"--url=http://wiki.test/"}
	p, _ := reachAll(t, s, "GET http://wiki.test")
	_, out = reachAll(t, pasted(t, s, adviceOn(t, p, "failed")), "GET http://wiki.test")
	equal(t, out, `"GET wiki.test"`)
}

func TestASharedProcessNamesOnlyTheHostInTheError(t *testing.T) {
	s, _ := newWorld(t, "")
	p, _ := reachAll(t, asServer(s), "TCP mine.test:5432", "TCP theirs.test:5432")
	ask := func(text string, since Mark, shared bool) string {
		return p.Advice(t.Context(), Failure{Failure: advice.Failure{Text: text}, Since: since, Shared: shared})
	}
	contains(t, ask("connection refused", 0, false), "theirs.test")
	equal(t, ask("connection refused", 0, true),
		"frockhost: a connection has failed, which may have been for another client. To see what was refused, run: frockhost doctor pkg")
	if text := ask("cannot reach mine.test:5432", 0, true); !strings.Contains(text, `tcp: ["mine.test:5432"]`) || strings.Contains(text, "theirs") {
		t.Error(text)
	}
	equal(t, ask("no such issue", p.Observe(""), false), "")
}

func TestASecretInARefusedNameIsNotRepeated(t *testing.T) {
	s, w := newWorld(t, `env: {KEY: "${secret:token}"}`)
	t.Setenv("PROGRAM_TEST_TOKEN", "Canary-51E2d87f3A9c")
	p, _ := reachAll(t, asServer(s), "GET http://Canary-51E2d87f3A9c.example.com")
	equal(t, adviceOn(t, p, "failed"), "frockhost: pkg tried to reach a host whose name holds a secret. No grant is offered for that.")
	contains(t, strings.Join(w.log, "\n"), "RESOLVE [secret:token].example.com")
}

func TestACommandWithNoNetworkIsAdvisedFromItsError(t *testing.T) {
	s, w := newWorld(t, "")
	s.Package.Manifest.Permissions = []manifest.Permission{manifest.PermHTTP}
	p, out := reachAll(t, s, "GET http://www.example.com")
	contains(t, adviceOn(t, p, out), "a connection to www.example.com.", "http: [{host: ")
	equal(t, strings.Join(w.log, "\n"), "")
}
