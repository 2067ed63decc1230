package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/frockhost/frockhost/internal/wire"
)

const (
	minInterval = time.Minute
	maxAhead    = 10 * 366 * 24 * time.Hour
	// maxBehind is how far in the past the time that a package asks for a scheduled call may be. Such a time may
	// still have been in the future when the package chose it.
	maxBehind = time.Minute
	maxCron   = 256
)

// A Timing says when a call is next due, and how it recurs if it does.
type Timing struct {
	Next  time.Time     `json:"next"`
	Every time.Duration `json:"everyNanos,omitzero"`
	Cron  string        `json:"cron,omitempty"`
}

func timingOf(req *wire.ScheduleRequest, now time.Time) (Timing, error) {
	t := Timing{Every: time.Duration(req.GetEveryNanos()), Cron: strings.Join(strings.Fields(string(req.GetCron())), " ")}
	at, after := req.AtUnixMillis != nil, time.Duration(req.GetAfterNanos())
	switch {
	case at && after != 0:
		return t, errors.New("give a time or a delay, not both")
	case t.Cron != "" && (at || after != 0 || t.Every != 0):
		return t, errors.New("a cron expression takes no time, delay or interval beside it")
	case after < 0:
		return t, fmt.Errorf("the delay %v is negative", after)
	case t.Every != 0 && t.Every < minInterval:
		return t, fmt.Errorf("the interval %v is under the minimum of %v", t.Every, minInterval)
	case t.Every > maxAhead:
		return t, fmt.Errorf("the interval %v is over ten years", t.Every)
	case t.Cron != "":
		spec, err := parseCron(t.Cron)
		if err != nil {
			return t, fmt.Errorf(`cron expression %.80q: %w; write minute, hour, day, month and weekday, as in "0 9 * * MON-FRI"`, t.Cron, err)
		}
		t.Next = spec.Next(now)
		if t.Next.IsZero() {
			return t, fmt.Errorf("cron expression %q matches no time in the next five years", t.Cron)
		}
	case at:
		t.Next = time.UnixMilli(req.GetAtUnixMillis())
	case after != 0:
		t.Next = now.Add(after)
	case t.Every != 0:
		t.Next = now.Add(t.Every)
	default:
		return t, errors.New("give a time, a delay, an interval or a cron expression")
	}
	t.Next = t.Next.UTC()
	if t.Next.Before(now.Add(-maxBehind)) || t.Next.After(now.Add(maxAhead)) {
		return t, fmt.Errorf("%s is not within the next ten years; it is now %s", t.Next.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	return t, nil
}

// parseCron parses a cron expression whose fields are separated by single spaces.
func parseCron(expr string) (*cron.SpecSchedule, error) {
	if len(expr) > maxCron {
		return nil, fmt.Errorf("it is over %d bytes", maxCron)
	}
	// The cron library panics on a time zone that has no fields after it.
	if strings.Contains(expr, "=") && !strings.Contains(expr, " ") {
		return nil, errors.New("nothing follows the time zone")
	}
	parsed, err := cron.ParseStandard(expr)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("@every is given as an interval instead")
	}
	// If a field matches nothing, the library's Next would try every minute of five years.
	if min(spec.Minute, spec.Hour, spec.Dom, spec.Month, spec.Dow) == 0 {
		return nil, errors.New("a field is only commas")
	}
	return spec, nil
}

// following returns, for a schedule that is due, the first time after now at which it is due again, or the zero
// time if it does not recur. Occurrences before now are skipped, so that many missed occurrences make one call.
func (t Timing) following(now time.Time) (time.Time, error) {
	switch {
	case t.Every > 0:
		return t.Next.Add(now.Sub(t.Next).Truncate(t.Every) + t.Every), nil
	case t.Cron != "":
		spec, err := parseCron(t.Cron)
		if err != nil {
			return time.Time{}, err
		}
		return spec.Next(now).UTC(), nil
	}
	return time.Time{}, nil
}
