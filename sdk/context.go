package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/frockhost/frockhost/internal/guest"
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
	// Speculative is true for a tool call that the host starts early, while the model is still writing the script
	// that may make it, and for that call's hooks. Bindings then refuse whatever has effects. If the finished
	// script does make the call, the hooks see it again with Speculative false.
	Speculative bool
	// Nested is true for a tool call that a script, a tool or a hook has made. Such a caller takes the tool's
	// result for data, so the tool must give all of it or an error, and not shorten it or add notes as it would for
	// a model.
	Nested bool
}

// Config decodes the package's `config` from the composition, which the host has checked against the
// manifest's configSchema. With no config it returns the zero T. Each use decodes a fresh copy.
func Config[T any](ctx context.Context) (T, error) {
	var config T
	s, err := guest.ScopeOf(ctx)
	if err != nil || len(s.Config) == 0 {
		return config, err
	}
	if err := json.Unmarshal(s.Config, &config); err != nil {
		return config, fmt.Errorf("config: %w", err)
	}
	return config, nil
}

// OriginOf returns the origin of the call or event that ctx came with, or the zero Origin.
func OriginOf(ctx context.Context) Origin {
	s, err := guest.ScopeOf(ctx)
	if err != nil {
		return Origin{}
	}
	o := s.Origin
	return Origin{
		Session: o.GetSession(), Run: o.GetRun(), RunType: o.GetRunType(), Role: o.GetRole(),
		Step: int(o.GetStep()), Generation: o.GetGeneration(), Speculative: o.GetSpeculative(), Nested: o.GetNested(),
	}
}

// Logger returns a logger whose records appear in the host's log, under the package's id.
func Logger(ctx context.Context) *slog.Logger {
	if s, err := guest.ScopeOf(ctx); err == nil {
		return s.Log
	}
	return slog.Default()
}

// TimeLeft returns how long a tool has until its deadline, so that it can stop in time and return what it has.
// The real deadline may come later, because it stands still while a person is asked. ok is false in a hook, in
// OnStart and under sdktest.
func TimeLeft(ctx context.Context) (left time.Duration, ok bool) {
	s, err := guest.ScopeOf(ctx)
	if err != nil || s.Deadline.IsZero() {
		return 0, false
	}
	return max(time.Until(s.Deadline), 0), true
}
