package sdk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// What a binding's error may be, as [errors.Is] tells. The error's own text gives the reason.
var (
	// ErrUnavailable means that the binding is not granted, or that the call it came with has ended.
	ErrUnavailable = errors.New("the binding is unavailable")
	// ErrDenied means that the use is beyond the grant, or has effects during a read-only call. Such an
	// error is also an [fs.ErrPermission].
	ErrDenied = errors.New("the use is denied")
	// ErrConflict means that what was to be replaced has changed since it was read.
	ErrConflict = errors.New("it has changed since it was read")
)

// A Binding is authority that the manifest's permissions ask for.
type Binding struct {
	// Name is the name of its grant, such as "workspace" or "http".
	Name      string
	Available bool
	// Reason says why it is not available.
	Reason string
}

// Bindings lists what the plugin asks for, and whether it has it now.
func Bindings(ctx context.Context) ([]Binding, error) {
	var list wire.BindingList
	if err := invoke(ctx, wire.MethodBindings, &wire.Empty{}, &list); err != nil {
		return nil, err
	}
	var bindings []Binding
	for _, b := range list.GetBindings() {
		bindings = append(bindings, Binding{Name: b.GetName(), Available: b.GetAvailable(), Reason: b.GetReason()})
	}
	return bindings, nil
}

// invoke asks the host, on behalf of the call that ctx came with.
func invoke(ctx context.Context, method string, req, reply proto.Message) error {
	s, err := scopeOf(ctx)
	if err != nil {
		return &bindingError{code: wire.CodeUnavailable, message: err.Error()}
	}
	err = s.conn.Call(ctx, method, req, reply)
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return &bindingError{code: refusal.Code, message: refusal.Message}
	}
	if err != nil && s.call.Err() != nil {
		return fmt.Errorf("%w: the call that it came with has ended: %w", ErrUnavailable, s.call.Err())
	}
	return err
}

type bindingError struct {
	code    wire.Code
	message string
}

func (e *bindingError) Error() string { return e.message }

func (e *bindingError) Is(target error) bool {
	switch target {
	case ErrUnavailable:
		return e.code == wire.CodeUnavailable || e.code == wire.CodeUnknownMethod
	case ErrDenied, fs.ErrPermission:
		return e.code == wire.CodeDenied
	case ErrConflict:
		return e.code == wire.CodeConflict
	case fs.ErrNotExist:
		return e.code == wire.CodeNotFound
	}
	return false
}
