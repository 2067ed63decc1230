package logview

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/frockhost/frockhost/internal/journal"
)

// A child is a sub-agent that has started, and whose end has not yet been read in its parent's log.
//
// A sub-agent that was cut off goes on when its parent is resumed. It then gets a new row in the resumed run, so
// that no row covers the time in which no process ran. To that end the sub-agent's whole log is read when it
// starts, and each of its runs waits in unplaced until the parent's log has reached that time.
type child struct {
	journal.AgentSpawned
	log      *reader // log is nil if the sub-agent's session has been drawn elsewhere.
	row      *span   // row is the sub-agent's latest row.
	unplaced []*span // unplaced holds the sub-agent's runs that have no row yet, in order of time.
}

// forever is a time limit that is later than any event.
const forever = math.MaxInt64

func (r *reader) spawned(d journal.AgentSpawned) {
	c := &child{AgentSpawned: d, row: r.begin(catAgent, "sub-agent "+d.Agent)}
	r.children[d.SessionID] = c
	r.Totals.Agents++
	c.row.attach("Session", d.SessionID)
	c.row.attach("Setup", fmt.Sprintf("role: %s\nisolation: %s\ninherit: %s", d.Role, d.Isolation, d.Inherit))
	if r.read[d.SessionID] {
		return
	}
	c.log = r.newReader()
	err := c.log.readSession(d.SessionID)
	c.unplaced = c.log.root.below
	if err != nil {
		c.row.below = append(c.row.below, &span{Category: catNote, Label: "its log cannot be read: " + err.Error(), Tone: bad, Start: r.now})
	}
}

// place moves the sub-agent's runs that began before limit under its row, and returns when the last of them
// ended.
func (r *reader) place(c *child, limit int64) (end int64) {
	n := slices.IndexFunc(c.unplaced, func(s *span) bool { return s.Start >= limit })
	if n < 0 {
		n = len(c.unplaced)
	}
	if n > 0 && !r.open[c.row] {
		c.row = &span{Category: catAgent, Label: "sub-agent " + c.Agent + ", resumed", Start: c.unplaced[0].Start}
		c.row.attach("Session", c.SessionID)
		r.open[c.row] = true
		parent := r.calls[c.CallID]
		// A resumed run does not repeat the call that started the sub-agent, so the row goes under the current
		// step.
		if !r.open[parent] {
			parent = cmp.Or(r.step, r.run, r.root)
		}
		parent.below = append(parent.below, c.row)
	}
	for _, s := range c.unplaced[:n] {
		c.row.below = append(c.row.below, s)
		end = max(end, s.End)
	}
	c.unplaced = c.unplaced[n:]
	return end
}

func (r *reader) finished(d journal.AgentFinished) {
	var row *span
	if c := r.children[d.SessionID]; c != nil {
		r.place(c, forever)
		row = c.row
		delete(r.children, d.SessionID)
	}
	row = r.end(row, d.Reason, toneOfReason(d.Reason))
	row.attach("Usage", usage(d.Steps, d.TotalTokens))
	row.attach("Branch", d.Branch)
	row.attach("Uncommitted files", d.Kept)
}
