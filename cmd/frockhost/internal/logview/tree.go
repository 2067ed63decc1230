// Package logview shows a session's log to a person. A [Tree] lays it out as lines of text, with each call's
// hooks, uses of bindings and nested calls below the call. [WriteTimeline] draws it as a web page.
package logview

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
)

// A Source yields the events of a session, in order. An error is the last thing it yields.
type Source func(session string) iter.Seq2[host.LogEvent, error]

// A Tree turns events, which it is given in order, into lines that are safe for a terminal.
type Tree struct {
	emit  func(line string)
	live  bool
	brief bool // brief leaves out times and routine events.

	source Source          // source reads sub-agents' logs. If it is nil, they are not shown.
	read   map[string]bool // read marks the sessions that have been shown, so that none is shown twice.
	depth  int             // depth is the indentation of the top-level lines.

	roots    []*node
	calls    map[string]*node // calls is keyed by call id.
	count    int
	previous *node // previous is the call that the last line of a live tree was about.
}

// A node is one line of the tree. A call's first line has the call's other lines below it.
type node struct {
	time     time.Time
	text     string
	depth    int
	number   int // number counts the calls from 1. It is 0 for a line that begins no call.
	finished bool
	below    []*node
}

// newTree returns a tree that keeps each call's lines together, and so prints nothing until [Tree.Close].
func newTree(emit func(line string)) *Tree { return &Tree{emit: emit, calls: map[string]*node{}} }

// NewWithSubagents returns a tree that prints nothing until [Tree.Close]. It keeps each call's lines together, and puts
// each sub-agent's log below the line that starts the sub-agent.
func NewWithSubagents(emit func(line string), source Source) *Tree {
	t := newTree(emit)
	t.source, t.read = source, map[string]bool{}
	return t
}

// NewLive returns a tree that prints each event as it comes. Where calls overlap, a line that returns
// to a call starts with its number.
func NewLive(emit func(line string)) *Tree {
	t := newTree(emit)
	t.live = true
	return t
}

// NewActivity returns a live tree for someone who watches a run. It shows only the calls, and whatever hooks and
// the host changed.
func NewActivity(emit func(line string)) *Tree {
	t := NewLive(emit)
	t.brief = true
	return t
}

// Add adds the session's next event to the tree.
func (t *Tree) Add(e host.LogEvent) {
	if t.brief && routine(e) {
		return
	}
	var about struct {
		CallID    string `json:"callId"`
		ParentID  string `json:"parentId"`
		SessionID string `json:"sessionId"`
	}
	_ = json.Unmarshal(e.Data, &about) // An event whose data does not decode is treated as belonging to no call.
	kind := journal.Kind(e.Kind)
	n, parent := &node{time: e.Time, depth: t.depth}, t.calls[about.CallID]
	subject := parent
	var began time.Time
	if parent != nil {
		began = parent.time
		parent.finished = parent.finished || kind == journal.KindToolCompleted || kind == journal.KindSpeculationEnded
	}
	n.text = describe(e, began)
	if kind == journal.KindToolRequested || kind == journal.KindSpeculationStarted {
		t.count++
		n.number, n.text = t.count, fmt.Sprintf("#%d %s", t.count, n.text)
		parent, subject = t.calls[about.ParentID], n
		t.calls[about.CallID] = n
	}
	if parent != nil {
		n.depth = parent.depth + 1
	}
	if kind == journal.KindAgentSpawned && t.source != nil {
		t.addChild(n, about.SessionID)
	}

	switch {
	case t.live:
		if parent != nil && parent != t.previous {
			n.text = fmt.Sprintf("(#%d) %s", parent.number, n.text)
		}
		t.previous = subject
		t.print(n)
	case parent != nil:
		parent.below = append(parent.below, n)
	default:
		t.roots = append(t.roots, n)
	}
}

// addChild puts a sub-agent's log below the line n. The sub-agent's call ids are separate from its parent's, but
// the calls are numbered in one sequence.
func (t *Tree) addChild(n *node, session string) {
	if t.read[session] {
		return
	}
	t.read[session] = true
	child := &Tree{source: t.source, read: t.read, depth: n.depth + 1, calls: map[string]*node{}, count: t.count}
	for e, err := range t.source(session) {
		if err != nil {
			child.roots = append(child.roots, &node{time: n.time, depth: child.depth, text: "its log cannot be read: " + err.Error()})
			break
		}
		child.Add(e)
	}
	n.below, t.count = child.roots, child.count
}

// Close prints the lines of a tree that is not live.
func (t *Tree) Close() {
	for _, n := range t.roots {
		t.print(n)
	}
	t.roots = nil
}

const clock = "15:04:05.000"

func (t *Tree) print(n *node) {
	line := indent(n.depth) + text.Line(n.text)
	if !t.brief {
		line = n.time.UTC().Format(clock) + line
	}
	t.emit(line)
	for _, child := range n.below {
		t.print(child)
	}
	if n.number > 0 && !n.finished && !t.live {
		t.emit(strings.Repeat(" ", len(clock)) + indent(n.depth+1) + "no result is logged")
	}
}

func indent(depth int) string { return strings.Repeat("  ", depth+1) }
