package commands_test

import (
	"context"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
)

// A listener is a client that passes on the params of what it is told.
type listener struct {
	host.Peer
	told chan string
}

func (l listener) Tell(_ context.Context, m host.Message) { l.told <- string(m.Params) }

func TestARunningCommandReportsItsLatestLine(t *testing.T) {
	t.Parallel()
	s := newSite(t, compose(`build: {argv: [sh, -c, "printf 'one\\ntwo\\n'; sleep 600"]}`, ""))
	client := listener{told: make(chan string, 10)}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := s.Start().Run(&host.RunOptions{Client: &host.Client{Peer: client}}).Go(ctx, "run_command", input{Name: "build"})
	select {
	case told := <-client.told:
		hosttest.Contains(t, told, `"progress":8`, `"message":"two"`)
		cancel()
		<-result
	case res := <-result:
		t.Errorf("the call ended with no report: %s", res.Content)
	}
}
