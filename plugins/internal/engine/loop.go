package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/dop251/goja"
)

// The event loop lets many concurrent Awaits, called tasks, share a runtime that is not safe for concurrent
// use. Cancelling one task must stop its code and no other task's. The invariants are these:
//
//   - JavaScript runs only in a turn: one event, and the promise jobs that follow from it.
//   - Every turn has an owner, the task whose event it is. An uncaught exception fails the turn's owner.
//   - An interrupt is sent only while a turn has an owner, and cleared before the next has one, so it
//     never stops a turn that it was not meant for.
//   - A task ends once, on the loop.
//
// Await posts a task's first turn. The loop takes each posted turn or due timer, sets the owner, runs the
// turn, and then reviews whether the owner has ended. A Go function that JavaScript calls runs on its own
// goroutine, and posts another turn to settle its promise.

var errClosed = errors.New("the JavaScript runtime is closed")

// A task is the state of one call to [Engine.Await].
type task struct {
	caller context.Context
	ctx    context.Context // ctx descends from the caller's context, and also ends when Await returns.
	cancel context.CancelFunc
	calls  int        // calls counts the task's Async functions that are still running.
	value  goja.Value // value is nil until the task's promise is fulfilled.
	thrown error      // thrown holds a script's rejection until its remaining calls have finished.

	done   chan struct{} // done is closed once result and err are set.
	result json.RawMessage
	err    error
}

func newTask(ctx context.Context) *task {
	t := &task{caller: ctx, done: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

func (t *task) end(result json.RawMessage, err error) {
	if !t.ended() {
		t.result, t.err = result, err
		close(t.done)
	}
}

type turn struct {
	owner *task
	run   func() error
}

func (e *Engine) post(t *task, run func() error) {
	select {
	case e.turns <- turn{t, run}:
	case <-e.closed.Done():
	}
}

func (e *Engine) interrupt(applies func(owner *task) bool, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.owner != nil && applies(e.owner) {
		e.vm.Interrupt(cause)
	}
}

func (e *Engine) setOwner(t *task) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.owner, e.current = t, t
	e.vm.ClearInterrupt()
}

func (e *Engine) loop() {
	defer close(e.exited)
	e.setUp()
	for e.closed.Err() == nil {
		var due <-chan time.Time
		if len(e.timers.queue) > 0 {
			due = time.After(time.Until(e.timers.queue[0].at))
		}
		select {
		case next := <-e.turns:
			e.take(next)
		case <-due:
			e.take(e.timers.pop())
		case <-e.closed.Done():
		}
	}
}

func (e *Engine) take(next turn) {
	t := next.owner
	e.setOwner(t)
	defer e.setOwner(nil)
	switch {
	case e.closed.Err() != nil, t.ended() && e.opts.Script:
		return
	case !t.ended() && t.caller.Err() != nil:
		t.end(nil, context.Cause(t.caller))
		if e.opts.Script {
			return
		}
	}
	if err := e.guard(next.run); err != nil {
		e.fail(t, err)
	}
	if err := e.guard(func() error { return e.review(t) }); err != nil {
		e.fail(t, err)
	}
}

// guard calls f from inside the runtime, so that whatever f or its promise jobs throw is an error.
func (e *Engine) guard(f func() error) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("the JavaScript runtime failed: %v", bug)
		}
	}()
	call, _ := goja.AssertFunction(e.vm.ToValue(func(goja.FunctionCall) goja.Value {
		err = f()
		return goja.Undefined()
	}))
	if _, thrown := call(goja.Undefined()); thrown != nil {
		return thrown
	}
	return err
}

// fail ends t with err or, if nobody waits for t any more, reports err to the console.
func (e *Engine) fail(t *task, err error) {
	err = e.explain(err)
	if !t.ended() {
		t.end(nil, err)
	} else if !e.opts.Script {
		e.print(t, "error", "Uncaught "+err.Error())
	}
}

// follow records the outcome of value, which may be a promise, and ends the task. A script's task is ended
// later, by review, once its other calls and timers are done.
func (e *Engine) follow(t *task, value goja.Value) error {
	if value == nil {
		value = goja.Undefined()
	}
	fulfilled := func(v goja.Value) {
		t.value = v
		if !e.opts.Script {
			e.deliver(t)
		}
	}
	rejected := func(reason goja.Value) {
		// A script's failure is only recorded for now. Ending the script would cancel its other running calls, some
		// of them half done.
		t.thrown = e.describe(reason)
		if !e.opts.Script {
			t.end(nil, t.thrown)
		}
	}
	_, err := e.watch(goja.Undefined(), value, e.vm.ToValue(fulfilled), e.vm.ToValue(rejected))
	return err
}

func (e *Engine) deliver(t *task) {
	result, err := e.ToJSON(t.value)
	if err != nil {
		err = e.explain(err)
	}
	t.end(result, err)
}

// review runs after each turn. It reports unhandled rejections, and ends a script that has nothing left to wait for.
func (e *Engine) review(t *task) error {
	if !e.opts.Script {
		for _, r := range e.takeUnhandled() {
			e.print(r.task, "error", "Unhandled rejection: "+e.describeRejection(r).Error())
		}
		return nil
	}
	if t.ended() || t.calls > 0 || e.waitsForTimers(t) {
		return nil
	}
	if t.thrown != nil {
		t.end(nil, t.thrown)
		return nil
	}
	// A rejection counts as unhandled only at the script's end, since a script may start two calls and then
	// await them in turn.
	for _, r := range e.takeUnhandled() {
		if r.task == t {
			err := e.describeRejection(r)
			err.Message += " (in a promise that nothing awaits or catches)"
			return err
		}
	}
	if t.value == nil {
		return &Error{Name: "Error", Message: "the code awaits a promise that can never settle: no call or timer is pending"}
	}
	if n := e.timers.foreground(); n > 0 {
		e.print(t, "warn", fmt.Sprintf("timers that were pending when the script returned did not run (%d); await what must finish", n))
	}
	for len(e.timers.queue) > 0 {
		e.timers.clear(e.timers.queue[0].id)
	}
	e.deliver(t)
	return nil
}

// waitsForTimers reports whether a script must keep running until its pending timers fire.
func (e *Engine) waitsForTimers(t *task) bool {
	switch {
	case t.thrown != nil:
		return false
	case t.value == nil:
		return len(e.timers.queue) > 0
	}
	return goja.IsUndefined(t.value) && e.timers.foreground() > 0
}

// A tracker is goja's hook for async functions. It remembers which task awaited a promise, and makes that task
// current again when the code resumes.
type tracker struct{ *Engine }

func (k tracker) Grab() any     { return k.current }
func (k tracker) Resumed(t any) { k.current = t.(*task) }
func (k tracker) Exited()       { k.current = k.owner }
