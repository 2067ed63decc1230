package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPatienceEndsAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := time.Now().Add(30 * time.Second)
		ctx, p := withPatience(t.Context(), 30*time.Second)
		defer p.stop()
		time.Sleep(7 * time.Second)
		if got := p.deadline(ctx); !got.Equal(want) {
			t.Errorf("deadline = %v, want %v", got, want)
		}
		sooner, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if got := time.Until(p.deadline(sooner)); got != time.Second {
			t.Errorf("with a caller's deadline in a second, %v are left", got)
		}
		<-ctx.Done()
		if !time.Now().Equal(want) {
			t.Errorf("it ended at %v, want %v", time.Now(), want)
		}
	})
}
