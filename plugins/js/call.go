package js

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/plugins/internal/engine"
	"github.com/frockhost/frockhost/sdk"
)

// A request is what the prelude needs for one start, tool call or hook event.
type request struct {
	Name   string          `json:"name,omitempty"`
	Value  any             `json:"value,omitempty"`
	Call   *sdk.Call       `json:"call,omitempty"`
	Config json.RawMessage `json:"config"`
	Origin origin          `json:"origin"`
}

type origin struct {
	Session     string `json:"session"`
	Run         string `json:"run"`
	RunType     string `json:"runType"`
	Role        string `json:"role"`
	Step        int    `json:"step"`
	Generation  string `json:"generation"`
	Speculative bool   `json:"speculative"`
	Nested      bool   `json:"nested"`
}

func (p *jsPackage) start(ctx context.Context) error {
	_, err := p.enter(ctx, "start", request{})
	return p.report(err)
}

func (p *jsPackage) callTool(ctx context.Context, name string, input json.RawMessage) (*sdk.Result, error) {
	data, err := p.enter(ctx, "tool", request{Name: name, Value: input})
	if err != nil {
		return nil, p.report(err)
	}
	var res sdk.Result
	if err := decode(data, &res); err != nil {
		return nil, sdk.Fatal(fmt.Errorf("the result: %w", err))
	}
	return &res, nil
}

// enter calls one of the prelude's functions, and waits for its value. Other calls go on meanwhile.
func (p *jsPackage) enter(ctx context.Context, function string, req request) (_ json.RawMessage, err error) {
	if req.Config, err = sdk.Config[json.RawMessage](ctx); err != nil {
		return nil, err
	}
	req.Origin = origin(sdk.OriginOf(ctx))
	data, err := encode(req)
	if err != nil {
		return nil, err
	}
	var value goja.Value // the request in the runtime; for the loop only
	out, err := p.engine.Await(ctx, func(vm *goja.Runtime) (_ goja.Value, err error) {
		if value, err = p.engine.FromJSON(data); err != nil {
			return nil, err
		}
		return p.callPrelude(function, value, p.engine.Async(p.bindings(ctx)), vm.ToValue(p.cancellable(ctx, vm)))
	})
	if err != nil && ctx.Err() != nil {
		// If a listener never returns, neither does this call, and the host replaces the process.
		err = errors.Join(err, p.engine.Do(context.WithoutCancel(ctx), func(*goja.Runtime) error {
			if value == nil {
				return nil
			}
			_, err := p.callPrelude("abort", value)
			return err
		}))
	}
	return out, err
}

// bindings returns the function behind one ctx's bindings. It acts for that call whichever code is
// running, so a ctx that is kept cannot spend a later call's authority.
func (p *jsPackage) bindings(call context.Context) engine.AsyncFunc {
	return func(_ context.Context, args []json.RawMessage) (json.RawMessage, error) {
		var name string
		if err := json.Unmarshal(args[0], &name); err != nil {
			return nil, err
		}
		value, err := p.operations[name](call, args[1])
		if err != nil {
			return nil, &engine.Error{Message: err.Error(), Kind: codeOf(err)}
		}
		return encode(value)
	}
}

// cancellable returns a JavaScript function that gives a pair: bindings that act for call, and a function
// that cancels what they are doing.
func (p *jsPackage) cancellable(call context.Context, vm *goja.Runtime) func(goja.FunctionCall) goja.Value {
	return func(goja.FunctionCall) goja.Value {
		ctx, cancel := context.WithCancel(call)
		return vm.NewArray(p.engine.Async(p.bindings(ctx)), cancel)
	}
}

// report logs the stack of what the author's code threw, and returns the error for the caller. A plain
// Error is taken as deliberate, so the caller gets only its message. Others come with their place.
func (p *jsPackage) report(err error) error {
	thrown, ok := errors.AsType[*engine.Error](err)
	if !ok {
		return err
	}
	if thrown.Name == "Error" || thrown.Name == "" && thrown.Unwrap() == nil {
		p.log.Debug(thrown.Text(), "stack", thrown.Stack)
		if thrown.Message != "" {
			err = errors.New(thrown.Message)
		}
	} else {
		p.log.Error(thrown.Text(), "stack", thrown.Stack)
	}
	if thrown.Kind == string(sdk.KindFatal) {
		return sdk.Fatal(err)
	}
	return err
}
