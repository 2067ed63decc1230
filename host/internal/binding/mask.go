package binding

import (
	"context"
	"math/bits"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/wire"
)

// Mask is the binding through which a builtin package takes an excerpt of a text. The host masks only whole
// secrets and a package knows none, so a package that cut a text itself could leave part of a secret in a
// result. No composition grants this binding: builtin packages have it, and no others.
var Mask = Kind{
	Name:  "mask",
	Grant: func(env *Env) (any, bool) { return nil, env.Package.Builtin != "" },
	Open:  func(env *Env) (Service, error) { return maskService{env.Masker()}, nil },
	// Both operations are repeated to check a speculative tool call, since an excerpt that the call took is out of
	// date once the host has learnt of another secret in it.
	Repeatable: []string{"margin", "excerpt"},
}

type maskService struct{ masker secret.Masker }

func (s maskService) Serve(_ context.Context, use *Use) (proto.Message, error) {
	switch use.Op {
	case "margin":
		// The margin is how many bytes the package must send on each side of an excerpt, and follows from the
		// length of the longest secret. It is rounded up to one less than a power of two, so that the package
		// learns little about that length. Zero stays zero.
		return &wire.MaskMargin{Bytes: 1<<bits.Len(uint(s.masker.Margin())) - 1}, nil
	case "excerpt":
		return s.excerpt(use)
	}
	return nil, use.Unknown()
}

func (s maskService) excerpt(use *Use) (*wire.Excerpt, error) {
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

func (maskService) Close() {}
