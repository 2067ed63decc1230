package lifetime

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		outer, stop := WithDeadline(t.Context(), 3*time.Second)
		defer stop()
		inner, stop := WithDeadline(outer, 2*time.Second)
		defer stop()

		time.Sleep(time.Second)
		first, second := Pause(inner), Pause(inner)
		time.Sleep(time.Minute)
		first()
		time.Sleep(time.Minute)
		second()

		for i, ctx := range []context.Context{inner, outer} {
			<-ctx.Done()
			if got, want := time.Since(began), 2*time.Minute+time.Duration(2+i)*time.Second; got != want {
				t.Errorf("deadline %d passed after %v, want %v", i, got, want)
			}
			if err := context.Cause(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("cause = %v", err)
			}
		}
	})
}

func TestLeftIsThatOfTheLastDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := WithDeadline(t.Context(), 3*time.Second)
		defer stop()
		time.Sleep(time.Second)
		if got, none := Left(ctx), Left(t.Context()); got != 2*time.Second || none != 0 {
			t.Errorf("got %v, and %v with no deadline; want 2s and 0", got, none)
		}
	})
}
