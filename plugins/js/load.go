package js

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/plugins/internal/engine"
	"github.com/frockhost/frockhost/sdk"
)

// A jsPackage is a bundle in an engine of its own, which lasts as long as the process.
type jsPackage struct {
	engine     *engine.Engine
	log        *slog.Logger
	operations map[string]operation
	prelude    *goja.Object // prelude holds the prelude's exported functions, which only the engine's loop may touch.
}

func newPackage(log *slog.Logger) *jsPackage {
	p := &jsPackage{log: log, operations: operations(&connections{})}
	p.engine = engine.New(engine.Options{Console: func(ctx context.Context, level, text string) {
		log.Log(ctx, levelOf(level), text)
	}})
	return p
}

// A definition is a package's default export without its functions, which stay in JavaScript.
type definition struct {
	ID, Version string
	Start       bool
	Tools       []struct {
		Name   string
		Fields json.RawMessage
	}
	Hooks []string
}

// load runs the bundle, and returns the plugin that its default export defines.
func (p *jsPackage) load(ctx context.Context, bundle string) (*sdk.Plugin, error) {
	program, err := engine.Compile("bundle.js", bundle)
	if err != nil {
		return nil, err
	}
	data, err := p.engine.Await(ctx, func(vm *goja.Runtime) (goja.Value, error) {
		if err := p.runPrelude(vm); err != nil {
			return nil, err
		}
		if _, err := vm.RunProgram(program); err != nil {
			return nil, err
		}
		return p.callPrelude("define")
	})
	if thrown, ok := errors.AsType[*engine.Error](err); ok && strings.Contains(thrown.Stack, "\n") {
		return nil, fmt.Errorf("%w\n%s", err, thrown.Stack)
	}
	if err != nil {
		return nil, err
	}
	var def definition
	if err := decode(data, &def); err != nil {
		return nil, err
	}
	return p.plugin(def)
}

func (p *jsPackage) plugin(def definition) (*sdk.Plugin, error) {
	plugin := sdk.New(def.ID, def.Version)
	if def.Start {
		plugin.OnStart(p.start)
	}
	for _, t := range def.Tools {
		tool := sdk.Tool{Name: t.Name}
		if err := decode(t.Fields, &tool); err != nil {
			return nil, fmt.Errorf("tools.%s: %w", t.Name, err)
		}
		sdk.AddTool(plugin, tool, func(ctx context.Context, input json.RawMessage) (*sdk.Result, error) {
			return p.callTool(ctx, t.Name, input)
		})
	}
	for _, event := range def.Hooks {
		add := hooks[event]
		if add == nil {
			return nil, fmt.Errorf("hooks: unknown event %q; the events are %s", event, strings.Join(slices.Sorted(maps.Keys(hooks)), ", "))
		}
		add(plugin, hook{p, event})
	}
	return plugin, nil
}
