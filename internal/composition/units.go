package composition

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	minDuration = time.Millisecond
	maxDuration = 10 * time.Minute
	minSize     = 1 << 20
	maxSize     = 1 << 40
	maxCount    = 1_000_000_000
	maxPeriod   = 24 * time.Hour
)

// parseDuration reads Go's durations, and also spellings such as "2 s" and "10min".
func parseDuration(s string) (time.Duration, error) {
	return time.ParseDuration(strings.NewReplacer(" ", "", "min", "m", "sec", "s").Replace(s))
}

func (v value) duration() time.Duration { return v.durationUpTo(maxDuration, "10m") }

func (v value) durationUpTo(most time.Duration, spelt string) time.Duration {
	s, ok := v.str()
	if !ok {
		return 0
	}
	d, err := parseDuration(s)
	switch {
	case err != nil:
		v.errorf("%s is not a duration such as 500ms, 15s or 2m", quote(s))
	case d < minDuration || d > most:
		v.errorf("%s is not between 1ms and %s", quote(s), spelt)
	}
	return d
}

var (
	sizePattern = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) ?([a-z]*)$`)

	// A bare M or G is not a unit here, because tools disagree on whether it counts in thousands or in 1024s.
	sizeUnits = map[string]float64{
		"": 1, "b": 1,
		"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
	}
)

func (v value) size() int64 {
	s, ok := v.str()
	if !ok {
		return 0
	}
	m := sizePattern.FindStringSubmatch(strings.ToLower(s))
	if m == nil || sizeUnits[m[2]] == 0 {
		v.errorf("%s is not a size such as 512MiB or 2GiB", quote(s))
		return 0
	}
	n, err := strconv.ParseFloat(m[1], 64)
	n *= sizeUnits[m[2]]
	if err != nil || n < minSize || n > maxSize {
		v.errorf("%s is not between 1MiB and 1TiB", quote(s))
		return 0
	}
	return int64(n)
}

func parseCount(s string) (int, bool) {
	n, err := strconv.Atoi(s)
	return n, err == nil && 1 <= n && n <= maxCount
}

func (v value) positive() int {
	s, ok := v.str()
	n, valid := parseCount(s)
	if ok && !valid {
		v.errorf("%s is not a whole number from 1 to %d", quote(s), maxCount)
	}
	return n
}

func (v value) rate() Rate {
	s, ok := v.str()
	if !ok {
		return Rate{}
	}
	count, period, _ := strings.Cut(strings.ReplaceAll(s, " ", ""), "/")
	calls, valid := parseCount(count)
	if period != "" && period[0] >= 'a' {
		period = "1" + period
	}
	per, err := parseDuration(period)
	switch {
	case !valid || err != nil:
		v.errorf("%s is not a rate such as 60/1m: one call or more, a slash, and a period", quote(s))
	case per < minDuration || per > maxPeriod:
		v.errorf("the period of %s is not between 1ms and 24h", quote(s))
	}
	return Rate{Calls: calls, Per: per}
}
