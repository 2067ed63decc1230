package commands_test

import (
	"context"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
)

// A listener is a client that passes on the params of what it is told.
type listener struct {
	host.Peer
	told chan string
}

func (l listener) Tell(_ context.Context, m host.Message) { l.told <- string(m.Params) }

func TestARunningCommandReportsItsLatestLineUnlessAHookReviewsIt(t *testing.T) {
	t.Parallel()
	for more, want := range map[string]string{"": `{"progress":8,"message":"two"}`, "- source: ./redactor\n": `{"progress":8}`} {
		s := newSite(t, compose(`build: {argv: [sh, -c, "printf 'one\\ntwo\\n'; sleep 600"]}`, more))
		redactor := hosttest.Package("redactor", testplugin.Post)
		s.Declare("redactor", redactor, nil)
		s.Install("redactor", redactor)
		client := listener{told: make(chan string, 10)}
		ctx, cancel := context.WithCancel(t.Context())
		result := s.Start().Run(&host.RunOptions{Client: &host.Client{Peer: client}}).Go(ctx, "run_command", input{Name: "build"})
		t.Cleanup(cancel)
		select {
		case told := <-client.told:
			hosttest.Contains(t, told, want)
		case res := <-result:
			t.Fatalf("the call ended with no report: %s", res.Content)
		}
		cancel()
		<-result
	}
}
