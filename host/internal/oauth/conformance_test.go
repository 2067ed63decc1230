package oauth_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// TestMain makes the test binary the client under test, when the conformance suite starts it.
func TestMain(m *testing.M) {
	if scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO"); scenario != "" {
		if err := play(context.Background(), scenario, os.Args[len(os.Args)-1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// TestClientConformance runs every scenario that the official suite requires of a client.
func TestClientConformance(t *testing.T) {
	node, suite := os.Getenv("FROCKHOST_TEST_NODE22"), os.Getenv("FROCKHOST_TEST_CONFORMANCE")
	if node == "" || suite == "" {
		t.Skip("set FROCKHOST_TEST_CONFORMANCE to the MCP conformance suite's program, and FROCKHOST_TEST_NODE22 to Node.js 22")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), node, suite, "client", "--requirements", revision, "--timeout", "300000", "--command", text.ShellWord(self))
			cmd.Dir = t.TempDir()
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + cmd.Dir, "NO_COLOR=1", "GORACE=atexit_sleep_ms=0"}
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			if !strings.Contains(string(out), "✓ auth/metadata-default") {
				t.Errorf("the suite ran no scenario of OAuth:\n%s", out)
			}
			t.Logf("%s", out)
		})
	}
}

// A player uses one of the suite's servers as a user would: it wraps the server, locks it and calls its tools. When
// the host asks for a login or for a grant on loopback, the player gives it.
type player struct {
	file, dir string
	hosts     []string
	login     host.LoginOptions
	// logins counts the logins so far.
	logins int
	// Given is what the scenario tells its client.
	Given struct {
		ClientID     string `json:"client_id"`
		ClientSecret string `json:"client_secret"`
		ToolCalls    []toolCall
	}
}

type toolCall struct {
	Name      string
	Arguments json.RawMessage
}

func play(ctx context.Context, scenario, address string) error {
	// The suite starts all its scenarios at once. They take turns, or on a small machine they would time out.
	turn := flock.New(filepath.Join(os.TempDir(), "turn"))
	if err := turn.Lock(); err != nil {
		return err
	}
	defer turn.Close()
	root, err := os.MkdirTemp("", "")
	if err != nil {
		return err
	}
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	p := &player{file: filepath.Join(root, composition.FileName), dir: filepath.Join(root, "server"), hosts: []string{u.Host}}
	if given := os.Getenv("MCP_CONFORMANCE_CONTEXT"); given != "" {
		if err := json.Unmarshal([]byte(given), &p.Given); err != nil {
			return err
		}
	}
	p.login = host.LoginOptions{ClientID: p.Given.ClientID, ClientSecret: p.Given.ClientSecret, Visit: func(page string) {
		if res, err := http.Get(page); err == nil {
			res.Body.Close()
		}
	}}
	if scenario == "auth/basic-cimd" {
		p.login.ClientID = "https://conformance-test.local/client-metadata.json"
	}
	report, err := p.wrap(ctx, address)
	if err != nil || len(report.Tools) == 0 {
		return err
	}
	if err := p.insist(ctx, func() error { _, err := host.Lock(ctx, p.file, nil); return err }); err != nil {
		return err
	}
	return p.call(ctx, report)
}

func (p *player) wrap(ctx context.Context, address string) (report *manifest.Report, err error) {
	path := filepath.Join(p.dir, manifest.FileName)
	draft := fmt.Appendf(nil, `{"schemaVersion": 2, "id": "s", "version": "1.0.0", "runtime": {"kind": "mcp", "url": %q},
		"permissions": ["http", "elicitation", "sampling", "roots"]}`, address)
	if err := errors.Join(os.Mkdir(p.dir, 0o700), os.WriteFile(path, draft, 0o600), p.compose()); err != nil {
		return nil, err
	}
	err = p.insist(ctx, func() (err error) {
		file, err := composition.Load(p.file)
		if err == nil {
			report, err = host.DescribeServer(ctx, p.file, host.WrappedServer{Dir: p.dir, HTTP: file.Members()[0].Grants.HTTP}, nil)
		}
		return err
	})
	if err == nil {
		draft, err = manifest.Update(draft, report)
	}
	if err != nil {
		return nil, err
	}
	return report, os.WriteFile(path, draft, 0o600)
}

func (p *player) compose() error {
	const format = `{version: 1, packages: [{source: ./server, grants: {elicitation: true, sampling: true, roots: true, http: [{host: "%s"}]}}]}`
	return os.WriteFile(p.file, fmt.Appendf(nil, format, strings.Join(p.hosts, `"}, {host: "`)), 0o600)
}

var ungranted = regexp.MustCompile(`(localhost:\d+) is not in the http grant`)

// insist repeats a step for as long as its error asks for a login, but logs in at most three times in all.
func (p *player) insist(ctx context.Context, step func() error) error {
	for {
		err := step()
		if err == nil || !strings.Contains(err.Error(), "frockhost login") || p.logins == 3 {
			return err
		}
		p.logins++
		for {
			err = host.Login(ctx, p.file, "s", p.login, nil)
			m := ungranted.FindStringSubmatch(fmt.Sprint(err))
			if m == nil {
				break
			}
			p.hosts = append(p.hosts, m[1])
			if err := p.compose(); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

func (p *player) call(ctx context.Context, report *manifest.Report) error {
	var h *host.Host
	if err := p.insist(ctx, func() (err error) { h, err = host.Open(ctx, p.file, nil); return err }); err != nil {
		return err
	}
	defer h.Close()
	run, err := h.Begin(ctx, &host.RunOptions{Client: &host.Client{
		ID: "player", Protocol: os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION"), Peer: p,
		Capabilities: []byte(`{"elicitation": {}, "sampling": {}, "roots": {}}`),
	}})
	if err != nil {
		return err
	}
	defer run.Close()
	for _, c := range p.calls(report, run.Servers()) {
		err = errors.Join(err, p.insist(ctx, func() error {
			res, err := run.Call(ctx, c.Name, c.Arguments)
			if err == nil && res.IsError {
				err = fmt.Errorf("%s: %s", c.Name, res.Content)
			}
			return err
		}))
	}
	return err
}

var nullMember = regexp.MustCompile(`"\w+":null,`)

// calls returns the calls that the scenario names, or else one of each tool, and a read of a resource and a prompt.
func (p *player) calls(report *manifest.Report, servers []host.Server) (calls []toolCall) {
	// One scenario gives null for a boolean, which the host refuses as invalid. The player leaves that argument out.
	for _, c := range p.Given.ToolCalls {
		calls = append(calls, toolCall{c.Name, nullMember.ReplaceAll(c.Arguments, nil)})
	}
	if calls != nil {
		return calls
	}
	for _, t := range report.Tools {
		arguments := `{}`
		switch {
		case t.Name == "add_numbers":
			arguments = `{"a": 5, "b": 3}`
		case t.Name == "json_schema_echo":
			arguments = fmt.Sprintf(`{"schema": %s}`, report.Tools[slices.IndexFunc(report.Tools, func(o manifest.Tool) bool { return o.Name != t.Name })].InputSchema)
		case t.Name == "json_schema_2020_12_tool":
			continue
		case strings.Contains(string(t.InputSchema), `"region"`):
			arguments = `{"region": "us-west1"}`
		}
		calls = append(calls, toolCall{t.Name, []byte(arguments)})
	}
	for _, s := range servers {
		if report.MCP.Resources {
			calls = append(calls, toolCall{s.ResourceTool, []byte(`{}`)}, toolCall{s.ResourceTool, []byte(`{"uri": "file:///path/to/file%20name.txt"}`)})
		}
		for _, prompt := range report.MCP.Prompts {
			var named struct {
				Name string `json:"name"`
			}
			_ = json.Unmarshal(prompt, &named)
			calls = append(calls, toolCall{s.PromptTool, fmt.Appendf(nil, `{"name": %q}`, named.Name)})
		}
	}
	return calls
}

func (*player) Tell(context.Context, host.Message) {}

// Ask accepts each form, and fills in only a field named confirmed.
func (*player) Ask(_ context.Context, questions []host.Message) (answers []json.RawMessage, _ error) {
	for _, q := range questions {
		content := `{}`
		if strings.Contains(string(q.Params), `"confirmed"`) {
			content = `{"confirmed": true}`
		}
		answers = append(answers, []byte(`{"action": "accept", "content": `+content+`}`))
	}
	return answers, nil
}
