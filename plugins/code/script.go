package code

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/script"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/plugins/internal/engine"
)

// An execution is one run of a script, in an engine of its own. Until the engine is closed, only the
// engine's loop may touch the execution's fields.
type execution struct {
	ctx    context.Context // ctx is the context of the call to run_code.
	engine *engine.Engine
	logs   script.Logs
	state  state
	// stop ends a speculative run early. It is nil in a real run.
	stop context.CancelFunc
}

func newScript(ctx context.Context, reset bool) *execution {
	s := &execution{ctx: ctx, state: state{State: script.State{Reset: reset}}}
	s.engine = engine.New(engine.Options{Script: true, Console: s.logs.Add})
	return s
}

func runScript(ctx context.Context, in input) wire.ScriptOutput {
	s := newScript(ctx, in.Reset)
	var result json.RawMessage
	program, err := compile(unfence(in.Code))
	if err == nil {
		result, err = s.run(ctx, program)
	}
	if tooLarge := script.CheckResult(result); tooLarge != nil {
		result, err = nil, tooLarge
	}
	// A script that fails has still had its effects, so its state is saved too.
	saveErr := s.saveState()
	s.engine.Close()

	out := wire.ScriptOutput{Result: result, Logs: s.logs.Lines()}
	if err := errors.Join(err, saveErr); err != nil {
		out.Error = describe(err, in.Code)
	}
	return out
}

// runSpeculative runs the finished start of a script. It reports no error, because the real run will meet and
// report whatever goes wrong here.
func runSpeculative(ctx context.Context, in input) {
	program := compilePrefix(ctx, unfence(in.Code))
	if program == nil {
		return
	}
	s := newScript(ctx, in.Reset)
	defer s.engine.Close()
	ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()
	_, _ = s.run(ctx, program)
}

// starter compiles the helper that calls a script which consists of a function. If the function's first parameter
// is named tools, the helper passes the tools and the state. Otherwise it passes the global object.
var starter = sync.OnceValue(func() *goja.Program {
	return goja.MustCompile("<start>", `main => typeof main !== "function" ? main
		: /^[^(=]*\(?\s*tools\b/.test(main) ? main(tools, globalThis.state) : main(globalThis)`, true)
})

func (s *execution) run(ctx context.Context, program *goja.Program) (json.RawMessage, error) {
	return s.engine.Await(ctx, func(vm *goja.Runtime) (goja.Value, error) {
		s.engine.Lazy("tools", func() goja.Value { return s.newTools(vm) })
		s.engine.Lazy(startFunction, func() goja.Value {
			start, err := vm.RunProgram(starter())
			if err != nil {
				panic(err)
			}
			return start
		})
		if err := s.defineState(vm); err != nil {
			return nil, err
		}
		return vm.RunProgram(program)
	})
}

// throw raises err in the code that called the running Go function.
func throw(vm *goja.Runtime, err error) { panic(vm.NewTypeError("%v", err)) }

func describe(err error, code string) *wire.ScriptError {
	f := &wire.ScriptError{Message: err.Error()}
	if thrown := (*engine.Error)(nil); errors.As(err, &thrown) {
		f.Message = strings.Replace(f.Message, thrown.Error(), thrown.Text()+hint(thrown), 1)
		f.Kind = thrown.Kind
		// An error at the end of the input lies in the line that compile added, so it is moved to the code's last line.
		f.Line = min(thrown.Line, strings.Count(strings.TrimRight(code, "\r\n"), "\n")+1)
	}
	return f
}

func hint(thrown *engine.Error) string {
	switch name, _ := strings.CutSuffix(thrown.Message, " is not defined"); name {
	case "require", "process", "fetch":
		return "; a script reaches the outside only through tools"
	case "Intl":
		return "; toLocaleString and localeCompare know the common forms"
	case "Buffer":
		return "; use TextEncoder, TextDecoder, atob and btoa"
	}
	if thrown.Name == "TypeError" && strings.Contains(thrown.Message, "BigInt") {
		return "; an integer past 2^53 is a BigInt here, so use BigInt(n) on the other operand, or Number(n) where rounding does no harm"
	}
	return ""
}
