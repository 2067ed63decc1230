package api

// This file is a provider's way to the fitting of tools and images. What an API is known to refuse is changed before
// the request is sent. What it refuses all the same becomes a mend, which changes every later request of the session.

import (
	"context"
	"errors"
	"slices"

	"github.com/frockhost/frockhost/host/model"
)

// Rules are the demands that only some APIs make. The others are met for every API.
type Rules struct {
	// PlainNames says that the name of an argument is 1 to 64 ASCII letters, digits, '_', '.' and '-'.
	PlainNames bool
	// TextErrors says that a result which is an error holds no image.
	TextErrors bool
}

// A Fitted is a request whose tools and images suit an API.
type Fitted struct {
	// Request is what the provider is to send. It shares nothing that has changed with the original.
	Request *model.Request

	tools  []offer
	images []*shownImage
}

// Fit returns req as an API with these rules can take it. It fails only if ctx ends.
func Fit(ctx context.Context, req *model.Request, rules Rules) (*Fitted, error) {
	fitted := *req
	fitted.Messages = slices.Clone(req.Messages)
	f := &Fitted{Request: &fitted}
	f.fitTools(rules)
	if err := f.fitImages(ctx, rules); err != nil {
		return nil, err
	}
	return f, nil
}

// Restore gives the arguments in a reply's calls the names that their tools know. It passes err on.
func (f *Fitted) Restore(reply *model.Reply, err error) (*model.Reply, error) {
	if err != nil {
		return nil, err
	}
	for i, c := range reply.Calls {
		originals := map[string]string{}
		for name, alias := range f.aliasesOf(c.Name) {
			originals[alias] = name
		}
		reply.Calls[i].Arguments = string(renamed([]byte(c.Arguments), originals))
	}
	return reply, nil
}

// Mend returns err, the failure of the request whose body was sent. If the API refused an image or a tool, and err has
// no mend yet, Mend first gives it one, and adds to its message what will be done.
func (f *Fitted) Mend(err error, body any) error {
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Mend.Name != "" {
		return err
	}
	r, found := f.toolRemedy(failure)
	if !found {
		r, found = f.imageRemedy(failure, body)
	}
	if found {
		failure.Mend, failure.Message = r.mend, failure.Message+"; "+r.effect
	}
	return err
}

// A remedy is a mend, and the words that tell the user what it does.
type remedy struct {
	mend   model.Mend
	effect string
}

// blamesRequest reports whether the server found fault with what it was sent. A refusal that names a tool such as
// "thinking" is taken for a bad replay.
func blamesRequest(failure *model.Error) bool {
	return failure.Kind == model.Rejected || failure.Kind == model.BadReplay
}
