package schedule

import (
	"math"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/frockhost/frockhost/internal/wire"
)

// noon is on a Friday, which matters to the cron expressions with weekdays.
var noon = time.Date(2030, 1, 4, 12, 0, 0, 0, time.UTC)

func TestTiming(t *testing.T) {
	type req = wire.ScheduleRequest
	const hour = int64(time.Hour)
	for _, tc := range []struct {
		req *req
		// want is the time of the first call, or a part of the expected error.
		want string
	}{
		{&req{AfterNanos: hour}, "2030-01-04T13:00:00Z"},
		{&req{EveryNanos: 2 * hour}, "2030-01-04T14:00:00Z"},
		{&req{EveryNanos: 2 * hour, AtUnixMillis: new(noon.UnixMilli())}, "2030-01-04T12:00:00Z"},
		{&req{Cron: []byte(" 0  9 * * MON-FRI\r\n")}, "2030-01-07T09:00:00Z"},
		{&req{Cron: []byte("CRON_TZ=Asia/Tokyo @daily")}, "2030-01-04T15:00:00Z"},
		{&req{}, "give a time, a delay"},
		{&req{AfterNanos: -1}, "negative"},
		{&req{AfterNanos: math.MaxInt64}, "ten years"},
		{&req{AtUnixMillis: new(int64(math.MaxInt64))}, "ten years"},
		{&req{AtUnixMillis: new(int64(0))}, "it is now 2030"},
		{&req{AtUnixMillis: new(noon.UnixMilli()), AfterNanos: 1}, "not both"},
		{&req{EveryNanos: int64(59 * time.Second)}, "minimum of 1m"},
		{&req{EveryNanos: math.MaxInt64, AfterNanos: 1}, "ten years"},
		{&req{Cron: []byte("@daily"), EveryNanos: hour}, "beside it"},
		{&req{Cron: []byte("@every 1s")}, "as an interval"},
		{&req{Cron: []byte("* * * * * *")}, "5 fields"},
		{&req{Cron: []byte("TZ=UTC")}, "nothing follows"},
		{&req{Cron: []byte(", * * * *")}, "only commas"},
		{&req{Cron: []byte("0 0 30 2 *")}, "matches no time"},
	} {
		timing, err := timingOf(tc.req, noon)
		got := timing.Next.Format(time.RFC3339)
		if err != nil {
			got = "error: " + err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%v: got %s, want %s", tc.req, got, tc.want)
		}
	}
}

func FuzzCron(f *testing.F) {
	for _, seed := range []string{"*/5 1-3 ? JAN,JUL sun", "TZ=UTC", "CRON_TZ=America/Sao_Paulo @weekly", "TZ= "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expr string) {
		timing, err := timingOf(&wire.ScheduleRequest{Cron: []byte(expr)}, noon)
		if err != nil {
			return
		}
		if next, err := timing.following(timing.Next); err != nil || !next.IsZero() && next.Sub(timing.Next) < minInterval {
			t.Errorf("%q: %v follows %v (%v)", expr, next, timing.Next, err)
		}
	})
}
