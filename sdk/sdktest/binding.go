package sdktest

import (
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// A Binding is a fake of one of the host's bindings. A fake applies no grant, so it shows only that
// a plugin works. The checks in a composition show that the plugin's grants suffice.
type Binding interface {
	// name is the grant's name, which the binding's methods start with.
	name() string
	serve(ctx context.Context, op string, req *wire.Request) (proto.Message, error)
}

func serveBindings(bindings []Binding) wire.Handler {
	return func(ctx context.Context, req *wire.Request) (proto.Message, error) {
		if req.Method == wire.MethodBindings {
			list := &wire.BindingList{}
			for _, b := range bindings {
				if _, ungranted := b.(*Progress); !ungranted {
					list.Bindings = append(list.Bindings, &wire.BindingStatus{Name: b.name(), Available: true})
				}
			}
			return list, nil
		}
		if req.Method == wire.MethodMaskMargin {
			return &wire.MaskMargin{}, nil // The fake host has no secrets to mask.
		}
		name, op, _ := strings.Cut(req.Method, ".")
		for _, b := range bindings {
			if b.name() == name {
				return b.serve(ctx, op, req)
			}
		}
		if req.Method == wire.MethodProgressReport {
			return &wire.Empty{}, nil // Progress needs no grant.
		}
		return nil, wire.Errorf(wire.CodeUnavailable, "sdktest: Options.Bindings has no %s binding", name)
	}
}
