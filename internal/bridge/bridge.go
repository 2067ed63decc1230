// Package bridge lets sdktest, the host and the builtins use what sdk has but does not export. Package
// sdk sets these functions, and since it imports this package, its types are type parameters here.
package bridge

import (
	"context"
	"log/slog"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// SDK holds the functions, for Plugin = sdk.Plugin and Result = sdk.Result.
type SDK[Plugin, Result any] struct {
	// Handler returns the handler that serves p.
	Handler      func(p *Plugin, log *slog.Logger) wire.Handler
	EncodeResult func(*Result) *wire.ToolResult
	DecodeResult func(*wire.ToolResult) *Result
	// Invoke calls a method of the host's from a handler, for the bindings that only builtins have.
	Invoke func(ctx context.Context, method string, req, reply proto.Message) error
	// Logger returns the logger of a process that a host has started.
	Logger func() *slog.Logger
}

var registered any

// Set is called once, by sdk's init.
func Set[Plugin, Result any](sdk SDK[Plugin, Result]) { registered = sdk }

// Get returns what Set was given. Any package that can name the types has imported sdk, and so run Set.
func Get[Plugin, Result any]() SDK[Plugin, Result] { return registered.(SDK[Plugin, Result]) }

// A Serve answers one operation of a binding.
type Serve = func(ctx context.Context, op string, req *wire.Request) (proto.Message, error)

// FakeBinding returns an sdktest.Binding for a binding that only builtin packages have, and that
// sdktest therefore does not offer. Package sdktest sets it.
var FakeBinding func(name string, serve Serve) any
