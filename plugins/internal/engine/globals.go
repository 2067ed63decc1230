package engine

import (
	"embed"
	"strings"
	"sync"

	"github.com/dop251/goja"
)

//go:embed js
var sources embed.FS

// A module is a file in js/: a function that takes helpers written in Go and returns its exports. It is
// compiled once in a process, and run in an engine when the engine first needs it.
type module struct {
	program func() *goja.Program
	helpers func(*Engine) map[string]any
}

func newModule(name string, helpers func(*Engine) map[string]any) *module {
	return &module{helpers: helpers, program: sync.OnceValue(func() *goja.Program {
		source, err := sources.ReadFile("js/" + name + ".js")
		check(err)
		return goja.MustCompile("<"+name+">", string(source), true)
	})}
}

var (
	coreModule    = newModule("core", nil)
	inspectModule = newModule("inspect", nil)
	cloneModule   = newModule("clone", nil)
	textModule    = newModule("text", textHelpers)
	urlModule     = newModule("url", urlHelpers)
	jsonModule    = newModule("json", jsonHelpers)
	localeModule  = newModule("locale", localeHelpers)
	cryptoModule  = newModule("crypto", cryptoHelpers)
	abortModule   = newModule("abort", abortHelpers)
	headersModule = newModule("headers", nil)
)

var lazyGlobals = []struct {
	name string
	from *module
}{
	{"structuredClone", cloneModule},
	{"TextEncoder", textModule},
	{"TextDecoder", textModule},
	{"atob", textModule},
	{"btoa", textModule},
	{"URL", urlModule},
	{"URLSearchParams", urlModule},
	{"crypto", cryptoModule},
	{"AbortController", abortModule},
	{"AbortSignal", abortModule},
	{"Headers", headersModule},
}

// replaceMethods replaces the built-in methods that would round an integer or ignore a locale.
func (e *Engine) replaceMethods() {
	global := func(name string) *goja.Object { return e.vm.Get(name).ToObject(e.vm) }
	prototype := func(of *goja.Object) *goja.Object { return of.Get("prototype").ToObject(e.vm) }
	replace := func(object *goja.Object, m *module, owner string, names ...string) {
		for _, name := range names {
			check(object.Set(name, e.lazyMethod(m, owner+"."+name)))
		}
	}
	replace(global("JSON"), jsonModule, "JSON", "parse", "stringify")
	for _, owner := range []string{"Number", "BigInt", "Array"} {
		replace(prototype(global(owner)), localeModule, owner, "toLocaleString")
	}
	replace(prototype(global("Uint8Array").Prototype()), localeModule, "TypedArray", "toLocaleString")
	replace(prototype(global("Date")), localeModule, "Date", "toLocaleString", "toLocaleDateString", "toLocaleTimeString")
	text := prototype(global("String"))
	replace(text, localeModule, "String", "toLocaleLowerCase", "toLocaleUpperCase")

	// Sorting calls localeCompare very often, and with no locale or options goja's own faster method is right.
	plain, _ := goja.AssertFunction(text.Get("localeCompare"))
	full := e.lazyMethod(localeModule, "String.localeCompare")
	check(text.Set("localeCompare", func(call goja.FunctionCall) goja.Value {
		if len(call.Arguments) > 1 {
			return full(call)
		}
		order, err := plain(call.This, call.Arguments...)
		check(err)
		return order
	}))
}

// lazyMethod returns a function that stands for a module's export, and loads the module when it is called.
func (e *Engine) lazyMethod(m *module, name string) func(goja.FunctionCall) goja.Value {
	return func(call goja.FunctionCall) goja.Value {
		value, err := e.function(m, name)(call.This, call.Arguments...)
		check(err)
		return value
	}
}

func (e *Engine) export(m *module, name string) goja.Value {
	if e.modules[m] == nil {
		value, err := e.vm.RunProgram(m.program())
		check(err)
		helpers := goja.Undefined()
		if m.helpers != nil {
			helpers = e.vm.ToValue(m.helpers(e))
		}
		load, _ := goja.AssertFunction(value)
		exports, err := load(goja.Undefined(), helpers)
		check(err)
		e.modules[m] = exports.ToObject(e.vm)
	}
	return e.modules[m].Get(name)
}

func (e *Engine) function(m *module, name string) goja.Callable {
	f, _ := goja.AssertFunction(e.export(m, name))
	return f
}

func (e *Engine) setUp() {
	e.vm.SetMaxCallStackSize(maxCallDepth)
	e.vm.SetPromiseRejectionTracker(e.trackRejection)
	e.vm.SetAsyncContextTracker(tracker{e})
	e.timers.byID = map[int64]*timer{}
	e.original = e.export(coreModule, "original").ToObject(e.vm)
	e.refuseJSON, e.stringify = e.function(coreModule, "refuseJSON"), e.function(coreModule, "stringify")
	e.newError, e.watch = e.function(coreModule, "newError"), e.function(coreModule, "watch")
	e.replaceMethods()

	clearTimer := func(call goja.FunctionCall) goja.Value {
		e.timers.clear(call.Argument(0).ToInteger())
		return goja.Undefined()
	}
	check(e.vm.Set("setTimeout", e.setTimer(timeout)))
	check(e.vm.Set("setInterval", e.setTimer(interval)))
	check(e.vm.Set("clearTimeout", clearTimer))
	check(e.vm.Set("clearInterval", clearTimer))
	e.Lazy(throwMarker, func() goja.Value { return e.vm.ToValue(e.noteThrow) })
	e.Lazy("console", e.newConsole)
	// A library such as lodash looks for the global object under the name `self`. Without that name it would call
	// the Function constructor, which this engine refuses.
	check(e.vm.GlobalObject().DefineDataProperty("self", e.vm.GlobalObject(), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE))
	for _, g := range lazyGlobals {
		e.Lazy(g.name, func() goja.Value { return e.export(g.from, g.name) })
	}
}

// Lazy defines a global whose value is made when it is first read. Code may assign to it as to any other.
func (e *Engine) Lazy(name string, build func() goja.Value) {
	var value goja.Value
	get := func(goja.FunctionCall) goja.Value {
		if value == nil {
			value = build()
		}
		return value
	}
	set := func(call goja.FunctionCall) goja.Value {
		value = call.Argument(0)
		return goja.Undefined()
	}
	check(e.vm.GlobalObject().DefineAccessorProperty(name, e.vm.ToValue(get), e.vm.ToValue(set), goja.FLAG_TRUE, goja.FLAG_FALSE))
}

func (e *Engine) newConsole() goja.Value {
	console := e.vm.NewObject()
	for _, m := range [][2]string{
		{"log", "log"}, {"info", "info"}, {"debug", "debug"}, {"warn", "warn"}, {"error", "error"},
		{"dir", "log"}, {"table", "log"}, {"group", "log"}, {"trace", "debug"},
	} {
		check(console.Set(m[0], func(call goja.FunctionCall) goja.Value {
			e.print(e.current, m[1], e.format(call.Arguments...))
			return goja.Undefined()
		}))
	}
	_, err := e.function(inspectModule, "completeConsole")(goja.Undefined(), console)
	check(err)
	return console
}

func (e *Engine) print(t *task, level, text string) {
	if e.opts.Console != nil {
		e.opts.Console(t.ctx, level, text)
	}
}

// format shows values as console.log does.
func (e *Engine) format(values ...goja.Value) string {
	text, err := e.function(inspectModule, "format")(goja.Undefined(), values...)
	check(err)
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}
