package agent_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/gittest"
)

func TestACancelledChildsWorkIsOnItsBranch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	obey := obedient()
	s := probeSite(t, "workspace: [{path: ., access: write}]", "")
	h := wiredSite{s, t}.WithModel(hosttest.ModelFunc(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if req.Agent != "" && req.Turn == 1 {
			cancel()
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return obey.Stream(ctx, req, func(model.Delta) {})
	})).Start()
	repo := gittest.Init(t, s.Dir)
	repo.Commit()
	var note string
	session := openSession(t, h, agent.Options{OnEvent: func(e host.LogEvent) {
		if e.Kind == "rolled_back" {
			note = string(e.Data)
		}
	}})
	_, err := session.Run(ctx, "copy> probe write a; probe write b")
	must(t, err)
	equal(t, repo.Git("log", "--branches", "--not", "main", "--format=", "--name-only"), "a")
	equal(t, repo.Git("status", "--short"), "")
	hosttest.Contains(t, note, "on the branch frockhost-")
}

func TestAResumedChildStaysInItsWorktree(t *testing.T) {
	var first *agent.Session
	obey := obedient()
	s := probeSite(t, "workspace: [{path: ., access: write}]", "")
	h := wiredSite{s, t}.WithModel(hosttest.ModelFunc(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if first != nil && req.Agent != "" && req.Turn == 1 {
			must(t, first.Close()) // Closing the session leaves the parent's run and the sub-agent's as a crash would.
		}
		return obey.Stream(ctx, req, func(model.Delta) {})
	})).Start()
	repo := gittest.Init(t, s.Dir)
	repo.Commit()
	first, err := agent.Open(t.Context(), h.Host, &agent.Options{Session: "s"})
	must(t, err)
	if _, err := first.Run(t.Context(), "copy> probe write a; probe write b"); err == nil {
		t.Fatal("the run was not cut off")
	}
	first = nil

	s.Write("frockhost.yaml", bytes.ReplaceAll(s.Read("frockhost.yaml"), []byte("worktree"), []byte("shared")))
	must(t, h.Reload(t.Context()))
	_, err = openSession(t, h, agent.Options{Session: "s"}).Resume(t.Context())
	must(t, err)
	equal(t, repo.Git("log", "--branches", "--not", "main", "--format=", "--name-only"), "a\nb")
	equal(t, repo.Git("diff", "--name-only")+repo.Git("ls-files", "--others", "--exclude-standard"), "frockhost.yaml")
}
