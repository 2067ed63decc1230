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

func TestRenewalsStopAtTheCeilingAndLeaveOtherDeadlinesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		fixed, stop := WithDeadline(t.Context(), 20*time.Second)
		defer stop()
		outer, stop := WithRenewableDeadline(fixed, 3*time.Second, time.Hour)
		defer stop()
		inner, stop := WithRenewableDeadline(outer, 2*time.Second, 10*time.Second)
		defer stop()

		resume := Pause(inner)
		Renew(inner)
		time.Sleep(time.Minute)
		resume()
		for range 9 {
			time.Sleep(time.Second)
			Renew(inner)
		}

		for _, want := range []struct {
			ctx   context.Context
			after time.Duration
			cause ExceededError
		}{
			{inner, 10 * time.Second, ExceededError{Limit: 10 * time.Second, Capped: true}},
			{outer, 12 * time.Second, ExceededError{Limit: 3 * time.Second}},
			{fixed, 20 * time.Second, ExceededError{Limit: 20 * time.Second}},
		} {
			<-want.ctx.Done()
			cause, _ := errors.AsType[*ExceededError](context.Cause(want.ctx))
			if after := time.Since(began) - time.Minute; after != want.after || *cause != want.cause {
				t.Errorf("got %+v after %v, want %+v after %v", *cause, after, want.cause, want.after)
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
