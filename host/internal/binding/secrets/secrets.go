// Package secrets is the binding that hands a package the value of a secret.
package secrets

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
)

// Kind is the secrets binding. It reads a value at each use, so a rotated one takes effect.
var Kind = binding.Kind{
	Name: "secrets",
	Grant: func(env *binding.Env) (any, bool) {
		places := map[string]composition.Secret{}
		for _, name := range env.Package.Grants.Secrets {
			places[name] = env.File.Secrets()[name]
		}
		return places, len(places) > 0
	},
	Open: func(env *binding.Env) (binding.Service, error) { return service{env}, nil },
}

type service struct{ env *binding.Env }

func (s service) Serve(_ context.Context, use *binding.Use) (proto.Message, error) {
	if use.Op != "get" {
		return nil, use.Unknown()
	}
	var m wire.SecretName
	if err := use.Decode(&m); err != nil {
		return nil, err
	}
	name, granted := string(m.GetName()), s.env.Package.Grants.Secrets
	if !slices.Contains(granted, name) {
		return nil, binding.Deny("%.64q is not in the secrets grant, which names %s", s.env.Masker().Mask(name), strings.Join(granted, ", "))
	}
	value, err := s.env.Secret(name)
	if err != nil {
		return nil, err
	}
	use.Record(name)
	return &wire.SecretValue{Value: []byte(value)}, nil
}

func (service) Close() {}
