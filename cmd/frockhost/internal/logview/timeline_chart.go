package logview

import (
	"cmp"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/text"
)

// A chart is what the page's script is given. Times are in microseconds.
type chart struct {
	Session host.StoredSession `json:"session"`
	// Rows are in reading order: each is followed by those below it.
	Rows []*span `json:"rows"`
	// Length is that of the axis, which leaves out the Gaps.
	Length int64  `json:"length"`
	Gaps   []gap  `json:"gaps,omitempty"`
	Totals totals `json:"totals"`

	source Source
	read   map[string]bool // the sessions taken from source
}

// totals include the sub-agents.
type totals struct {
	Events int   `json:"events"`
	Tokens int   `json:"tokens"`
	Agents int   `json:"agents"`
	Hits   int   `json:"hits"`
	Misses int   `json:"misses"`
	Wasted int   `json:"wasted"`
	Saved  int64 `json:"saved"`
}

// A category picks a row's colour.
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

// A tone says how something ended.
type tone string

const (
	plain   tone = ""
	good    tone = "good"
	changed tone = "changed"
	bad     tone = "bad"
	cut     tone = "cut" // its end is not in the log, so it took at least its time
)

// The statuses of a span whose end is not in the log.
const (
	statusCutOff  = "cut off"
	statusRunning = "running"
)

// A span is a row: something that took time, or a moment.
type span struct {
	Category category  `json:"category"`
	Label    string    `json:"label"`
	Status   string    `json:"status,omitempty"`
	Tone     tone      `json:"tone,omitempty"`
	Details  []*detail `json:"details,omitempty"`
	Depth    int       `json:"depth"`
	// Problem marks the rows that the page counts, and lists, as problems.
	Problem bool `json:"problem,omitempty"`
	// Start and End count from the Unix epoch, and From and To along the axis.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	From  int64 `json:"from"`
	To    int64 `json:"to"`

	below []*span
}

// A gap is idle time that is left out at a place on the axis.
type gap struct {
	At     int64 `json:"at"`
	Length int64 `json:"length"`
}

const (
	maxLabel = 200
	minGap   = int64(10 * time.Millisecond / time.Microsecond)
)

// build draws a session as it stands at now.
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
	slices.SortStableFunc(parent.below, byStart) // a reply or a hook is logged as it ends
	for _, s := range parent.below {
		s.Label, s.Status = text.Line(text.Cut(s.Label, maxLabel)), text.Line(text.Cut(s.Status, maxLabel))
		s.Depth, s.End = depth, max(s.Start, s.End) // the clock may have been set back
		// A note below a problem, such as the reason for a denial, is part of that problem.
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
