package isolationtest

import (
	"context"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/worktree/gittest"
	"github.com/frockhost/frockhost/host/model"
)

func TestACancelledChildsWorkIsOnItsBranch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	obey := obedient()
	s := newSite(t, "workspace: [{path: ., access: write}]", "")
	h := s.WithModel(hosttest.ModelFunc(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if req.Agent != "" && req.Turn == 1 {
			cancel()
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return obey.Stream(ctx, req, func(model.Delta) {})
	})).Start()
	repo := gittest.Init(t, s.Dir)
	repo.Commit()
	session, err := agent.Open(t.Context(), h.Host, nil)
	must(t, err)
	defer session.Close()
	_, err = session.Run(ctx, "copy> probe write a; probe write b")
	must(t, err)
	equal(t, repo.Git("log", "--branches", "--not", "main", "--format=", "--name-only"), "a")
	equal(t, repo.Git("status", "--short"), "")
}
