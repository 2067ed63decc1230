package binding

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
)

// Session is the binding through which scripts keep their state: one JSON object for each session and package,
// stored beside the session's log and removed with it. No composition grants this binding: builtin:code has it,
// and no other package.
var Session = Kind{
	Name: "session", NeedsStore: true,
	Grant: func(env *Env) (any, bool) { return nil, env.Package.RunsScripts() },
	Open: func(env *Env) (Service, error) {
		return sessionService{db: env.Store, vault: env.Vault, source: env.Package.Source}, nil
	},
}

type sessionService struct {
	db     store.Store
	vault  *secret.Vault
	source string
}

func (s sessionService) Serve(ctx context.Context, use *Use) (proto.Message, error) {
	key := journal.StateKey(use.Call.Session, s.source)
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

func (s sessionService) save(ctx context.Context, use *Use, key string) error {
	var state wire.SessionState
	if err := use.Decode(&state); err != nil {
		return err
	}
	if err := state.Check(); err != nil {
		return err
	}
	if s.vault.Holds(state.GetJson()) {
		return Deny("it holds a secret, which is never stored; keep that in a variable")
	}
	if err := use.Effect(""); err != nil {
		return err
	}
	for {
		conflicts, err := s.mergeInto(ctx, key, &state)
		if errors.Is(err, store.ErrConflict) {
			// Another script saved the state while this one was merging, so the merge is repeated.
			continue
		}
		if err == nil && len(conflicts) > 0 {
			err = wire.Errorf(wire.CodeConflict, "another script changed %.200s meanwhile, and its value stands; the other changes are saved",
				strings.Join(conflicts, ", "))
		}
		return err
	}
}

// mergeInto saves a script's changes on top of whatever other scripts have saved since it read its state.
func (s sessionService) mergeInto(ctx context.Context, key string, state *wire.SessionState) (conflicts []string, err error) {
	stored, err := s.db.Get(ctx, key)
	unchanged := store.Equals(key, stored)
	if errors.Is(err, store.ErrNotFound) {
		stored, unchanged = []byte(wire.EmptyState), store.Absent(key)
	} else if err != nil {
		return nil, err
	}
	merged := &wire.SessionState{Json: state.GetJson()}
	if !bytes.Equal(stored, state.GetBase()) {
		merged.Json, conflicts, err = mergeState(state.GetBase(), state.GetJson(), stored)
		if err != nil {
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

func (sessionService) Close() {}

// An orderedObject is a JSON object whose members keep their order, because a script can observe that order.
type orderedObject struct {
	names  []string
	values map[string]jsontext.Value
}

func parseObject(data []byte) (orderedObject, error) {
	o := orderedObject{values: map[string]jsontext.Value{}}
	// Invalid UTF-8 is allowed because a JavaScript string may hold half of a surrogate pair.
	dec := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowInvalidUTF8(true))
	if _, err := dec.ReadToken(); err != nil {
		return o, err
	}
	for dec.PeekKind() != '}' {
		quoted, err := dec.ReadValue()
		if err != nil {
			return o, err
		}
		name := string(quoted)
		value, err := dec.ReadValue()
		if err != nil {
			return o, err
		}
		o.names, o.values[name] = append(o.names, name), value.Clone()
	}
	return o, nil
}

// mergeState applies to stored the changes that a script made from base to wanted, member by member. If another
// script has changed the same member since base, the stored value wins and the member's quoted name is returned
// as a conflict. Two changes to the same value conflict too: two scripts that each added 1 to a counter have
// lost a count.
func mergeState(base, wanted, stored []byte) (merged []byte, conflicts []string, err error) {
	var objects [3]orderedObject
	for i, data := range [][]byte{base, wanted, stored} {
		objects[i], err = parseObject(data)
		if err != nil {
			return nil, nil, err
		}
	}
	was, mine, theirs := objects[0], objects[1], objects[2]
	added := slices.DeleteFunc(mine.names, func(name string) bool { return theirs.values[name] != nil })

	var members [][]byte
	for _, name := range slices.Concat(theirs.names, added) {
		value := theirs.values[name]
		switch {
		case bytes.Equal(mine.values[name], was.values[name]):
		case bytes.Equal(value, was.values[name]):
			value = mine.values[name]
		default:
			conflicts = append(conflicts, name)
		}
		if value != nil {
			members = append(members, slices.Concat([]byte(name+":"), value))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), conflicts, nil
}
