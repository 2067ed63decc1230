package secret_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// start opens a host that has the secret k, and an empty workspace.
func start(t *testing.T, value, packages string) (*hosttest.Site, *hosttest.Host) {
	t.Helper()
	s := hosttest.New(t, "secrets: {k: {file: key}}\npackages: ["+packages+"]")
	s.Write("key", []byte(value))
	s.Write("w/f", nil)
	return s, s.Start()
}

func TestAPlainValueIsMaskedOnlyInTheOutputOfItsPackage(t *testing.T) {
	s, h := start(t, "mariadb", withFiles+`, {source: "builtin:careless", grants: {secrets: [k], notify: true, tools: [list_files]}}`)
	s.Write("w/f", []byte("image: mariadb"))
	run := h.Unclosed()
	for _, how := range []string{"result", "json", "error", "deny", "hook result"} {
		hosttest.Contains(t, run.Call("spill", spill{Name: "k", How: how}).Content, "[secret:k]")
	}
	for _, how := range []string{"print", "notify", "call", "hook error", "attachment"} {
		run.Call("spill", spill{Name: "k", How: how})
	}
	must(t, run.Close())
	other := h.Unclosed()
	other.Call("read_file", args{"path": "f"}).Is("image: mariadb")
	must(t, other.Close())
	if all := stored(t, s, h) + s.Log(); strings.Count(all, "mariadb") != strings.Count(all, "image: mariadb") {
		t.Errorf("the value is in the log:\n%.4000s", all)
	}
}

func TestAPlainValueIsMaskedOnlyInRepliesToRequestsThatCarriedIt(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"pin": 4711, "got": %q}`, body)
	})
	sent, other := httptest.NewServer(echo), httptest.NewServer(echo)
	defer sent.Close()
	defer other.Close()
	_, h := start(t, "4711", fmt.Sprintf(`{source: "builtin:fetch", grants: {http: [{host: %q, methods: [GET], headers: {Pin: "${secret:k}"}}, {host: %q, methods: [GET]}]}}`,
		sent.Listener.Addr(), other.Listener.Addr()))
	run := h.Run(nil)
	run.Call("fetch_get", args{"url": sent.URL}).Is(`{"pin": "[secret:k]", "got": ""}`)
	run.Call("fetch_get", args{"url": other.URL}).Is(`{"pin": 4711, "got": ""}`)
}

func TestNoCutOfTheToolsShowsOneCharacterOfASecret(t *testing.T) {
	const value = "QZ_QZ~QZ_QZ"
	s, h := start(t, value, withFiles+", "+withCode)
	run := h.Run(nil)
	for inside := 1; inside < len(value); inside++ {
		dots := func(cut int) string { return strings.Repeat(".", cut-inside) }
		s.Write("w/end", []byte("hit"+dots(297)+value+"."))
		s.Write("w/start", []byte(value+strings.Repeat(".", 100-inside)+"hit"+dots(400)))
		s.Write("w/f", []byte(dots(64<<10-1)+value))
		for _, shown := range []string{
			run.Call("search_files", args{"pattern": "hit", "path": "end"}).OK(),
			run.Call("search_files", args{"pattern": "hit", "path": "start"}).OK(),
			run.Call("read_file", args{"path": "f"}).OK(),
			run.Call("run_code", args{"code": fmt.Sprintf("console.log(%q)", dots(16<<10)+value)}).OK(),
		} {
			if strings.ContainsAny(shown, value) || !strings.Contains(shown, "[secret:k]") {
				t.Errorf("with %d bytes inside the cut: %s", inside, strings.ReplaceAll(shown, ".", ""))
			}
		}
	}
	s.Write("w/f", []byte(strings.Repeat("\n", 4<<20-5)+value))
	if shown := run.Call("search_files", args{"pattern": "Q", "path": "f"}).OK(); strings.Contains(shown, "QZ") {
		t.Errorf("at the end of what is searched: %s", shown)
	}
}

// If part of a secret were masked, an echo would tell whether a guess at the secret's next character is right.
func TestAGuessAtPartOfASecretIsEchoedLikeAnyText(t *testing.T) {
	_, h := start(t, "sk-0123456789abcdef", withCode)
	hosttest.Contains(t, h.Run(nil).Call("run_code", args{"code": `return "sk-0123456789abcde…"`}).OK(), "sk-0123456789abcde…")
}

func TestOnlyAKnownMaskInACallWithEffectsIsRefused(t *testing.T) {
	s, h := start(t, "tok-123456", withFiles)
	run := h.Run(nil)
	run.Call("write_file", `{"path": "f", "content": "\u005bsecret:k]"}`).Fails(sdk.KindRecoverable, "[secret:k]", "Edit around it")
	run.Call("edit_file", args{"path": "f", "old_text": "a=[secret:k]", "new_text": "b"}).Fails(sdk.KindRecoverable, "Edit around it")
	run.Call("search_files", args{"pattern": `\Q[secret:k]`}).Is("No line matches.")
	run.Call("write_file", args{"path": "f", "content": "[secret:other]"}).OK()
	if got := string(s.Read("w/f")); got != "[secret:other]" {
		t.Errorf("the file holds %q", got)
	}
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheHostsOwnKeysAreMaskedFromTheStart(t *testing.T) {
	const token = "served-with-1"
	t.Setenv("OPENAI_API_KEY", "made-up-key-1")
	t.Setenv("ANTHROPIC_API_KEY", " made-up-key-2\n")
	t.Setenv("FROCKHOST_TOKEN", "made-up-token-3")
	s, h := start(t, "unused", withFiles)
	s.Write("w/f", []byte("made-up-key-1 made-up-key-2 made-up-token-3 "+token))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- mcpserver.ServeHTTP(ctx, h.Host, listener, &mcpserver.HTTPOptions{Token: token}) }()
	defer func() {
		stop()
		must(t, <-served)
	}()
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: "http://" + listener.Addr().String() + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)},
	}, nil)
	must(t, err)
	defer client.Close()
	text := func(tool string, arguments args) string {
		res, err := client.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
		must(t, err)
		return res.Content[0].(*mcp.TextContent).Text
	}

	read := text("read_file", args{"path": "f"})
	if read != "[secret:OPENAI_API_KEY] [secret:ANTHROPIC_API_KEY] [secret:FROCKHOST_TOKEN] [secret:bearer-token]" {
		t.Errorf("the client read %q", read)
	}
	hosttest.Contains(t, text("write_file", args{"path": "f", "content": read}), "Edit around it")
}

func TestAPlainModelKeyIsMaskedOnlyInTheErrorsOfItsAPI(t *testing.T) {
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		if req.Turn == 0 {
			return hosttest.Say(req.Messages[0].Text), nil
		}
		return nil, &model.Error{Kind: model.Permanent, Message: "wrong key lm-studio"}
	})
	s := hosttest.New(t, "packages: []\nsecrets: {k: {file: key}}\nagent: {model: {provider: fake, name: x, apiKey: '${secret:k}'}}").WithModel(m)
	s.Write("key", []byte("lm-studio"))
	session, err := agent.Open(t.Context(), s.Start().Host, nil)
	must(t, err)
	defer session.Close()
	first, err := session.Run(t.Context(), "install lm-studio")
	must(t, err)
	second, err := session.Run(t.Context(), "again")
	must(t, err)
	if first.Text != "install lm-studio" || second.Error != "wrong key [secret:k]" {
		t.Errorf("got %q and %q", first.Text, second.Error)
	}
}
