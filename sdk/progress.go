package sdk

import (
	"context"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// Progress tells the caller how far a tool has got, and renews the call's deadline, up to the package's
// `limits.maxDeadline`. total is 0 if it is not known, and message may be empty. It needs no permission.
func Progress(ctx context.Context, done, total float64, message string) error {
	return guest.Invoke(ctx, wire.MethodProgressReport, &wire.Progress{Done: done, Total: total, Message: []byte(message)}, &wire.Empty{})
}
