package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/logtree"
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

	source logtree.Source
	read   map[string]bool // the sessions taken from source
	kept   int             // bytes of detail
}

// totals include the sub-agents.
type totals struct {
	Events int   `json:"events"`
	Tokens int   `json:"tokens"`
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
	cut     tone = "cut"
)

// A span is a row: something that took time, or a moment.
type span struct {
	Category category `json:"category"`
	Label    string   `json:"label"`
	Status   string   `json:"status,omitempty"`
	Tone     tone     `json:"tone,omitempty"`
	Details  []detail `json:"details,omitempty"`
	Depth    int      `json:"depth"`
	// Start and End count from the Unix epoch, and From and To along the axis.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	From  int64 `json:"from"`
	To    int64 `json:"to"`

	below []*span
}

type detail struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// A gap is idle time that is left out at a place on the axis.
type gap struct {
	At     int64 `json:"at"`
	Length int64 `json:"length"`

	end     int64 // since the epoch
	skipped int64 // all that the axis leaves out before end
}

const (
	maxLabel = 200
	// A detail is cut to maxDetail bytes, and to maxLabel once the page holds detailBudget.
	maxDetail    = 4 << 10
	detailBudget = 4 << 20
	minGap       = int64(10 * time.Millisecond / time.Microsecond)
)

func build(session host.StoredSession, source logtree.Source) (*chart, error) {
	c := &chart{Session: session, Rows: []*span{}, source: source, read: map[string]bool{}}
	root := &span{}
	if err := c.readSession(session.ID, root); err != nil {
		return nil, err
	}
	c.flatten(root, 0)
	c.layOut()
	return c, nil
}

// attach adds a detail to s, unless it is empty.
func (c *chart) attach(s *span, name, value string) {
	if value == "" {
		return
	}
	limit := maxDetail
	if c.kept > detailBudget {
		limit = maxLabel
	}
	shown := text.Block(text.Cut(value, limit))
	if len(value) > limit {
		shown += fmt.Sprintf("… (%d bytes in all; log --json has them)", len(value))
	}
	c.kept += len(shown)
	s.Details = append(s.Details, detail{name, shown})
}

func byStart(a, b *span) int { return cmp.Compare(a.Start, b.Start) }

func (c *chart) flatten(parent *span, depth int) {
	slices.SortStableFunc(parent.below, byStart) // a reply or a hook is logged as it ends
	for _, s := range parent.below {
		s.Label, s.Status = text.Line(text.Cut(s.Label, maxLabel)), text.Line(text.Cut(s.Status, maxLabel))
		s.Depth, s.End = depth, max(s.Start, s.End) // the clock may have been set back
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
	origin := sorted[0].Start
	busyUntil, skipped := origin, origin
	for _, s := range sorted {
		if idle := s.Start - busyUntil; idle >= minGap {
			skipped += idle
			c.Gaps = append(c.Gaps, gap{At: s.Start - skipped, Length: idle, end: s.Start, skipped: skipped})
		}
		busyUntil = max(busyUntil, s.Start)
		if s.Category != catAgent { // it lasts from a crash to the resumption too; its runs do not
			busyUntil = max(busyUntil, s.End)
		}
	}
	place := func(t int64) int64 {
		i := sort.Search(len(c.Gaps), func(i int) bool { return c.Gaps[i].end > t })
		at := t - origin
		if i > 0 {
			at = t - c.Gaps[i-1].skipped
		}
		if i < len(c.Gaps) {
			at = min(at, c.Gaps[i].At)
		}
		return at
	}
	for _, s := range c.Rows {
		s.From, s.To = place(s.Start), place(s.End)
		c.Length = max(c.Length, s.To)
	}
}
