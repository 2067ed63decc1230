// Package session is the binding through which scripts keep their state: one JSON object for each
// session and package, stored beside the session's log and removed with it.
package session

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
)

// Kind is the session binding. No composition grants it: builtin:code has it, and no other package.
var Kind = binding.Kind{
	Name:  "session",
	Grant: func(env *binding.Env) (any, bool) { return nil, env.Package.RunsScripts() },
	Open: func(env *binding.Env) (binding.Service, error) {
		if env.Store == nil {
			return nil, errors.New("no state folder is open")
		}
		return service{db: env.Store, source: env.Package.Source}, nil
	},
}

type service struct {
	db     store.Store
	source string
}

func (s service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	key := journal.StateKey(use.Call.Run.Session(), s.source)
	switch use.Op {
	case "get":
		value, err := s.db.Get(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			value, err = []byte(wire.EmptyState), nil
		}
		return &wire.SessionState{Json: value}, err
	case "set":
		return &wire.Empty{}, s.save(ctx, use, key)
	}
	return nil, use.Unknown()
}

func (s service) save(ctx context.Context, use *binding.Use, key string) error {
	var state wire.SessionState
	if err := use.Decode(&state); err != nil {
		return err
	}
	if err := state.Check(); err != nil {
		return err
	}
	if err := use.Effect(""); err != nil {
		return err
	}
	return s.db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(key, state.GetJson())}, Sync: true})
}

func (service) Close() {}
