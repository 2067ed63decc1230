package lifetime

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestATimeoutEndsOnTime(t *testing.T) {
	for _, d := range []time.Duration{-time.Hour, 0, time.Millisecond, time.Second, 90500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			began, cause := time.Now(), errors.New("too slow")
			ctx, cancel := WithTimeout(t.Context(), d, cause)
			defer cancel()
			<-ctx.Done()
			if took := time.Since(began); took != max(d, 0) || !errors.Is(context.Cause(ctx), cause) {
				t.Errorf("a timeout of %v ended after %v with %v", d, took, context.Cause(ctx))
			}
		})
	}
}

func TestAStoppedTimerKeepsWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, expired := time.Now(), make(chan struct{})
		timer := AfterFunc(5*time.Second, func() { close(expired) })
		time.Sleep(1500 * time.Millisecond)
		timer.Stop()
		time.Sleep(time.Minute)
		timer.Reset(timer.Left())
		<-expired
		if took := time.Since(began); took != 65*time.Second {
			t.Errorf("it expired after %v", took)
		}
	})
}

func TestOnlyASuspensionIsForgiven(t *testing.T) {
	for late, want := range map[time.Duration]time.Duration{
		100 * time.Millisecond: 2900 * time.Millisecond,
		time.Hour:              4 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			began, expired := time.Now(), make(chan struct{})
			timer := AfterFunc(4*time.Second, func() { close(expired) })
			timer.step.Reset(maxStep + late) // This makes the timer's first wait end late, as a suspension would.
			<-expired
			if rest := time.Since(began) - maxStep - late; rest != want {
				t.Errorf("after a step that was %v late, it ran for %v more, want %v", late, rest, want)
			}
		})
	}
}
