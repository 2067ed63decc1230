package sdktest

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// Secrets fakes the secrets binding, with values by name. Any other name is denied.
func Secrets(values map[string]string) Binding { return fakeSecrets(values) }

type fakeSecrets map[string]string

func (fakeSecrets) name() string { return "secrets" }

func (f fakeSecrets) serve(_ context.Context, _ string, req *wire.Request) (proto.Message, error) {
	var m wire.SecretName
	if err := req.Decode(&m); err != nil {
		return nil, err
	}
	value, ok := f[string(m.GetName())]
	if !ok {
		return nil, wire.Errorf(wire.CodeDenied, "sdktest: Secrets has no secret %q", m.GetName())
	}
	return &wire.SecretValue{Value: []byte(value)}, nil
}
