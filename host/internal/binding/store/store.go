// Package store is the binding that gives a package durable keys and values of its own.
package store

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	maxKey   = 1 << 10
	maxValue = 1 << 20
	quota    = 64 << 20
)

// Kind is the store binding.
var Kind = binding.Kind{
	Name:  "store",
	Grant: func(env *binding.Env) (any, bool) { return nil, env.Package.Grants.Store },
	Open: func(env *binding.Env) (binding.Service, error) {
		if env.Store == nil {
			return nil, errors.New("no state folder is open")
		}
		return service{newBucket(env.Store, env.Owner, quota), env.Vault}, nil
	},
	Repeatable: []string{"get", "list"},
}

type service struct {
	bucket *bucket
	vault  *secret.Vault
}

func (s service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	switch use.Op {
	case "get", "list":
		return s.read(ctx, use)
	case "set", "delete", "swap":
		return &wire.Empty{}, s.write(ctx, use)
	}
	return nil, use.Unknown()
}

// read is the only way by which stored values reach a package, but for the outcome of a write.
func (s service) read(ctx context.Context, use *binding.Use) (proto.Message, error) {
	if use.Op == "list" {
		var r wire.StoreRange
		if err := use.Decode(&r); err != nil {
			return nil, err
		}
		if err := errors.Join(checkLength(r.GetPrefix()), checkLength(r.GetAfter())); err != nil {
			return nil, err
		}
		return s.bucket.page(ctx, string(r.GetPrefix()), string(r.GetAfter()))
	}
	var req wire.StoreKey
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	if err := checkKey(req.GetKey()); err != nil {
		return nil, err
	}
	value, err := s.bucket.get(ctx, string(req.GetKey()))
	if err == nil && value == nil {
		err = wire.Errorf(wire.CodeNotFound, "the store has no key %q", req.GetKey())
	}
	return &wire.StoreEntry{Value: value}, err
}

func (s service) write(ctx context.Context, use *binding.Use) error {
	var req wire.StoreChange
	if err := use.Decode(&req); err != nil {
		return err
	}
	if err := checkKey(req.GetKey()); err != nil {
		return err
	}
	c := change{key: string(req.GetKey()), value: req.GetValue(), swap: use.Op == "swap", old: req.GetOld()}
	if use.Op == "delete" {
		c.value = nil
	} else if use.Op == "set" && c.value == nil {
		c.value = []byte{}
	}
	if len(c.value) > maxValue {
		return wire.Errorf(wire.CodeTooLarge, "a value of %d bytes is over the store's limit of %d MiB; split it over several keys", len(c.value), maxValue>>20)
	}
	// A mask would change the package's data without its knowing.
	if c.value != nil && (s.vault.Holds(req.GetKey()) || s.vault.Holds(c.value)) {
		return binding.Deny("the key or the value holds a secret, which the store does not keep; read a secret when it is needed")
	}
	if err := use.Effect(c.key); err != nil {
		return err
	}
	return s.bucket.apply(ctx, c)
}

func checkKey(key []byte) error {
	if len(key) == 0 {
		return wire.Errorf(wire.CodeMalformed, "a key of the store cannot be empty")
	}
	return checkLength(key)
}

func checkLength(key []byte) error {
	if len(key) > maxKey {
		return wire.Errorf(wire.CodeTooLarge, "a key of %d bytes is over the store's limit of %d", len(key), maxKey)
	}
	return nil
}

func (service) Close() {}
