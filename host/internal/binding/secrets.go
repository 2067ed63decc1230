package binding

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
)

// Secrets is the binding that hands a package the value of a secret. It reads the value for each request, so a
// rotated value takes effect.
var Secrets = Kind{
	Name: "secrets",
	Grant: func(env *Env) (any, bool) {
		places := map[string]composition.Secret{}
		for _, name := range env.Package.Grants.Secrets {
			places[name] = env.File.Secrets()[name]
		}
		return places, len(places) > 0
	},
	Open: func(env *Env) (Service, error) { return secretsService{env}, nil },
}

type secretsService struct{ env *Env }

func (s secretsService) Serve(_ context.Context, use *Use) (proto.Message, error) {
	if use.Op != "get" {
		return nil, use.Unknown()
	}
	var m wire.SecretName
	if err := use.Decode(&m); err != nil {
		return nil, err
	}
	name, granted := string(m.GetName()), s.env.Package.Grants.Secrets
	if !slices.Contains(granted, name) {
		return nil, Deny("%.64q is not in the secrets grant, which names %s", s.env.Masker().Mask(name), strings.Join(granted, ", "))
	}
	value, err := s.env.Secret(name)
	if err != nil {
		return nil, err
	}
	use.Record(name)
	return &wire.SecretValue{Value: []byte(value)}, nil
}

func (secretsService) Close() {}
