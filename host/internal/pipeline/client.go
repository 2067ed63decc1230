package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/text"
)

// errNoClient is the answer to a package that asks for a client during a call that has none.
var errNoClient = errors.New("this call has no client to ask")

// client returns the peer that a tool's messages go to, or nil. A hook and the calls below it have none, since a
// hook's words would have to pass that very hook. A speculative call has none, since nobody has asked for it yet.
func (s *scope) client() caller.Peer {
	by := s.owner.req.Caller
	if by.Client == nil || by.Speculative || s.hook != nil || s.owner.beneathHook() {
		return nil
	}
	return by.Client.Peer
}

func (s *scope) Tell(ctx context.Context, m caller.Message) {
	peer := s.client()
	if peer == nil {
		return
	}
	// A message that cannot pass the hooks is dropped. A hook's failure is in the log already.
	if err := s.review(ctx, &m); err == nil {
		peer.Tell(ctx, m)
	}
}

func (s *scope) Ask(ctx context.Context, requests []caller.Message) ([]json.RawMessage, error) {
	peer := s.client()
	if peer == nil {
		return nil, errNoClient
	}
	for i := range requests {
		if err := s.review(ctx, &requests[i]); err != nil {
			return nil, fmt.Errorf("the request is withheld: %w", err)
		}
		if key := requests[i].Key; key != "" && !s.passes(ctx, key) {
			requests[i].Key = "" // Answers are matched by their order, so a request can do without its key.
		}
	}
	defer lifetime.Pause(ctx)()
	return peer.Ask(ctx, requests)
}

func (s *scope) Reviewed() bool {
	sees := func(h *waterfall.Hook) bool { return h.Sees(s.owner.sent.GetName()) }
	return slices.ContainsFunc(s.owner.pipeline.Hooks[postExecute.Name], sees) || s.owner.from != nil && s.owner.from.Reviewed()
}

// passes reports whether masking and the hooks leave a request's key as it is. The server chooses the key, and the
// client is shown it.
func (s *scope) passes(ctx context.Context, key string) bool {
	doc, _ := text.JSON(map[string]string{"key": key}) // A map of strings always encodes.
	m := caller.Message{Params: doc}
	return s.review(ctx, &m) == nil && bytes.Equal(m.Params, plainSpelling(doc))
}

// review masks a message's params, and passes them through the tools/post-execute hooks of the call and of every
// call above it. The message goes straight to the client, so it must pass each hook that a result would have passed.
func (s *scope) review(ctx context.Context, m *caller.Message) (err error) {
	m.Params = []byte(s.owner.toolMasker().MaskJSON(string(plainSpelling(m.Params))))
	for ; s != nil && err == nil; s = s.owner.from {
		m.Params, err = s.owner.reviewJSON(ctx, m.Params)
	}
	return err
}
