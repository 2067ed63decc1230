//go:build linux

package mcpclient_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

const richManifest = `{
  "schemaVersion": 2, "id": "srv", "version": "1.0.0",
  "runtime": {"kind": "mcp", "command": ["./server", "rich"]},
  "permissions": ["workspace:read", "elicitation", "sampling", "roots"],
  "mcp": {
    "instructions": "Be brief.", "prompts": [{"name": "greet", "description": "Greets."}],
    "resources": true, "subscribe": true, "completions": true, "logging": true
  },
  "tools": [
    {"name": "do", "inputSchema": {"type": "object"}, "mcp": {"title": "Do"}},
    {"name": "notes_peek", "inputSchema": {"type": "object"}, "readOnly": true, "idempotent": true,
     "mcp": {"annotations": {"readOnlyHint": true, "idempotentHint": true}}},
    {"name": "add", "description": "Adds.", "inputSchema": {"type": "object"}}%s
  ]
}`

const (
	stateless = "2026-07-28"
	handshake = "2025-11-25"
	capable   = `{"elicitation":{"form":{}},"sampling":{"context":{},"tools":{}},"roots":{},"experimental":{"x":{}}}`
)

// richSite returns a test project whose server offers more than tools. member holds further fields of its entry.
func richSite(t *testing.T, member string, moreTools ...string) *hosttest.Site {
	s := newSite(t, "packages: [{source: ./srv, "+member+"}]")
	s.Write("srv/frock.json", fmt.Appendf(nil, richManifest, strings.Join(append([]string{""}, moreTools...), ",")))
	return s
}

// A peer is a client that notes what it is sent. It accepts each elicitation, and has roots as its roots.
type peer struct {
	roots []string
	mu    sync.Mutex
	heard []string
}

// unanswering is the context key of a call during which a peer answers nothing.
type unanswering struct{}

func (p *peer) Tell(_ context.Context, m host.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = append(p.heard, m.Method+string(m.Params))
}

func (p *peer) Ask(ctx context.Context, requests []host.Message) (answers []json.RawMessage, _ error) {
	if ctx.Value(unanswering{}) != nil {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for _, m := range requests {
		m.Method = m.Key + ":" + m.Method
		p.Tell(ctx, m)
		answer := `{"action":"accept"}`
		if strings.HasSuffix(m.Method, "roots/list") {
			answer = `{"roots":[{"uri":"` + strings.Join(p.roots, `"},{"uri":"`) + `"}]}`
		}
		answers = append(answers, []byte(answer))
	}
	return answers, nil
}

// took returns what the peer has been sent since it was last asked.
func (p *peer) took() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() { p.heard = nil }()
	return strings.Join(p.heard, "\n")
}

// next is like took, but waits until the peer has been sent something.
func (p *peer) next(t *testing.T) (heard string) {
	t.Helper()
	hosttest.Eventually(t, "a message", func() bool {
		heard = p.took()
		return heard != ""
	})
	return heard
}

func connect(h *hosttest.Host, id, revision, capabilities string) (*hosttest.Run, *peer) {
	p := &peer{}
	return h.Run(&host.RunOptions{Client: &host.Client{ID: id, Protocol: revision, Capabilities: []byte(capabilities), Peer: p}}), p
}

// printing has the server write these JSON-RPC messages during a call, and then an empty result.
func printing(bodies ...string) step {
	return step{"print", `{"jsonrpc":"2.0",` + strings.Join(append(bodies, `"id":$ID,"result":{}`), "}\n"+`{"jsonrpc":"2.0",`) + "}"}
}

func TestAServerIsSpokenToInItsClientsRevisionWhereItCanBe(t *testing.T) {
	for quirks, spoken := range map[string]map[string]string{
		"":            {"2024-11-05": "2024-11-05", "2025-06-18": "2025-06-18", stateless: stateless, "2099-01-01": handshake},
		"old":         {stateless: handshake},
		"old, touchy": {stateless: handshake},
		"new":         {"2025-03-26": stateless},
	} {
		s := richSite(t, "args: ["+quirks+"]")
		h := s.Start()
		for revision, want := range spoken {
			run, _ := connect(h, revision, revision, "{}")
			run.Call("do", step{Do: "offer"}).Is(want + " {}")
		}
		equal(t, len(s.Failures()), 0) // The title that the server keeps from old clients is no change.
	}
}

func TestAQuestionNeedsItsGrant(t *testing.T) {
	for grants, want := range map[string]string{
		"":                                  `{}`,
		"elicitation: true":                 `{"elicitation":{"form":{}}}`,
		"sampling: true, roots: true":       `{"sampling":{"tools":{}},"roots":{"listChanged":true}}`,
		"workspace: [{path: ./data}]":       `{"roots":{"listChanged":true}}`,
		"elicitation: true, sampling: true": `{"elicitation":{"form":{}},"sampling":{"tools":{}}}`,
	} {
		h := richSite(t, "grants: {"+grants+"}").Start()
		run, _ := connect(h, "new", stateless, capable)
		run.Call("do", step{Do: "offer"}).Is(stateless + " " + want)
		run, client := connect(h, "old", handshake, capable)
		run.Call("do", step{Do: "offer"}).Is(handshake + " " + want)
		for grant, method := range map[string]string{"elicitation": "elicitation/create", "sampling": "sampling/createMessage"} {
			answer := run.Call("do", step{"ask", method}).OK()
			if strings.Contains(grants, grant) {
				equal(t, answer+client.took(), `{"action":"accept"}request:`+method+`{"n":9007199254740993}`)
			} else {
				hosttest.Contains(t, answer, "--allow "+grant)
				equal(t, client.took(), "")
			}
		}
		visit := run.Call("do", step{"print", `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32042,"message":"visit"}}`})
		equal(t, strings.Contains(string(visit.MCP), "-32042"), strings.Contains(grants, "elicitation"))
	}
}

func TestRoundsOfInputKeepTheirKeysAndState(t *testing.T) {
	run, client := connect(richSite(t, "args: [new], grants: {elicitation: true}").Start(), "a", handshake, capable)
	const round = `{"folders":{"roots":[]},"name":{"action":"accept"}}`
	run.Call("do", step{Do: "interview"}).Is("begun" + round + round)
	equal(t, client.took(), `name:elicitation/create{"message":"Who?"}`+"\n"+`name:elicitation/create{"message":"Who?"}`)
	run.Call("do", step{"interview", "for ever"}).Fails(sdk.KindRecoverable, "after 32 rounds")

	run, client = connect(richSite(t, "").Start(), "a", stateless, capable)
	run.Call("do", step{Do: "interview"}).Fails(sdk.KindRecoverable, "no elicitation grant")
	equal(t, client.took(), "")
}

func TestRootsAreTheGrantsOrTheClientsWithinThem(t *testing.T) {
	const folder = "workspace: [{path: ./data}]"
	for grants, want := range map[string]string{
		folder:                   `{"uri":"DIR/data","name":"data"}`,
		folder + ", roots: true": `{"uri":"DIR/data/in"}`,
		"roots: true":            `{"uri":"DIR/data/in"},{"uri":"DIR/data/%2e%2e/srv"},{"uri":"DIR/data2"}`,
	} {
		s := richSite(t, "args: [early], grants: {"+grants+"}")
		dir, err := filepath.EvalSymlinks(s.Dir)
		must(t, err)
		dir = (&url.URL{Scheme: "file", Path: dir}).String()
		want = `{"roots":[` + strings.ReplaceAll(want, "DIR", dir) + `]}`
		run, client := connect(s.Start(), "a", handshake, capable)
		client.roots = []string{dir + "/data/in", dir + "/data/%2e%2e/srv", dir + "/data2"}
		run.Call("do", step{Do: "roots"}).Is(want)
		run.Call("do", step{"ask", "roots/list"}).Is(want)
		equal(t, client.took() != "", strings.Contains(grants, "roots"))
	}
}

const logLine = `"method":"notifications/message","params":{"level":"info","data":"%s"}`

func TestProgressAndLogsReachTheCallerBeforeTheResult(t *testing.T) {
	s := richSite(t, "")
	h := s.Start()
	_, bystander := connect(h, "b", handshake, "{}")
	for _, revision := range []string{handshake, stateless} {
		run, client := connect(h, revision, revision, "{}")
		run.Call("do", printing(
			`"method":"notifications/progress","params":{"progressToken":$TOKEN,"progress":1,"total":2,"message":"half"}`,
			`"method":"notifications/progress","params":{"progressToken":"another","progress":9}`, fmt.Sprintf(logLine, "done"),
		)).OK()
		equal(t, client.took(), `notifications/progress{"progress":1,"total":2,"message":"half"}`+"\n"+`notifications/message{"level":"info","data":"done"}`)
	}
	h.Run(nil).Call("do", printing(fmt.Sprintf(logLine, "for nobody"))).OK()
	hosttest.Contains(t, s.Log(), "for nobody")
	equal(t, bystander.took(), "")
}

func TestAServerThatHasHadTwoClientsCannotReachEither(t *testing.T) {
	s := richSite(t, "scope: host, grants: {elicitation: true}")
	h := s.Start()
	first, one := connect(h, "a", handshake, capable)
	second, two := connect(h, "b", handshake, capable)
	first.Call("do", step{"ask", "elicitation/create"}).Is(`{"action":"accept"}`)
	hosttest.Contains(t, one.took(), "elicitation")

	for _, run := range []*hosttest.Run{second, first} {
		hosttest.Contains(t, run.Call("do", step{"ask", "elicitation/create"}).OK(), "several clients")
		run.Call("do", printing(fmt.Sprintf(logLine, "for whom"))).OK()
	}
	equal(t, one.took()+two.took(), "")
	hosttest.Contains(t, s.Log(), "for whom")

	second.Call("do", printing(`"method":"notifications/progress","params":{"progressToken":$TOKEN,"progress":1}`)).OK()
	equal(t, two.took(), `notifications/progress{"progress":1}`)
}

func TestTheKeyOfAQuestionCannotCarryASecret(t *testing.T) {
	s := richSite(t, "")
	s.Write("token", []byte("hunter2-hunter2"))
	s.Compose("secrets: {token: {file: token}}\npackages: [{source: ./srv, grants: {elicitation: true, env: {TOKEN: '${secret:token}'}}}]")
	run, client := connect(s.Start(), "a", stateless, capable)
	for key, want := range map[string]string{"name": "name", "hunter2-hunter2": ""} {
		asking := `{"resultType":"input_required","inputRequests":{"` + key + `":{"method":"elicitation/create","params":{}}}}`
		run.Call("do", step{"reply", asking}).Fails(sdk.KindRecoverable, "after 32 rounds")
		got, _, _ := strings.Cut(client.took(), ":")
		equal(t, got, want)
	}
}

func TestAQuestionOutlivesACallThatItWasWronglyTakenFor(t *testing.T) {
	s := richSite(t, "grants: {elicitation: true}")
	run, client := connect(s.Start(), "a", handshake, capable)
	ctx, cancel := context.WithCancel(t.Context())
	asking := run.Go(ctx, "do", step{"ignore", "the asker"})
	hosttest.Eventually(t, "the first call", func() bool { return strings.Contains(s.Log(), "ignoring the asker") })
	run.CallContext(context.WithValue(ctx, unanswering{}, true), "do", printing(`"id":"q","method":"elicitation/create","params":{}`)).OK()
	equal(t, client.next(t), "request:elicitation/create{}")
	hosttest.Eventually(t, "the answer", func() bool { return run.Call("do", step{Do: "roots"}).OK() == `{"action":"accept"}` })
	cancel()
	<-asking
}

func TestAResultPassesWhole(t *testing.T) {
	run := richSite(t, "").Start().Run(nil)
	const blocks = `"content":[{"type":"smell","data":{"n":9007199254740993}},{"type":"image","mimeType":"png","data":"cG5n"},{"type":"text","text":"a"}]`
	res := run.Call("do", step{"reply", `{"resultType":"complete",` + blocks + `,"_meta":{"io.modelcontextprotocol/serverInfo":{},"k":1}}`})
	equal(t, string(res.MCP), `{`+blocks+`,"_meta":{"k":1}}`)
	equal(t, fmt.Sprintf("%s", res.Attachments), "[{application/octet-stream png}]")
	equal(t, string(run.Call("do", step{Do: "refuse"}).MCP), `{"error":{"code":-32602,"message":"no such note","data":{"tried":"a.md"}}}`)

	res = run.Call("do", step{"reply", `{"content":[{"type":"text","text":"one","text":"other"}]}`})
	res.Is("other")
	equal(t, len(res.MCP), 0)
	run.Call("do", step{"print", `{"jsonrpc":"2.0","id":$ID,"result":{"mean":NaN}}`}).Fails(sdk.KindOutcomeUnknown, "malformed", "not valid JSON")
	run.Call("notes_peek", step{"reply", "null"}).Fails(sdk.KindProviderFailure, "malformed")
}

func TestResourcesAndPromptsAreReachedThroughTools(t *testing.T) {
	for _, revision := range []string{handshake, stateless} {
		h := richSite(t, "").Start()
		run, client := connect(h, "a", revision, "{}")
		run.Call("srv__resource", "{}").Is(`{"resources":[{"uri":"note:a"},{"uri":"note:b"}],"resourceTemplates":[]}`)
		read := run.Call("srv__resource", `{"uri":"note:a"}`)
		equal(t, fmt.Sprintf("%s %s", read.OK(), read.Attachments), "milk [{image/png png}]")
		hosttest.Contains(t, string(read.MCP), `"uri":"note:c"`)

		run.Call("do", step{"touch", "note:a"}).Is("false")
		run.Call("srv__resource", `{"uri":"note:a","subscribe":true}`).OK()
		run.Call("do", step{"touch", "note:another"}).Is("true")
		run.Call("do", step{"touch", "note:a/part"}).Is("true")
		equal(t, client.next(t), `notifications/resources/updated{"uri":"note:a"}`)
		run.Call("do", printing(`"method":"notifications/resources/list_changed","params":{"a":"my words"}`)).OK()
		equal(t, client.next(t), `notifications/resources/list_changed{}`)
		run.Call("srv__resource", `{"uri":"note:a","subscribe":false}`).OK()
		if revision == handshake {
			run.Call("do", step{"touch", "note:a"}).Is("false")
		} else {
			hosttest.Eventually(t, "the cancellation", func() bool { return run.Call("do", step{Do: "cancelled"}).OK() == "1" })
		}
		h.Run(nil).Call("srv__resource", `{"uri":"note:a","subscribe":true}`).Fails(sdk.KindRecoverable, "only a client")

		const greet = `{"name":"greet","arguments":{"who":"Ada"}}`
		run.Call("srv__prompt", greet).Is(`{"who":"Ada"}`)
		run.Call("srv__prompt", `{"name":"greet","complete":{"argument":{"name":"who","value":"A"}}}`).Is(`{"completion":{"values":["Ada"]}}`)
		run.Call("srv__prompt", `{"name":"other"}`).Fails(sdk.KindRecoverable, "no prompt")
		run.Call("do", step{"become", "rich reworded"}).OK()
		run.Call("srv__prompt", greet).Fails(sdk.KindRecoverable, "has changed")
	}
}

func TestAToolThatOneProcessLacksFailsOnlyThere(t *testing.T) {
	h := richSite(t, "args: [choosy], grants: {sampling: true}").Start()
	plain, _ := connect(h, "a", handshake, "{}")
	sampler, _ := connect(h, "b", handshake, capable)
	plain.Call("add", "{}").Fails(sdk.KindRecoverable, "does not list")
	sampler.Call("add", "{}").Is("add")

	plain.Call("do", step{"become", "rich broken"}).OK()
	plain.Call("add", "{}").Fails(sdk.KindRecoverable, "does not list")
	sampler.Call("add", "{}").Is("add")

	plain.Call("do", step{"become", "rich drifted"}).OK()
	plain.Call("do", "{}").OK()
	equal(t, sampler.Call("add", "{}").IsError, true)
}

func TestBadToolsAndBadPagesHarmNoOtherTool(t *testing.T) {
	tools := []string{`{"name": "odd", "inputSchema": {"type": "object"}}`}
	for i := range 3000 {
		tools = append(tools, fmt.Sprintf(`{"name": "t%d", "inputSchema": {"type": "object"}}`, i))
	}
	run := richSite(t, "args: [messy, stuck, many]", tools...).Start().Run(nil)
	run.Call("odd", "{}").Is("odd")
	run.Call("t2999", "{}").Is("t2999")
	equal(t, slices.ContainsFunc(run.Tools(), func(t host.Tool) bool { return t.Name == "twin" || t.Name == "task" }), false)
}
