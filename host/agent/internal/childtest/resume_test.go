package childtest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/agent/internal/agenttest"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/sdk"
)

const oneKid = "subagents: {kid: {}}"

// family costs 500 tokens.
var family = cast{"": {{spawn("kid")}}, "kid": {{call("write", "")}, {call("put", "")}}}

func index(events []journal.Event, kind journal.Kind) int {
	return slices.IndexFunc(events, func(e journal.Event) bool { return e.Kind == kind })
}

// plant stores the logs of a parent and its child under new ids, and returns the parent's.
func plant(t *testing.T, h *hosttest.Host, parent, child []journal.Event, oldID string) string {
	t.Helper()
	childID := rand.Text()
	parent = slices.Clone(parent)
	for i, e := range parent {
		parent[i].Data = bytes.ReplaceAll(e.Data, []byte(oldID), []byte(childID))
	}
	id := agenttest.Plant(t, h, parent)
	var chunk []byte
	for _, e := range child {
		line, err := json.Marshal(e)
		agenttest.Must(t, err)
		chunk = append(append(chunk, line...), '\n')
	}
	if len(child) > 0 {
		agenttest.Must(t, agenttest.Store(t, h).Apply(t.Context(), store.Batch{Writes: []store.Write{
			store.Set("session/"+childID, fmt.Appendf(nil, `{"id":%q,"kind":"subagent","parent":%q}`, childID, id)),
			store.Set(fmt.Sprintf("log/%s/%016x", childID, len(child)), chunk),
		}}))
	}
	return id
}

func TestCutAtEveryBoundaryOfBothLogs(t *testing.T) {
	t.Parallel()
	for budget, want := range map[int]agent.Reason{500: agent.Completed, 300: agent.TokenBudget} {
		h := agenttest.Start(t, family.model(), fmt.Sprintf("tokenBudget: %d, %s", budget, oneKid), "")
		whole := agenttest.Open(t, h, agent.Options{Tools: agenttest.Tools(nil)})
		whole.Ask("go", want)
		parent := whole.Log()
		id := agenttest.All[journal.AgentSpawned](parent)[0].SessionID
		child := logOf(t, h, id)

		for p := 1; p <= len(parent); p++ {
			from, to := 0, len(child)
			if index(parent[:p], journal.KindAgentSpawned) < 0 {
				to = 0
			} else if index(parent[:p], journal.KindAgentFinished) >= 0 {
				from = to
			}
			for c := from; c <= to; c++ {
				wrote := false
				s := agenttest.Open(t, h, agent.Options{
					Session: plant(t, h, parent[:p], child[:c], id),
					Tools:   agenttest.Tools(func(tool, _ string) { wrote = wrote || tool == "write" }),
				})
				out := s.Finish(want)
				settled(t, h, s, out, 1)
				begun := index(child[:c], journal.KindToolStarted) >= 0
				if got := outcomeIn(t, s.Results()[0]); wrote == begun || out.TotalTokens != budget || got.Reason != want {
					t.Errorf("cut at %d and %d: wrote %v, %+v after the child's %+v", p, c, wrote, out, got)
				}
			}
		}
	}
}

// With this set, the test binary runs a composition until its child calls put, and waits there.
const victimVariable = "CHILD_TEST_VICTIM"

func beVictim(file string) {
	ctx := context.Background()
	h, err := host.Open(ctx, file, &host.Options{Sandbox: host.SandboxBestEffort, Providers: family.model().Providers()})
	if err != nil {
		log.Fatal(err)
	}
	s, err := agent.Open(ctx, h, &agent.Options{Session: "s", Tools: agenttest.Tools(func(tool, _ string) {
		if fmt.Println(tool); tool == "put" {
			log.Fatal(os.Stdin.Read(make([]byte, 1))) // ends if the test does
		}
	})})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(s.Run(ctx, "go"))
}

func TestKilledInMidChild(t *testing.T) {
	t.Parallel()
	site := hosttest.New(t, "packages: []\n"+agenttest.YAML(oneKid)).WithModel(family.model())
	site.Lock()
	program, err := os.Executable()
	agenttest.Must(t, err)
	victim := exec.CommandContext(t.Context(), program)
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+site.File), os.Stderr
	_, err = victim.StdinPipe()
	agenttest.Must(t, err)
	stdout, err := victim.StdoutPipe()
	agenttest.Must(t, err)
	agenttest.Must(t, victim.Start())
	var ran []string
	for lines := bufio.NewScanner(stdout); !slices.Contains(ran, "put") && lines.Scan(); {
		ran = append(ran, lines.Text())
	}
	agenttest.Must(t, victim.Process.Kill())
	_ = victim.Wait() // it reports the kill

	h := site.Open()
	s := agenttest.Open(t, h, agent.Options{Session: "s", Tools: agenttest.Tools(func(tool, _ string) { ran = append(ran, tool) })})
	out := s.Finish(agent.Completed)
	if end := settled(t, h, s, out, 1)[0]; end.Reason != "completed" || out.TotalTokens != 500 || !slices.Equal(ran, []string{"write", "put", "put"}) {
		t.Errorf("%q ran; the child ended with %+v and the run with %+v", ran, end, out)
	}
}

func TestAChildsFailingLogLeavesBothResumable(t *testing.T) {
	t.Parallel()
	m := family.model()
	h := agenttest.Start(t, m, oneKid, "")
	db := agenttest.Store(t, h)
	var owner string
	writes := 0
	s := agenttest.Open(t, h, agent.Options{
		OnChildEvent: func(c agent.Child, _ host.LogEvent) { owner = "owner/" + c.SessionID },
		Tools: agenttest.Tools(func(tool, _ string) {
			if tool != "write" {
				return
			}
			writes++ // and the store refuses the child's events from now on
			if err := db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(owner, []byte("another"))}}); err != nil {
				t.Error(err)
			}
		}),
	})
	_, err := s.Run(t.Context(), "go")
	hosttest.Contains(t, fmt.Sprint(err), "write the log of session")
	out := s.Finish(agent.Completed)
	if settled(t, h, s, out, 1); writes != 1 || out.TotalTokens != 500 || s.Results()[0].IsError {
		t.Errorf("%d writes, %+v after %+v", writes, out, s.Results()[0])
	}
}

// cutOff closes a session in the middle of its run, when "stop" is called. The tool "delegate" spawns a kid.
func cutOff(t *testing.T, h *hosttest.Host) (resume agent.Options) {
	t.Helper()
	var s *agenttest.Session
	opts := agent.Options{Session: "s", Tools: []host.LocalTool{
		agenttest.Tool("stop", func(context.Context, string) *sdk.Result { return &sdk.Result{Content: fmt.Sprint(s.Close())} }),
		agenttest.Tool("delegate", func(ctx context.Context, _ string) *sdk.Result {
			return &sdk.Result{Content: fmt.Sprint(s.Spawn(ctx, "kid", "go"))}
		}),
	}}
	s = agenttest.Open(t, h, opts)
	if _, err := s.Run(t.Context(), "go"); !errors.Is(err, journal.ErrClosed) {
		t.Fatalf("Run: %v", err)
	}
	return opts
}

func TestAChildWhoseCallerIsGoneIsEndedAndCounted(t *testing.T) {
	t.Parallel()
	m := cast{"": {{call("delegate", "")}}, "kid": {{spawn("grand")}}, "grand": {{call("stop", "")}}}.model()
	h := agenttest.Start(t, m, "subagents: {kid: {}, grand: {}}", "")
	s := agenttest.Open(t, h, cutOff(t, h))
	out := s.Finish(agent.Completed)
	if end := settled(t, h, s, out, 1)[0]; end.Reason != "user_abort" || out.TotalTokens != 400 || len(m.Requests()) != 4 {
		t.Errorf("after %d requests, the child ended with %+v and the run with %+v", len(m.Requests()), end, out)
	}
}

func TestGCKeepsChildrenAsLongAsTheirParent(t *testing.T) {
	t.Parallel()
	m := cast{"": {{spawn("early")}, {spawn("kid")}}, "early": {{spawn("grand")}}, "kid": {{call("stop", "")}}}.model()
	site := hosttest.New(t, "packages: []\n"+agenttest.YAML("subagents: {early: {}, kid: {}, grand: {}}")).WithModel(m)
	h := site.Start()
	state, err := host.OpenState(site.File, &site.Options)
	agenttest.Must(t, err)
	defer state.Close()
	collect := func(removed int, unfinished ...string) {
		t.Helper()
		report, err := state.GC(t.Context(), &host.GCOptions{OlderThan: time.Nanosecond})
		agenttest.Must(t, err)
		if len(report.Sessions) != removed || !slices.Equal(report.Unfinished, unfinished) {
			t.Fatalf("the report is %+v", report)
		}
	}
	opts := cutOff(t, h)
	collect(0, "s")
	s := agenttest.Open(t, h, opts)
	if end := settled(t, h, s, s.Finish(agent.Completed), 2)[1]; end.Reason != "completed" {
		t.Errorf("the child ended with %+v", end)
	}
	collect(4)
}
