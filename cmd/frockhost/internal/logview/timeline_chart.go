package logview

import (
	"cmp"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/text"
)

// A chart is the data that the timeline page's script draws. Its times are in microseconds.
type chart struct {
	Session host.StoredSession `json:"session"`
	// Rows are in reading order: each row is followed by the rows nested under it.
	Rows []*span `json:"rows"`
	// Length is the length of the time axis, not counting the idle stretches listed in Gaps.
	Length int64  `json:"length"`
	Gaps   []gap  `json:"gaps,omitempty"`
	Totals totals `json:"totals"`

	source Source
	read   map[string]bool // read marks the sessions that have been shown, so that none is shown twice.
}

// totals are the counts, such as of events and tokens, in the timeline page's header. They include sub-agents.
type totals struct {
	Events int   `json:"events"`
	Tokens int   `json:"tokens"`
	Agents int   `json:"agents"`
	Hits   int   `json:"hits"`
	Misses int   `json:"misses"`
	Wasted int   `json:"wasted"`
	Saved  int64 `json:"saved"`
}

// A category is the kind of work that a row of the timeline shows. It picks the row's colour.
type category string

const (
	catRun         category = "run"
	catStep        category = "step"
	catModel       category = "model"
	catTool        category = "tool"
	catHook        category = "hook"
	catQuestion    category = "question"
	catSpeculation category = "speculation"
	catAgent       category = "agent"
	catMilestone   category = "milestone"
	catHistory     category = "history"
	catNote        category = "note"
)

// A tone says how well a row's work ended, which the page shows by colour.
type tone string

const (
	plain   tone = ""
	good    tone = "good"
	changed tone = "changed"
	bad     tone = "bad"
	cut     tone = "cut" // cut marks a span whose end is not in the log, so it took at least the time shown.
)

// These are the statuses shown for a timeline row whose work has no end in the log.
const (
	statusCutOff  = "cut off"
	statusRunning = "running"
)

// A span is one row of the timeline. It is either work that took time, or an event with no duration.
type span struct {
	Category category  `json:"category"`
	Label    string    `json:"label"`
	Status   string    `json:"status,omitempty"`
	Tone     tone      `json:"tone,omitempty"`
	Details  []*detail `json:"details,omitempty"`
	Depth    int       `json:"depth"`
	// Problem marks the rows that the page counts, and lists, as problems.
	Problem bool `json:"problem,omitempty"`
	// Start and End count from the Unix epoch. From and To are the same times as places on the axis, which skips
	// idle time.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	From  int64 `json:"from"`
	To    int64 `json:"to"`

	below []*span
}

// A gap is a stretch of idle time that the axis leaves out. At is its place on the axis.
type gap struct {
	At     int64 `json:"at"`
	Length int64 `json:"length"`
}

const (
	maxLabel = 200
	minGap   = int64(10 * time.Millisecond / time.Microsecond)
)

// build makes the chart of a session. Work that is still running in an open session is drawn up to now.
func build(session host.StoredSession, source Source, now time.Time) (*chart, error) {
	c := &chart{Session: session, Rows: []*span{}, source: source, read: map[string]bool{}}
	r := c.newReader()
	if err := r.readSession(session.ID); err != nil {
		return nil, err
	}
	if session.Open {
		r.stillRunning(now.UnixMicro())
	}
	c.flatten(r.root, 0)
	fitDetails(c.Rows)
	c.layOut()
	return c, nil
}

func byStart(a, b *span) int { return cmp.Compare(a.Start, b.Start) }

func (c *chart) flatten(parent *span, depth int) {
	// Replies and hooks are logged when they end, so the log is not in order of start.
	slices.SortStableFunc(parent.below, byStart)
	for _, s := range parent.below {
		s.Label, s.Status = text.Line(text.Cut(s.Label, maxLabel)), text.Line(text.Cut(s.Status, maxLabel))
		s.Depth, s.End = depth, max(s.Start, s.End) // An end may precede its start if the clock was set back.
		// A note nested under a row that is a problem, such as the reason under a denied call, is not counted as a
		// second problem.
		s.Problem = (s.Tone == bad || s.Status == statusCutOff) && (s.Category != catNote || !parent.Problem)
		c.Rows = append(c.Rows, s)
		c.flatten(s, depth+1)
	}
}

// layOut places the rows on an axis that skips the time in which nothing was going on.
func (c *chart) layOut() {
	if len(c.Rows) == 0 {
		return
	}
	sorted := slices.SortedFunc(slices.Values(c.Rows), byStart)
	busyUntil, skipped := sorted[0].Start, sorted[0].Start
	for _, s := range sorted {
		if idle := s.Start - busyUntil; idle >= minGap {
			skipped += idle
			c.Gaps = append(c.Gaps, gap{At: s.Start - skipped, Length: idle})
		}
		busyUntil = max(busyUntil, s.End)
		s.From, s.To = s.Start-skipped, s.End-skipped
		c.Length = max(c.Length, s.To)
	}
}
