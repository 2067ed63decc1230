package mcpserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

var serverProgram = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "testserver-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "server")
	build := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./testdata/server")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the test server: %w\n%s", err, output)
	}
	return os.ReadFile(path)
})

// wrapped starts a composition in which each of the ids is a copy of the server in testdata, with one tool of that name.
func wrapped(t *testing.T, yaml string, ids ...string) *host.Host {
	t.Helper()
	return wrappedSite(t, yaml, ids...).Start().Host
}

func wrappedSite(t *testing.T, yaml string, ids ...string) *hosttest.Site {
	t.Helper()
	program, err := serverProgram()
	check(t, err)
	site := hosttest.New(t, yaml)
	for _, id := range ids {
		site.Write(id+"/"+id, program)
		described := fields{
			"schemaVersion": 2, "id": id, "version": "1.0.0", "permissions": []string{"elicitation"},
			"runtime": fields{"kind": "mcp", "command": []string{"./" + id}},
		}
		bare, err := manifest.Parse("frock.json", []byte(encode(t, described)))
		check(t, err)
		report, err := host.DescribeServer(t.Context(), site.File, host.WrappedServer{Dir: site.Path(id), Manifest: bare}, &site.Options)
		check(t, err)
		described["tools"], described["mcp"] = report.Tools, report.MCP
		site.Write(id+"/frock.json", []byte(encode(t, described)))
	}
	return site
}

func TestASubscriptionOutlivesItsProcess(t *testing.T) {
	site := wrappedSite(t, "packages: [{source: ./one}]", "one")
	h := site.Start().Host
	w := rawStdio(t, h)(withSessions)
	w.ask("resources/subscribe", fields{"uri": "note://one"})
	site.Compose("packages: [{source: ./one, args: [anew]}]")
	check(t, h.Reload(t.Context()))
	hosttest.Eventually(t, "an update from the new process", func() bool {
		w.call("one", fields{"update": "note://one"})
		return len(w.aside) > 0
	})
	w.next("notifications/resources/updated")
}

func TestAServerLosesNothing(t *testing.T) {
	eachRawClient(t, wrapped(t, "packages: [{source: ./one}]", "one"), func(t *testing.T, w *rawClient) {
		tools := w.ask("tools/list", nil).line
		hosttest.Contains(t, tools, `"title":"Do it"`, `"destructiveHint":false`, `"icons":[{"src":"data:,"}]`, `"_meta":{"n":9007199254740993}`)
		lacks(t, tools, "__resource", "__prompt")
		hosttest.Contains(t, w.call("one__resource", nil).line, `"code":-32602`)

		const blocks = `"content":[{"type":"hologram","n":9007199254740993},{"type":"text","text":"a","annotations":{"priority":1}}]`
		const structured = `"structuredContent":{"n":1e400}`
		hosttest.Contains(t, w.call("one", fields{"reply": `"result":{` + blocks + "," + structured + `,"_meta":{"m":1}}`}).line, blocks, structured, `"m":1`)
		hosttest.Contains(t, w.call("one", fields{"reply": `"result":{"isError":true,` + blocks + "}"}).line, blocks, `"frockhost/errorKind":"recoverable"`)
		const failure = `"error":{"code":-32021,"message":"no","data":{"n":9007199254740993}}`
		hosttest.Contains(t, w.call("one", fields{"reply": failure}).line, failure)

		hosttest.Contains(t, w.ask("resources/list", nil).line, `"uri":"note://both"`, `"size":9007199254740993`)
		hosttest.Contains(t, w.ask("resources/read", fields{"uri": "any:thing"}).line, `"mimeType":"text/x-note"`, "one has any:thing")
		hosttest.Contains(t, w.ask("prompts/list", nil).line, `"name":"greet"`, `"title":"Greet"`)
		long := strings.Repeat("x", 100<<10)
		hosttest.Contains(t, w.ask("prompts/get", fields{"name": "greet", "arguments": fields{"topic": long}}).line, `"role":"assistant"`, "one greet "+long)
		hosttest.Contains(t, w.ask("prompts/get", fields{"name": "great"}).line, `"code":-32602`)
		if w.protocol == stateless {
			hosttest.Contains(t, w.ask("server/discover", nil).line, `"instructions":"Use one well."`, `"completions"`, `"subscribe":true`)
		}
	})
}

func TestTwoServersStayApart(t *testing.T) {
	h := wrapped(t, "packages: [{source: ./one}, {source: ./two, prefix: b_}]", "one", "two")
	eachRawClient(t, h, func(t *testing.T, w *rawClient) {
		read := func(uri string) string { return w.ask("resources/read", fields{"uri": uri}).line }
		const ones, twos = "frockhost:resource/one/", "frockhost:resource/two/"
		hosttest.Contains(t, read("note://two"), "two has note://two")
		hosttest.Contains(t, read("one://7"), "one has one://7")
		hosttest.Contains(t, read(twos+"note://both"), "two has note://both", `"uri":"`+twos+`note://both"`)
		hosttest.Contains(t, read("page://1"), `"code":-32602`, ones+"page://1", twos+"page://1")
		hosttest.Contains(t, read("linked:"+w.protocol), `"code":-32602`, `"data":{"uri":"linked:`)
		w.call("b_two", fields{"reply": `"result":{"content":[{"type":"resource_link","name":"l","uri":"linked:` + w.protocol + `"}]}`})
		hosttest.Contains(t, read("linked:"+w.protocol), "two has linked:")

		hosttest.Contains(t, w.ask("resources/list", nil).line, `"note://one"`, `"note://two"`, ones+"note://both", twos+"note://both")
		hosttest.Contains(t, w.ask("resources/templates/list", nil).line, `"one://{n}"`, ones+"page://{n}", twos+"page://{n}")
		hosttest.Contains(t, w.ask("prompts/get", fields{"name": "b_greet"}).line, "two greet")
		for want, ref := range map[string]fields{
			"two greet":      {"type": "ref/prompt", "name": "b_greet"},
			"one page://{n}": {"type": "ref/resource", "uri": ones + "page://{n}"},
			"two two://{n}":  {"type": "ref/resource", "uri": "two://{n}"},
		} {
			hosttest.Contains(t, w.ask("completion/complete", fields{"ref": ref, "argument": fields{"name": "n", "value": ""}}).line, want)
		}

		if w.protocol == stateless {
			w.send("subscriptions/listen", fields{"notifications": fields{"resourceSubscriptions": []string{twos + "note://both"}}})
			w.next("notifications/subscriptions/acknowledged")
		} else {
			hosttest.Contains(t, w.ask("resources/subscribe", fields{"uri": twos + "note://both"}).line, `"result":{}`)
		}
		w.call("one", fields{"update": "note://both"})
		w.call("b_two", fields{"update": "note://two"})
		w.call("b_two", fields{"update": "note://both"})
		hosttest.Contains(t, w.next("notifications/resources/updated").line, `"uri":"`+twos+`note://both"`)
	})
}

func TestPolicyAndHooksCoverResourcesAndPrompts(t *testing.T) {
	w := rawStdio(t, wrapped(t, `packages: [{source: ./one}, {source: ./two, prefix: b_}, {source: "builtin:striker"}]
policy: {rules: [{tool: two__*, action: deny}]}`, "one", "two"))(withSessions)
	for _, f := range []frame{
		w.call("one", fields{"reply": `"result":{"content":[{"type":"text","text":"pin 4711","_meta":{"pin":4711}}]}`}),
		w.call("one", fields{"reply": `"error":{"code":1,"message":"pin 4711","data":4711}`}),
		w.ask("prompts/get", fields{"name": "greet", "arguments": fields{"topic": "pin 4711"}}),
	} {
		hosttest.Contains(t, f.line, `"result"`, "pin -")
		lacks(t, f.line, "4711")
	}
	hosttest.Contains(t, w.ask("resources/read", fields{"uri": "one://4711"}).line, `{"text":"one has one://-","uri":"one://4711"}`)
	lacks(t, w.ask("resources/list", nil).line, "two")
	hosttest.Contains(t, w.ask("resources/read", fields{"uri": "frockhost:resource/two/note://two"}).line, `"error"`, string(sdk.KindDenied))
	hosttest.Contains(t, w.ask("prompts/get", fields{"name": "b_greet"}).line, `"error"`, string(sdk.KindDenied))
}

func TestAReadIsApprovedApartFromTheListsThatFindItsServer(t *testing.T) {
	w := rawStdio(t, wrapped(t, `packages: [{source: ./one}, {source: ./two, prefix: b_}]
policy: {rules: [{tool: two__resource, action: ask}]}`, "one", "two"))(stateless)
	params := fields{"uri": "note://two"}
	for _, shown := range []string{`\n\n{}"`, "note://two"} {
		asked, answers := w.ask("resources/read", params), fields{}
		hosttest.Contains(t, asked.line, "Allow this call to two__resource?", shown)
		for key := range asked.Result.InputRequests {
			answers[key] = approval
		}
		params["requestState"], params["inputResponses"] = asked.Result.RequestState, answers
	}
	hosttest.Contains(t, w.ask("resources/read", params).line, "two has note://two")
}

const oneThatAsks = "packages: [{source: ./one, grants: {elicitation: true}}]"

func TestSessionsSeeOnlyTheirOwnMessages(t *testing.T) {
	dial := rawHTTP(t, wrapped(t, oneThatAsks, "one"))
	clients := map[string]*rawClient{"alice": dial(withSessions), "bobby": dial("2025-06-18"), "carol": dial(withSessions)}
	clients["carol"].ask("logging/setLevel", fields{"level": "debug"})
	// Every call is open at once, with the same progress token, until its question has been answered.
	calls, questions := map[string]string{}, map[string]frame{}
	for name, w := range clients {
		calls[name] = w.send("tools/call", fields{
			"name": "one", "arguments": fields{"say": name, "ask": "elicitation/create"}, "_meta": fields{"progressToken": json.RawMessage("9007199254740993")},
		})
		questions[name] = w.next("elicitation/create")
	}
	for name, w := range clients {
		hosttest.Contains(t, questions[name].line, name)
		w.write("", "", fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":{"from":%q}}}`, questions[name].ID, name))
		hosttest.Contains(t, w.response(calls[name]).line, name)
	}
	for name, w := range clients {
		hosttest.Contains(t, w.next("notifications/progress").line, name, `"progressToken":9007199254740993`)
		if name == "carol" {
			hosttest.Contains(t, w.next("notifications/message").line, name, "debug")
		}
		hosttest.Contains(t, w.next("notifications/message").line, name, "warning")
		w.ask("ping", nil)
		if len(w.aside)+len(w.frames) > 0 {
			t.Errorf("%s also got %v, and %d more", name, w.aside, len(w.frames))
		}
	}
}

func TestAServersQuestionBecomesInputRequired(t *testing.T) {
	h := wrapped(t, oneThatAsks, "one")
	for _, dial := range []dialer{rawStdio(t, h), rawHTTP(t, h)} {
		w, arguments := dial(stateless), fields{"say": "Which?", "ask": "elicitation/create"}
		asked := w.call("one", arguments)
		hosttest.Contains(t, asked.line, `"resultType":"input_required"`, `"method":"elicitation/create"`, "Which?")
		hosttest.Contains(t, w.retry("one", arguments, asked, fields{"action": "accept", "content": fields{"this": 1}}).line, `this\":1`)
		equal(t, len(w.aside), 0) // The client has asked for neither progress nor log messages.

		w.ask("tools/call", fields{"name": "one", "arguments": fields{"say": "Hi"}, "_meta": fields{"io.modelcontextprotocol/logLevel": "info"}})
		hosttest.Contains(t, w.next("notifications/message").line, "Hi", "warning")
		lacks(t, w.call("one", fields{"ask": "sampling/createMessage"}).line, "input_required")
	}
}
