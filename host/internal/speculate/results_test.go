package speculate

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/lifetime"
)

func TestWaitingForASpeculativeCallUsesNoneOfTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &entry{cancel: func() {}, done: make(chan struct{}), raw: &pipeline.Raw{}}
		sc := &script{step: Begin(t.Context(), Config{Pipeline: &pipeline.Pipeline{Config: pipeline.Config{Effects: &pipeline.EffectClock{}}}}), entries: map[key]*entry{{}: e}}
		began := time.Now()
		time.AfterFunc(time.Minute, func() { close(e.done) })
		ctx, stop := lifetime.WithDeadline(t.Context(), time.Second)
		defer stop()

		if raw, err := sc.await(ctx, key{}); raw != e.raw || err != nil {
			t.Fatalf("got %v, %v; the deadline: %v", raw, err, context.Cause(ctx))
		}
		<-ctx.Done()
		if took := time.Since(began); took != time.Minute+time.Second {
			t.Errorf("the deadline of 1s passed after %v, with a wait of 1m", took)
		}
	})
}
