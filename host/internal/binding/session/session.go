// Package session is the binding through which scripts keep their state: one JSON object for each
// session and package, stored beside the session's log and removed with it.
package session

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/secret"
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
		return service{db: env.Store, vault: env.Vault, source: env.Package.Source}, nil
	},
}

type service struct {
	db     store.Store
	vault  *secret.Vault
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
	if s.vault.Holds(state.GetJson()) {
		return binding.Deny("it holds a secret, which is never stored; keep that in a variable")
	}
	if err := use.Effect(""); err != nil {
		return err
	}
	for {
		conflicts, err := s.mergeInto(ctx, key, &state)
		if errors.Is(err, store.ErrConflict) {
			continue // yet another script has saved since the merge began
		}
		if err == nil && len(conflicts) > 0 {
			err = wire.Errorf(wire.CodeConflict, "another script changed %.200s meanwhile, and its value stands; the other changes are saved",
				strings.Join(conflicts, ", "))
		}
		return err
	}
}

// mergeInto saves a script's changes on top of whatever other scripts have saved since it read its state.
func (s service) mergeInto(ctx context.Context, key string, state *wire.SessionState) (conflicts []string, err error) {
	stored, err := s.db.Get(ctx, key)
	unchanged := store.Equals(key, stored)
	if errors.Is(err, store.ErrNotFound) {
		stored, unchanged = []byte(wire.EmptyState), store.Absent(key)
	} else if err != nil {
		return nil, err
	}
	merged := &wire.SessionState{Json: state.GetJson()}
	if !bytes.Equal(stored, state.GetBase()) {
		if merged.Json, conflicts, err = merge(state.GetBase(), state.GetJson(), stored); err != nil {
			return nil, err
		}
		if err := merged.Check(); err != nil {
			return nil, err
		}
	}
	return conflicts, s.db.Apply(ctx, store.Batch{
		Conditions: []store.Condition{unchanged}, Writes: []store.Write{store.Set(key, merged.GetJson())}, Sync: true,
	})
}

func (service) Close() {}
