package code

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/plugins/internal/engine"
	"github.com/frockhost/frockhost/sdk"
)

// toolbox is the global `tools`, a [goja.DynamicObject]. Its keys are the callable tools. Any other name
// is a function too, whose call fails with the host's reason and the names that there are.
type toolbox struct {
	script    *script
	names     []string
	functions map[string]goja.Value
	inherited *goja.Object
}

func (s *script) newTools(vm *goja.Runtime) goja.Value {
	tools, err := sdk.Tools(s.ctx)
	if err != nil {
		throw(vm, fmt.Errorf("list the tools: %w", err))
	}
	box := &toolbox{script: s, functions: map[string]goja.Value{}, inherited: vm.NewObject()}
	for _, tool := range tools {
		box.names = append(box.names, tool.Name)
	}
	return vm.NewDynamicObject(box)
}

func (b *toolbox) Keys() []string              { return b.names }
func (b *toolbox) Has(name string) bool        { return slices.Contains(b.names, name) }
func (b *toolbox) Set(string, goja.Value) bool { return false }
func (b *toolbox) Delete(string) bool          { return false }

func (b *toolbox) Get(name string) goja.Value {
	if !b.Has(name) {
		// The language itself looks for these on any object.
		if name == "then" || name == "toJSON" || b.inherited.Get(name) != nil {
			return nil
		}
		if i := slices.IndexFunc(b.names, func(n string) bool { return strings.ReplaceAll(n, "-", "_") == name }); i >= 0 {
			name = b.names[i]
		}
	}
	if b.functions[name] == nil {
		b.functions[name] = b.script.engine.Async(func(ctx context.Context, args []json.RawMessage) (json.RawMessage, error) {
			return b.call(ctx, name, args)
		})
	}
	return b.functions[name]
}

// call runs off the loop, and reads only what never changes.
func (b *toolbox) call(ctx context.Context, name string, args []json.RawMessage) (json.RawMessage, error) {
	arguments := json.RawMessage("{}")
	if len(args) > 0 && args[0] != nil && string(args[0]) != "null" {
		arguments = args[0]
	}
	result, err := sdk.CallTool(ctx, name, arguments)
	switch {
	case err != nil && b.script.stop != nil:
		b.script.stop() // before the promise is rejected, so that no catch block runs
		return nil, err
	case errors.Is(err, sdk.ErrDenied):
		return nil, &engine.Error{Message: err.Error(), Kind: string(sdk.KindDenied)}
	case err != nil:
		return nil, &engine.Error{Message: err.Error(), Kind: string(sdk.KindFatal)}
	case result.IsError && !b.Has(name):
		return nil, &engine.Error{Message: result.Content + "\n" + b.offer(), Kind: string(result.ErrorKind)}
	case result.IsError:
		return nil, &engine.Error{Message: result.Content, Kind: string(result.ErrorKind)}
	case result.IsJSON:
		return json.RawMessage(result.Content), nil
	}
	return json.Marshal(result.Content)
}

func (b *toolbox) offer() string {
	if len(b.names) == 0 {
		return "This script can call no tools."
	}
	return "This script can call: " + strings.Join(b.names, ", ")
}
