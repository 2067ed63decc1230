package code

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/plugins/internal/engine"
)

const (
	maxResult  = 1 << 20
	maxMessage = 4 << 10
)

// A script is one run of some code, in an engine of its own. Until the engine is closed, only the
// engine's loop may touch the script's fields.
type script struct {
	ctx    context.Context // ctx is the context of the call to run_code.
	engine *engine.Engine
	logs   logs
	state  state
	// stop ends a speculative run early. It is nil in a real run.
	stop context.CancelFunc
}

func newScript(ctx context.Context, reset bool) *script {
	s := &script{ctx: ctx, state: state{reset: reset}}
	s.engine = engine.New(engine.Options{Script: true, Console: s.logs.add})
	return s
}

func runScript(ctx context.Context, in input) wire.ScriptOutput {
	s := newScript(ctx, in.Reset)
	var result json.RawMessage
	program, err := compile(unfence(in.Code))
	if err == nil {
		result, err = s.run(ctx, program)
	}
	if len(result) > maxResult {
		result, err = nil, fmt.Errorf("the result is %d bytes of JSON and the limit is %d; return only what is needed", len(result), maxResult)
	}
	// A script that fails has still had its effects, so its state is saved too.
	saveErr := s.saveState()
	s.engine.Close()

	out := wire.ScriptOutput{Result: result, Logs: s.logs.lines()}
	if err := errors.Join(err, saveErr); err != nil {
		out.Error = describe(ctx, err, in.Code)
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

func (s *script) run(ctx context.Context, program *goja.Program) (json.RawMessage, error) {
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

func describe(ctx context.Context, err error, code string) *wire.ScriptError {
	f := &wire.ScriptError{Message: err.Error()}
	if thrown := (*engine.Error)(nil); errors.As(err, &thrown) {
		f.Message = strings.Replace(f.Message, thrown.Error(), thrown.Text()+hint(thrown), 1)
		f.Kind = clip(ctx, thrown.Kind, 64)
		// An error at the end of the input lies in the line that compile added, so it is moved to the code's last line.
		f.Line = min(thrown.Line, strings.Count(strings.TrimRight(code, "\r\n"), "\n")+1)
	}
	f.Message = clip(ctx, f.Message, maxMessage)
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
