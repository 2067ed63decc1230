package engine

import (
	"container/heap"
	"math"
	"slices"
	"time"

	"github.com/dop251/goja"
)

type timerKind int

const (
	timeout timerKind = iota
	interval
	// A background timer only limits other work, as AbortSignal.timeout does, so a script that has finished
	// does not wait for it.
	background
)

type timer struct {
	turn
	kind  timerKind
	id    int64
	at    time.Time
	every time.Duration // every is zero unless the timer repeats.
	index int           // index is the timer's position in the queue's heap.
}

type timers struct {
	queue      timerQueue
	byID       map[int64]*timer
	lastID     int64
	background int // background counts the background timers in the queue.
}

// pop takes the timer that is due first, and returns the event-loop turn that runs its callback.
func (ts *timers) pop() turn {
	t := ts.queue[0]
	if t.every == 0 {
		ts.clear(t.id)
	} else {
		t.at = time.Now().Add(t.every)
		heap.Fix(&ts.queue, t.index)
	}
	return t.turn
}

func (ts *timers) clear(id int64) {
	if t, ok := ts.byID[id]; ok {
		delete(ts.byID, id)
		heap.Remove(&ts.queue, t.index)
		if t.kind == background {
			ts.background--
		}
	}
}

// foreground counts the pending timers that a finished script may wait for, which excludes background timers.
func (ts *timers) foreground() int { return len(ts.queue) - ts.background }

// setTimer returns a function like setTimeout.
func (e *Engine) setTimer(kind timerKind) func(goja.FunctionCall) goja.Value {
	return func(call goja.FunctionCall) goja.Value {
		callback, ok := goja.AssertFunction(call.Argument(0))
		if !ok {
			panic(e.vm.NewTypeError("a timer's first argument must be a function"))
		}
		delay := time.Duration(min(max(call.Argument(1).ToInteger(), 0), math.MaxInt32)) * time.Millisecond
		args := slices.Clone(call.Arguments[min(2, len(call.Arguments)):]) // The arguments are copied because goja reuses their slice.
		e.timers.lastID++
		t := &timer{kind: kind, id: e.timers.lastID, at: time.Now().Add(delay)}
		t.turn = turn{e.current, func() error {
			_, err := callback(goja.Undefined(), args...)
			return err
		}}
		switch kind {
		case interval:
			t.every = max(delay, time.Millisecond)
		case background:
			e.timers.background++
		case timeout:
		}
		e.timers.byID[t.id] = t
		heap.Push(&e.timers.queue, t)
		return e.vm.ToValue(t.id)
	}
}

// A timerQueue is a heap with the soonest timer first. Timers that are due together keep the order in which they were set.
type timerQueue []*timer

func (q timerQueue) Len() int { return len(q) }

func (q timerQueue) Less(i, j int) bool {
	if q[i].at.Equal(q[j].at) {
		return q[i].id < q[j].id
	}
	return q[i].at.Before(q[j].at)
}

func (q timerQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *timerQueue) Push(x any) {
	t := x.(*timer)
	t.index = len(*q)
	*q = append(*q, t)
}

func (q *timerQueue) Pop() any {
	last := len(*q) - 1
	t := (*q)[last]
	*q = slices.Delete(*q, last, last+1)
	return t
}
