// Package js is the runtime of JavaScript packages. It loads a bundle, and serves the definition that
// the bundle exports through the SDK, so the rules of a Go package hold for it too.
//
// A program that embeds the host registers it so:
//
//	host.Main(host.Builtin{Runtime: manifest.RuntimeJS, Main: js.Main})
//
// To build such packages as well as run them, it also needs [github.com/frockhost/frockhost/host/bundler].
package js

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// Main is the main function of a process that is to be a JavaScript package. The host sends the bundle.
func Main() {
	runtime.GOMAXPROCS(1) // JavaScript runs on one event loop, which answers soonest on one core.
	s := &server{log: guest.NewLogger(os.Stderr)}
	wire.Serve(s.handle)
}

// A server answers "load" itself, and hands every later request to the package that it loaded.
type server struct {
	log    *slog.Logger
	loaded atomic.Pointer[wire.Handler]
}

func (s *server) handle(ctx context.Context, req *wire.Request) (proto.Message, error) {
	if handler := s.loaded.Load(); handler != nil {
		return (*handler)(ctx, req)
	}
	if req.Method != wire.MethodLoad {
		return nil, errors.New("the JavaScript runtime has been sent no bundle")
	}
	var m wire.Load
	if err := req.Decode(&m); err != nil {
		return nil, err
	}
	p := newPackage(s.log)
	plugin, err := p.load(ctx, string(m.GetBundle()))
	if err != nil {
		p.engine.Close()
		return nil, err
	}
	s.loaded.Store(new((*guest.Plugin)(plugin).Handler(s.log)))
	return &wire.Empty{}, nil
}
