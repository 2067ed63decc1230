// Package mask is the binding through which a builtin package takes an excerpt of a text. The host masks
// only whole values, and a package knows none, so a cut of its own could leave part of one in a result.
package mask

import (
	"context"
	"math/bits"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/wire"
)

// Kind is the mask binding. No composition grants it: builtin packages have it, and no others.
var Kind = binding.Kind{
	Name:  "mask",
	Grant: func(env *binding.Env) (any, bool) { return nil, env.Package.Builtin != "" },
	Open:  func(env *binding.Env) (binding.Service, error) { return service{env.Masker()}, nil },
	// A speculative excerpt does not stand once the host has learnt of another secret in it.
	Repeatable: []string{"margin", "excerpt"},
}

type service struct{ masker secret.Masker }

func (s service) Serve(_ context.Context, use *binding.Use) (proto.Message, error) {
	switch use.Op {
	case "margin":
		// Rounding up to one less than a power of two keeps zero, and tells little of any value's length.
		return &wire.MaskMargin{Bytes: 1<<bits.Len(uint(s.masker.Margin())) - 1}, nil
	case "excerpt":
		return s.excerpt(use)
	}
	return nil, use.Unknown()
}

func (s service) excerpt(use *binding.Use) (*wire.Excerpt, error) {
	var req wire.ExcerptRequest
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	text, from, to := req.GetText(), req.GetFrom(), req.GetTo()
	if from < 0 || from > to || to > int64(len(text)) {
		return nil, wire.Errorf(wire.CodeMalformed, "a text of %d bytes has no excerpt from %d to %d", len(text), from, to)
	}
	return &wire.Excerpt{Text: []byte(s.masker.Excerpt(string(text), int(from), int(to)))}, nil
}

func (service) Close() {}
