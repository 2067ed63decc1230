package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/frockhost/frockhost/internal/wire"
)

// An Origin says where a tool call or a hook event comes from.
type Origin struct {
	Session string
	Run     string
	// RunType says who is behind the run: "chat", "automation" or "subagent".
	RunType string
	// Role is the role of a sub-agent, and otherwise empty.
	Role string
	// Step counts an agent's steps from 1. It is 0 outside the agent loop.
	Step       int
	Generation string
	// Speculative marks a call begun while the model is still writing the script that may make it, and
	// that call's hooks. Bindings then refuse whatever has effects. If the script does make the call,
	// the hooks see it again, unmarked.
	Speculative bool
	// Nested marks a call that a script, a tool or a hook has made. A program takes the result for data, so
	// a tool must give all of it or an error, with none of the cuts and notes that help a model.
	Nested bool
}

// scope is what a handler's context carries.
type scope struct {
	call   context.Context // the handler's own, which ends with the call
	conn   *wire.Conn
	log    *slog.Logger
	config []byte
	origin *wire.Origin
}

type scopeKey struct{}

var errNoScope = errors.New("sdk: the context does not come from a tool, a hook or OnStart")

func scopeOf(ctx context.Context) (*scope, error) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return s, nil
	}
	return nil, errNoScope
}

// Config decodes the package's `config` from the composition, which the host has checked against the
// manifest's configSchema. With none it returns the zero T. Each use decodes a fresh copy.
func Config[T any](ctx context.Context) (T, error) {
	var config T
	s, err := scopeOf(ctx)
	if err != nil || len(s.config) == 0 {
		return config, err
	}
	if err := json.Unmarshal(s.config, &config); err != nil {
		return config, fmt.Errorf("config: %w", err)
	}
	return config, nil
}

// OriginOf returns the origin of the call or event that ctx came with, or the zero Origin.
func OriginOf(ctx context.Context) Origin {
	s, err := scopeOf(ctx)
	if err != nil {
		return Origin{}
	}
	o := s.origin
	return Origin{
		Session: o.GetSession(), Run: o.GetRun(), RunType: o.GetRunType(), Role: o.GetRole(),
		Step: int(o.GetStep()), Generation: o.GetGeneration(), Speculative: o.GetSpeculative(), Nested: o.GetNested(),
	}
}

// Logger returns a logger whose records appear in the host's log, under the package's id.
func Logger(ctx context.Context) *slog.Logger {
	if s, err := scopeOf(ctx); err == nil {
		return s.log
	}
	return slog.Default()
}

// hostLogger writes the JSON lines that the host, like go-plugin, reads as levelled records.
func hostLogger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			switch {
			case len(groups) > 0:
			case a.Key == slog.TimeKey:
				return slog.Attr{} // the host adds its own
			case a.Key == slog.LevelKey:
				return slog.String("@level", strings.ToLower(a.Value.String()))
			case a.Key == slog.MessageKey:
				a.Key = "@message"
			}
			return a
		},
	}))
}
