package js

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/plugins/internal/engine"
	"github.com/frockhost/frockhost/sdk"
)

// A request is what the runtime's JavaScript half, the prelude, gets for one start, tool call or hook event.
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
	req.Config, err = sdk.Config[json.RawMessage](ctx)
	if err != nil {
		return nil, err
	}
	req.Origin = origin(sdk.OriginOf(ctx))
	data, err := text.JSON(req)
	if err != nil {
		return nil, err
	}
	var value goja.Value // value is the request as a JavaScript object, which only the engine's loop may touch.
	out, err := p.engine.Await(ctx, func(vm *goja.Runtime) (_ goja.Value, err error) {
		value, err = p.engine.FromJSON(data)
		if err != nil {
			return nil, err
		}
		return p.callPrelude(function, value, p.engine.Async(p.bindings(ctx)), vm.ToValue(p.cancellable(ctx, vm)))
	})
	if err != nil && ctx.Err() != nil {
		// The call was cancelled, so its abort signal fires. If one of the signal's listeners never returns, neither
		// does this call, and the host replaces the process.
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

// bindings returns the function through which a JavaScript ctx object reaches the host. The function always acts
// for the given call, so a package that keeps a ctx object cannot use a later call's authority with it.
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
		return text.JSON(value)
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
// Error is taken as deliberate, so the caller gets only its message. Other errors come with their file and line.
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
