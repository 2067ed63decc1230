package js

import (
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/plugins/internal/engine"
)

// The prelude is the runtime's JavaScript half. Its files share one function's scope, so that nothing
// of it is global.
var (
	//go:embed prelude/values.js
	preludeValues string
	//go:embed prelude/bindings.js
	preludeBindings string
	//go:embed prelude/context.js
	preludeContext string
	//go:embed prelude/package.js
	preludePackage string
)

func (p *jsPackage) runPrelude(vm *goja.Runtime) error {
	program, err := engine.Compile("<prelude>", strings.Join([]string{
		`(function (native) { "use strict"`, preludeValues, preludeBindings, preludeContext, preludePackage,
		"return { define, start, tool, hook, abort } })",
	}, "\n"))
	if err != nil {
		return err
	}
	value, err := vm.RunProgram(program)
	if err != nil {
		return err
	}
	run, _ := goja.AssertFunction(value)
	exports, err := run(goja.Undefined(), vm.ToValue(p.native(vm)))
	if err == nil {
		p.prelude = exports.ToObject(vm)
	}
	return err
}

func (p *jsPackage) callPrelude(name string, args ...goja.Value) (goja.Value, error) {
	f, _ := goja.AssertFunction(p.prelude.Get(name))
	return f(goja.Undefined(), args...)
}

// native returns the functions that the prelude needs from Go.
func (p *jsPackage) native(vm *goja.Runtime) map[string]any {
	encoding := base64.StdEncoding
	return map[string]any{
		"encodeText":  func(text string) string { return encoding.EncodeToString([]byte(text)) },
		"encodeBytes": func(b goja.ArrayBuffer) string { return encoding.EncodeToString(b.Bytes()) },
		"decodeText": func(encoded string) (string, error) {
			data, err := encoding.DecodeString(encoded)
			return strings.ToValidUTF8(string(data), "\uFFFD"), err
		},
		// decodePage gives null for a body with bytes that are invalid in its encoding.
		"decodePage": func(body goja.ArrayBuffer, contentType string) goja.Value {
			text, exact := charset.DecodePage(body.Bytes(), contentType)
			if !exact {
				return goja.Null()
			}
			return vm.ToValue(text)
		},
		"decodeBytes": func(encoded string) (goja.ArrayBuffer, error) {
			data, err := encoding.DecodeString(encoded)
			return vm.NewArrayBuffer(data), err
		},
		"stringify": func(v goja.Value) (string, error) {
			data, err := p.engine.ToJSON(v)
			return string(data), err
		},
		"log": p.record,
	}
}

// record logs a message. If fields is a JSON object, its members become attributes. Other text is logged as it is.
func (p *jsPackage) record(level, message, fields string) {
	var attrs []slog.Attr
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(fields), &object); err != nil && fields != "" {
		attrs = append(attrs, slog.String("fields", fields))
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		attrs = append(attrs, slog.Any(key, object[key]))
	}
	p.log.LogAttrs(context.Background(), levelOf(level), message, attrs...)
}

func levelOf(name string) slog.Level {
	switch name {
	case "debug":
		return slog.LevelDebug
	case "warn":
		return slog.LevelWarn
	case "error":
		return slog.LevelError
	}
	return slog.LevelInfo
}
