package guest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// A Scope is what the context of a tool, a hook or OnStart knows about the host's request.
type Scope struct {
	Log    *slog.Logger
	Config []byte
	Origin *wire.Origin
	// Deadline is when the host expects a tool's answer. It is zero if the host did not say.
	Deadline time.Time

	conn *wire.Conn
	// call is the context of the host's request. It tells when that request has ended, even if the plugin uses a
	// derived context that is never cancelled.
	call context.Context
}

type scopeKey struct{}

var errNoScope = errors.New("sdk: the context does not come from a tool, a hook or OnStart")

// ScopeOf returns the scope that ctx carries, or an error if ctx does not descend from a handler's context.
func ScopeOf(ctx context.Context) (*Scope, error) {
	if s, ok := ctx.Value(scopeKey{}).(*Scope); ok {
		return s, nil
	}
	return nil, errNoScope
}

// Ended reports whether the host's request has been answered or cancelled.
func (s *Scope) Ended() bool { return s.call.Err() != nil }

// Detach returns a context that reaches the same host but belongs to no request, and so outlives this one.
func (s *Scope) Detach() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	return context.WithValue(ctx, scopeKey{}, &Scope{conn: s.conn, call: ctx}), cancel
}

// Package sdk exports and documents these errors, which tell the host's refusals apart.
var (
	ErrUnavailable = errors.New("the binding is unavailable")
	ErrDenied      = errors.New("the use is denied")
	ErrConflict    = errors.New("it has changed since it was read")
)

// Invoke sends a request to one of the host's bindings, on behalf of the call that ctx came with.
func Invoke(ctx context.Context, method string, req, reply proto.Message) error {
	s, err := ScopeOf(ctx)
	if err != nil {
		return &bindingError{code: wire.CodeUnavailable, message: err.Error()}
	}
	err = s.conn.Call(ctx, method, req, reply)
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return &bindingError{code: refusal.Code, message: refusal.Message}
	}
	if err != nil && s.Ended() {
		return fmt.Errorf("%w: the call that it came with has ended: %w", ErrUnavailable, s.call.Err())
	}
	return err
}

// A bindingError is a refusal by the host, which [errors.Is] matches to the errors that a plugin knows.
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
