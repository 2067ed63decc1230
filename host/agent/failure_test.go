package agent_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

func TestAFailedAttemptIsLoggedMaskedAndLeavesResumeAlone(t *testing.T) {
	t.Setenv("FROCKHOST_TEST_CANARY", canary)
	var failed atomic.Bool
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		reply := hosttest.Say("done")
		switch {
		case !failed.Swap(true):
			return nil, &model.Error{Kind: model.Transient, Message: "no room for " + canary + strings.Repeat("!", 1<<20)}
		case req.Turn == 0:
			reply = hosttest.Use(call("write", "{}"))
		}
		reply.Usage = model.Usage{Input: 90, Output: 10}
		return reply, nil
	})
	var whole []journal.Event
	cutEverywhere(t, startHost(t, m, "", declaredCanary), []string{"go"}, agent.Completed, func(cut, _ []journal.Event) { whole = cut })

	failures := eventsOf[journal.LLMFailed](whole)
	if len(failures) != 1 {
		t.Fatalf("the log has %d failures, want 1", len(failures))
	}
	f := failures[0]
	if !strings.HasPrefix(f.Message, "no room for [secret:c]!") || len(f.Message) > 64<<10 || f.ErrorKind != model.Transient || f.RetryMicros == 0 {
		t.Errorf("the failure is %.200v", f)
	}
}
