package sdk

import (
	"context"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// Notify sends the user a message of up to 4 KiB, which the host stores and shows. It needs the
// `notify` permission. Past ten a minute, or during a read-only call, the error is an [ErrDenied].
func Notify(ctx context.Context, message string) error {
	return guest.Invoke(ctx, wire.MethodNotifySend, &wire.Notification{Text: []byte(message)}, &wire.Empty{})
}
