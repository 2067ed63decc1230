package sdk

import (
	"context"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// Test a binding's error against these with [errors.Is]. The error's own text gives the reason.
var (
	// ErrUnavailable means that the binding is not granted, or that the call it came with has ended.
	ErrUnavailable = guest.ErrUnavailable
	// ErrDenied means that the plugin asked a binding for more than its grant allows, or for an effect during a
	// read-only call. Such an error is also an [io/fs.ErrPermission].
	ErrDenied = guest.ErrDenied
	// ErrConflict means that what was to be replaced has changed since it was read.
	ErrConflict = guest.ErrConflict
)

// A Binding is a service of the host, such as files or HTTP, that the manifest's permissions ask for.
type Binding struct {
	// Name is the name of the binding's grant, such as "workspace" or "http".
	Name      string
	Available bool
	// Reason says why the binding is not available.
	Reason string
}

// Bindings lists the bindings that the plugin asks for, and whether each is available now.
func Bindings(ctx context.Context) ([]Binding, error) {
	var list wire.BindingList
	if err := guest.Invoke(ctx, wire.MethodBindings, &wire.Empty{}, &list); err != nil {
		return nil, err
	}
	var bindings []Binding
	for _, b := range list.GetBindings() {
		bindings = append(bindings, Binding{Name: b.GetName(), Available: b.GetAvailable(), Reason: b.GetReason()})
	}
	return bindings, nil
}
