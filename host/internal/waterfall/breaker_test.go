package waterfall

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestBreakerTriesOnceAfterEachCoolDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b breaker
		want := func(allowed bool, when string) {
			t.Helper()
			if b.allow() != allowed {
				t.Fatalf("%s: allow() = %v", when, !allowed)
			}
		}
		for range tripAfter {
			want(true, "before the third failure")
			b.fail(0)
		}
		for range 2 {
			time.Sleep(coolDown - time.Nanosecond)
			want(false, "during the cool-down")
			time.Sleep(time.Nanosecond)
			want(true, "after the cool-down")
			want(false, "beside the trial")
			time.Sleep(time.Second)
			b.fail(0)
		}
		time.Sleep(coolDown)
		want(true, "after the last cool-down")
		b.succeed()
		b.fail(0)
		want(true, "one failure after a success")
	})
}

func TestBreakerCountsACrashOnce(t *testing.T) {
	var b breaker
	for i, crash := range []int{7, 7, 0, 7, 7} {
		if b.fail(crash) {
			t.Fatalf("tripped at failure %d, after one crash and one error", i)
		}
	}
	if !b.fail(8) || b.allow() {
		t.Error("a second crash did not trip it")
	}
}
