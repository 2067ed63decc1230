package sdktest

import (
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/bridge"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Binding is a fake of one of the host's bindings. It grants all that it can do: a fake shows that
// a plugin works, and a composition's checks show that its grants suffice.
type Binding interface {
	// name is the grant's name, which the binding's methods start with.
	name() string
	serve(ctx context.Context, op string, req *wire.Request) (proto.Message, error)
}

func init() {
	bridge.FakeBinding = func(name string, serve bridge.Serve) any { return foreign{name, serve} }
}

// A foreign is a fake from another package of this module.
type foreign struct {
	grant  string
	answer bridge.Serve
}

func (f foreign) name() string { return f.grant }

func (f foreign) serve(ctx context.Context, op string, req *wire.Request) (proto.Message, error) {
	return f.answer(ctx, op, req)
}

func serveBindings(bindings []Binding) wire.Handler {
	return func(ctx context.Context, req *wire.Request) (proto.Message, error) {
		if req.Method == wire.MethodBindings {
			list := &wire.BindingList{}
			for _, b := range bindings {
				list.Bindings = append(list.Bindings, &wire.BindingStatus{Name: b.name(), Available: true})
			}
			return list, nil
		}
		if req.Method == wire.MethodMaskMargin {
			return &wire.MaskMargin{}, nil // a fake host masks nothing
		}
		name, op, _ := strings.Cut(req.Method, ".")
		for _, b := range bindings {
			if b.name() == name {
				return b.serve(ctx, op, req)
			}
		}
		return nil, wire.Errorf(wire.CodeUnavailable, "sdktest: Options.Bindings has no %s binding", name)
	}
}
