//go:build linux

package mcpclient_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/gittest"
)

const withHome = "packages: [{source: ./srv, grants: {env: {NOTE: '${home}/note'}}}]\n"

func TestAServersHomeLastsUntilItIsDropped(t *testing.T) {
	s := newSite(t, withHome)
	h := s.Start()
	note := h.Run(nil).Call("do", step{"env", "NOTE"}).OK()
	h.Run(nil).Call("do", step{"env", "HOME"}).Is(filepath.Dir(note))
	h.Run(nil).Call("do", step{"write", note}).Is("true")
	must(t, h.Close())

	state, err := host.OpenState(s.File, &s.Options)
	must(t, err)
	defer state.Close()
	collect := func() []host.DroppedPackage {
		t.Helper()
		report, err := state.GC(t.Context(), &host.GCOptions{OlderThan: 1, Dropped: true})
		must(t, err)
		return report.Dropped
	}
	equal(t, len(collect()), 0)
	h = s.Open()
	h.Run(nil).Call("do", step{"env", "NOTE"}).Is(note)
	h.Run(nil).Call("do", step{"read", note}).Is("true")

	s.Compose("packages: []")
	equal(t, collect()[0], host.DroppedPackage{ID: "srv", Source: "./srv", InUse: true})
	h.Run(nil).Call("do", step{"read", note}).Is("true")
	must(t, h.Close())
	equal(t, collect()[0], host.DroppedPackage{ID: "srv", Source: "./srv"})
	_, err = os.Stat(filepath.Dir(note))
	equal(t, os.IsNotExist(err), true)
}

func TestTrialsHaveAHomeOfTheirOwn(t *testing.T) {
	// The test server adds a line to the file diary in its home whenever it starts.
	const member = "packages: [{source: ./srv, args: ['diary=${home}/diary']}]\n"
	s := confined(t, newSite(t, member))
	diary := s.Open().Run(nil).Call("do", step{"env", "HOME"}).OK() + "/diary"
	read, _ := json.Marshal(step{"read", diary})
	s.Compose(member + "checks: [{call: do, args: " + string(read) + ", expect: {equals: 'false'}}]")
	s.Lock()
	if report := s.Verify(); !report.OK {
		t.Errorf("verify: %+v", report)
	}
	_, err := host.DescribeServer(t.Context(), s.File, host.WrappedServer{Dir: s.Path("srv"), Args: []string{"diary=${home}/diary"}}, &s.Options)
	must(t, err)
	s.Open().Run(nil).Call("do", string(read)).Is("true")
	lines, err := os.ReadFile(diary)
	must(t, err)
	equal(t, string(lines), "started\nstarted\n")
}

func TestIsolatedSubAgentsReadAServersHomeAndDoNotChangeIt(t *testing.T) {
	s := confined(t, newSite(t, withHome+
		"agent: {model: {provider: fake, name: x}, subagents: {same: {}, reader: {isolation: read_only}, copy: {isolation: worktree}}}"))
	gittest.Init(t, s.Dir).Commit()
	// The model makes a sub-agent ask the server where the note is, and then read or write the note as its goal
	// says.
	h := s.WithModel(hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		next := step{"env", "NOTE"}
		if res := req.Messages[len(req.Messages)-1].Result; res != nil && !filepath.IsAbs(res.Content) {
			return hosttest.Say(res.Content), nil
		} else if res != nil {
			next = step{req.Messages[0].Text, res.Content}
		}
		arguments, _ := json.Marshal(next)
		return hosttest.Use(model.Call{Name: "notes_peek", Arguments: string(arguments)}), nil
	})).Open()
	note := h.Run(nil).Call("do", step{"env", "NOTE"}).OK()
	must(t, os.WriteFile(note, []byte("old"), 0o600))
	session, err := agent.Open(t.Context(), h.Host, nil)
	must(t, err)
	defer session.Close()

	for _, c := range []struct{ agent, goal, says, leaves string }{
		{"reader", "read", "true", "old"},
		{"reader", "write", "false", "old"},
		{"copy", "read", "true", "old"},
		{"copy", "write", "true", "old"},
		{"same", "write", "true", "new"},
	} {
		out, err := session.Spawn(t.Context(), c.agent, c.goal)
		must(t, err)
		if left, _ := os.ReadFile(note); out.Text != c.says || string(left) != c.leaves {
			t.Errorf("%+v: it said %s and left %s", c, out.Text, left)
		}
	}
}
