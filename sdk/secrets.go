package sdk

import (
	"context"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// Secret returns the current value of a secret that the `secrets` grant names. It is for protocols
// such as a database's: with [HTTPClient] the host adds the secret, and the plugin never holds it.
func Secret(ctx context.Context, name string) (string, error) {
	var reply wire.SecretValue
	if err := guest.Invoke(ctx, wire.MethodSecretsGet, &wire.SecretName{Name: []byte(name)}, &reply); err != nil {
		return "", err
	}
	return string(reply.GetValue()), nil
}
