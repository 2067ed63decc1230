package sdktest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// A Store fakes the store binding, with no limits. The zero value is empty, and it is safe for
// concurrent use. Give one to two hosts to test what a plugin remembers across a restart.
type Store struct {
	mu     sync.Mutex
	values map[string]string
}

// Get returns the value of key, and whether it has one.
func (s *Store) Get(key string) (value string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok = s.values[key]
	return value, ok
}

// Set gives key a value.
func (s *Store) Set(key, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set(key, value)
}

func (s *Store) set(key, value string) {
	if s.values == nil {
		s.values = map[string]string{}
	}
	s.values[key] = value
}

func (*Store) name() string { return "store" }

func (s *Store) serve(_ context.Context, op string, req *wire.Request) (proto.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch op {
	case "get":
		return s.get(req)
	case "list":
		return s.list(req)
	case "set", "delete", "swap":
		return &wire.Empty{}, s.change(op, req)
	}
	return nil, req.Unknown()
}

func (s *Store) get(req *wire.Request) (*wire.StoreEntry, error) {
	var k wire.StoreKey
	if err := req.Decode(&k); err != nil {
		return nil, err
	}
	value, ok := s.values[string(k.GetKey())]
	if !ok {
		return nil, wire.Errorf(wire.CodeNotFound, "the store has no key %q", k.GetKey())
	}
	return &wire.StoreEntry{Value: []byte(value)}, nil
}

func (s *Store) list(req *wire.Request) (*wire.StorePage, error) {
	// A page has eight entries, since eight values of the largest size fit in one protocol message.
	const pageEntries = 8
	var r wire.StoreRange
	if err := req.Decode(&r); err != nil {
		return nil, err
	}
	page := &wire.StorePage{}
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		if len(page.Entries) < pageEntries && key > string(r.GetAfter()) && strings.HasPrefix(key, string(r.GetPrefix())) {
			page.Entries = append(page.Entries, &wire.StoreEntry{Key: []byte(key), Value: []byte(s.values[key])})
		}
	}
	return page, nil
}

func (s *Store) change(op string, req *wire.Request) error {
	var c wire.StoreChange
	if err := req.Decode(&c); err != nil {
		return err
	}
	key := string(c.GetKey())
	switch current, present := s.values[key]; {
	case key == "":
		return wire.Errorf(wire.CodeMalformed, "a key of the store cannot be empty")
	case op == "swap" && (present != (c.Old != nil) || current != string(c.GetOld())):
		return wire.Errorf(wire.CodeConflict, "key %q has changed since it was read", key)
	case op == "delete", op == "swap" && c.Value == nil:
		delete(s.values, key)
	default:
		s.set(key, string(c.GetValue()))
	}
	return nil
}
