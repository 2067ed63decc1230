// Package engine runs JavaScript inside a plugin: one goja runtime, its event loop, and the few
// globals that scripts and js packages get. Nothing in it turns text into code or reaches outside.
//
// goja has no memory limit and most of its built-ins ignore interrupts, so an Engine belongs in a
// process that the host can kill.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
)

const (
	maxCallDepth = 4000
	// matchTimeout ends a backtracking pattern, which no interrupt reaches, with a RangeError.
	matchTimeout = 2 * time.Second
)

// boundMatches gives regular expressions their timeout. It must run before goja compiles any pattern.
var boundMatches = sync.OnceFunc(func() {
	regexp2.DefaultMatchTimeout = matchTimeout
})

// Options configure an Engine.
type Options struct {
	// Console receives each console call, on the loop, with the context of the Await that led to it.
	// The level is "log", "info", "debug", "warn" or "error". If Console is nil, console calls are discarded.
	Console func(ctx context.Context, level, text string)
	// Script says that the engine serves one Await at a time, as a whole program. That Await then
	//   - fails at once if nothing is left that could settle its value;
	//   - also waits for Async calls that nobody awaited and, if its value is undefined, for timers;
	//   - fails for a rejection that is still unhandled at its end.
	//
	// Otherwise timers outlive the Await that set them, and unhandled rejections go to Console.
	Script bool
}

// An Engine is a JavaScript runtime and its loop, the only goroutine that may touch the runtime. Await, Do and Close are
// safe for concurrent use but must not be called on the loop. The other methods, and every goja value,
// are for the loop only: that is, inside a function given to Await or Do, or one that JavaScript calls.
type Engine struct {
	opts   Options
	turns  chan turn
	closed context.Context
	close  context.CancelFunc
	exited chan struct{}

	mu    sync.Mutex
	owner *task // owner is the Await whose event the loop is handling, or nil between events.

	// Only the loop's goroutine may touch the remaining fields.
	vm *goja.Runtime
	// current is the Await whose code is running. It can differ from owner, because one Await's event can resume
	// another's code.
	current               *task
	timers                timers
	unhandled             map[*goja.Promise]rejection
	rejections            int
	lastThrow             throw
	modules               map[*module]*goja.Object
	original              *goja.Object // original holds goja's own built-ins, saved by js/core.js before any is replaced.
	refuseJSON, stringify goja.Callable
	newError, watch       goja.Callable
}

// New starts an engine, which the caller must close. It returns at once; the loop sets up the globals.
func New(opts Options) *Engine {
	boundMatches()
	e := &Engine{
		opts:      opts,
		turns:     make(chan turn),
		exited:    make(chan struct{}),
		vm:        goja.New(),
		unhandled: map[*goja.Promise]rejection{},
		modules:   map[*module]*goja.Object{},
	}
	e.closed, e.close = context.WithCancel(context.Background())
	go e.loop()
	return e
}

// Close interrupts what is running, fails every Await and waits for the loop to end.
func (e *Engine) Close() {
	e.close()
	e.interrupt(func(*task) bool { return true }, errClosed)
	<-e.exited
}

// Compile compiles a script for [goja.Runtime.RunProgram]; any number of engines may run it. An inline
// source map is followed, and one that names a file is not. A syntax error is an [*Error].
//
// Frames in a file whose name starts with "<" are not the author's, and errors leave them out.
func Compile(name, source string) (*goja.Program, error) {
	tree, err := Parse(name, source)
	if err != nil {
		return nil, err
	}
	return CompileTree(tree)
}

// Parse returns a script's syntax tree, for a caller that edits the tree before it calls [CompileTree].
func Parse(name, source string) (*ast.Program, error) {
	tree, err := goja.Parse(name, source, parser.WithSourceMapLoader(func(string) ([]byte, error) {
		return nil, errors.ErrUnsupported
	}))
	if err != nil {
		return nil, syntaxError(err)
	}
	return tree, nil
}

// CompileTree compiles a syntax tree from [Parse].
func CompileTree(tree *ast.Program) (*goja.Program, error) {
	boundMatches()
	program, err := goja.CompileAST(tree, false)
	if err != nil {
		return nil, syntaxError(err)
	}
	return program, nil
}

// Await calls start on the loop, waits for its value to settle, and returns that as [Engine.ToJSON]
// does. What JavaScript throws is an [*Error]. Async functions that start leads to get ctx, and are
// cancelled when Await returns.
//
// When ctx ends the code is interrupted, which it cannot catch, and the error wraps the context's cause.
// Await returns only once the loop is free again, so that the host sees a stuck runtime as a stuck call.
func (e *Engine) Await(ctx context.Context, start func(*goja.Runtime) (goja.Value, error)) (json.RawMessage, error) {
	t := newTask(ctx)
	defer t.cancel()
	defer context.AfterFunc(ctx, func() {
		e.interrupt(func(owner *task) bool { return owner == t || owner.ended() }, context.Cause(ctx))
		e.post(t, func() error { return nil })
	})()
	e.post(t, func() error {
		value, err := start(e.vm)
		if err != nil {
			return err
		}
		return e.follow(t, value)
	})
	select {
	case <-t.done:
		return t.result, t.err
	case <-e.exited:
		return nil, errClosed
	}
}

// Do is like [Engine.Await], for a function that gives no value.
func (e *Engine) Do(ctx context.Context, f func(*goja.Runtime) error) error {
	_, err := e.Await(ctx, func(vm *goja.Runtime) (goja.Value, error) { return goja.Null(), f(vm) })
	return err
}

// Context returns the context of the Await that led to the running code. The context may have ended.
func (e *Engine) Context() context.Context { return e.current.ctx }

// An AsyncFunc backs a JavaScript function. It runs on a goroutine of its own and must stop when ctx ends. Nil
// stands for undefined, in arguments and result. An error rejects with an Error, which has the Kind of
// an [*Error] as its `kind`.
type AsyncFunc func(ctx context.Context, args []json.RawMessage) (json.RawMessage, error)

// Async returns a JavaScript function that calls f with copies of its arguments and gives a promise.
func (e *Engine) Async(f AsyncFunc) goja.Value {
	return e.AsyncValue(func(ctx context.Context, args []json.RawMessage) Settler {
		data, err := f(ctx, args)
		return func() (goja.Value, error) {
			if err != nil {
				return nil, err
			}
			return e.FromJSON(data)
		}
	})
}

// A Settler runs on the event loop and returns the value or error that settles a promise. If it returns an object
// along with an error, the JavaScript Error gets that object's properties.
type Settler func() (goja.Value, error)

// AsyncValue is like [Engine.Async], for a function whose outcome JSON cannot hold, such as one with bytes.
func (e *Engine) AsyncValue(f func(ctx context.Context, args []json.RawMessage) Settler) goja.Value {
	return e.vm.ToValue(func(call goja.FunctionCall) goja.Value {
		promise, resolve, reject := e.vm.NewPromise()
		args := make([]json.RawMessage, len(call.Arguments))
		for i, arg := range call.Arguments {
			var err error
			args[i], err = e.ToJSON(arg)
			if err != nil {
				var thrown *goja.Exception
				if !errors.As(err, &thrown) {
					panic(err)
				}
				check(reject(thrown.Value()))
				return e.vm.ToValue(promise)
			}
		}
		t, site := e.current, e.callSite()
		t.calls++
		go func() {
			settle := f(t.ctx, args)
			e.post(t, func() error {
				t.calls--
				value, err := settle()
				if err != nil {
					return reject(e.errorValue(err, value, site))
				}
				return resolve(value)
			})
		}()
		return e.vm.ToValue(promise)
	})
}

// check panics with err unless it is nil. In a Go function that JavaScript called, goja turns such a panic
// back into the exception that err came from.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
