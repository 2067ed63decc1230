package code

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/script"
	"github.com/frockhost/frockhost/plugins/internal/engine"
	"github.com/frockhost/frockhost/sdk"
)

// toolbox is the global `tools`, a [goja.DynamicObject]. Its keys are the callable tools. Any other name
// is a function too, whose call fails with the host's reason and a list of the callable tools.
type toolbox struct {
	script    *execution
	vm        *goja.Runtime
	names     script.Tools
	functions map[string]goja.Value
	inherited *goja.Object
}

func (s *execution) newTools(vm *goja.Runtime) goja.Value {
	names, err := script.ListTools(s.ctx)
	if err != nil {
		throw(vm, err)
	}
	return vm.NewDynamicObject(&toolbox{script: s, vm: vm, names: names, functions: map[string]goja.Value{}, inherited: vm.NewObject()})
}

func (b *toolbox) Keys() []string              { return b.names }
func (b *toolbox) Has(name string) bool        { return slices.Contains(b.names, name) }
func (b *toolbox) Set(string, goja.Value) bool { return false }
func (b *toolbox) Delete(string) bool          { return false }

func (b *toolbox) Get(name string) goja.Value {
	if !b.Has(name) {
		// JavaScript itself looks up names such as `then` and `toJSON` on any object, so they must not pass for tools.
		if name == "then" || name == "toJSON" || b.inherited.Get(name) != nil {
			return nil
		}
		name = b.names.Resolve(name)
	}
	if b.functions[name] == nil {
		function := b.function(name, b.valueAlone).ToObject(b.vm)
		if err := function.Set("withAttachments", b.function(name, b.whole)); err != nil {
			panic(err)
		}
		b.functions[name] = function
	}
	return b.functions[name]
}

// A presenter converts the result of a successful tool call into the JavaScript value that the script gets.
type presenter func(ctx context.Context, name string, result *sdk.Result) (goja.Value, error)

// function returns a JavaScript function that calls a tool.
func (b *toolbox) function(name string, present presenter) goja.Value {
	return b.script.engine.AsyncValue(func(ctx context.Context, args []json.RawMessage) engine.Settler {
		result, err := b.call(ctx, name, args)
		return func() (goja.Value, error) {
			switch {
			case err != nil:
				return nil, err
			case result.IsError:
				return b.failure(name, result)
			}
			return present(ctx, name, result)
		}
	})
}

// call asks the host to run a tool. It runs outside the engine's loop, so it may read only fields that never change.
func (b *toolbox) call(ctx context.Context, name string, args []json.RawMessage) (*sdk.Result, error) {
	arguments := json.RawMessage("{}")
	if len(args) > 0 && args[0] != nil && string(args[0]) != "null" {
		arguments = args[0]
	}
	result, err := sdk.CallTool(ctx, name, arguments)
	switch {
	case err != nil && b.script.stop != nil:
		b.script.stop() // A speculative run stops before the promise is rejected, so that no catch block runs.
		return nil, err
	case err != nil:
		return nil, &engine.Error{Message: err.Error(), Kind: string(script.KindOf(err))}
	}
	return result, nil
}

// failure returns the error that a script gets when a tool fails, and an object with that error's extra properties.
func (b *toolbox) failure(name string, result *sdk.Result) (goja.Value, error) {
	failure := &engine.Error{Message: b.names.Failure(name, result), Kind: string(result.ErrorKind)}
	details := b.vm.NewObject()
	if err := b.attach(details, result.Attachments); err != nil {
		return nil, err
	}
	return details, failure
}
