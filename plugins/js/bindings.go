package js

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/frockhost/frockhost/sdk"
)

// An operation is one use of a binding, made for the call that ctx came with. Its argument and its
// value cross as JSON, bytes as base64; prelude/bindings.js gives them their shape for authors.
type operation func(ctx context.Context, argument json.RawMessage) (any, error)

func query[In, Out any](f func(context.Context, In) (Out, error)) operation {
	return func(ctx context.Context, argument json.RawMessage) (any, error) {
		var in In
		if err := decode(argument, &in); err != nil {
			return nil, err
		}
		return f(ctx, in)
	}
}

func command[In any](f func(context.Context, In) error) operation {
	return query(func(ctx context.Context, in In) (none, error) { return none{}, f(ctx, in) })
}

type none struct{}

func operations(conns *connections) map[string]operation {
	return map[string]operation{
		"bindings": query(listBindings),
		"complete": query(complete),
		"fetch":    query(fetch),
		"notify":   command(sdk.Notify),
		"progress": command(reportProgress),
		"secret":   query(sdk.Secret),

		"commands.list": query(listCommands),
		"commands.run":  query(runCommand),

		"connect":               query(conns.dial),
		"connection.read":       query(conns.read),
		"connection.write":      command(conns.write),
		"connection.closeWrite": command(conns.closeWrite),
		"connection.close":      command(conns.close),

		"schedule.add":    query(addSchedule),
		"schedule.cancel": command(sdk.CancelSchedule),
		"schedule.list":   query(listSchedules),

		"store.delete": command(sdk.StoreDelete),
		"store.get":    query(getStored),
		"store.list":   query(listStored),
		"store.set":    command(func(ctx context.Context, c storeChange) error { return sdk.StoreSet(ctx, c.Key, c.Value) }),
		"store.swap":   command(func(ctx context.Context, c storeChange) error { return sdk.StoreSwap(ctx, c.Key, c.Was, c.Value) }),

		"tools.call": query(callTool),
		"tools.list": query(func(ctx context.Context, _ none) ([]sdk.Tool, error) { return sdk.Tools(ctx) }),

		"workspace.list":     query(listFolder),
		"workspace.read":     query(readFile),
		"workspace.readText": query(readText),
		"workspace.remove":   command(removeFile),
		"workspace.roots":    query(listRoots),
		"workspace.stat":     query(statFile),
		"workspace.write":    command(writeFile),
	}
}

// codeOf returns the `code` property that a binding's error has in JavaScript.
func codeOf(err error) string {
	switch {
	case errors.Is(err, sdk.ErrUnavailable), errors.Is(err, context.Canceled):
		return "unavailable"
	case errors.Is(err, sdk.ErrDenied):
		return "denied"
	case errors.Is(err, sdk.ErrConflict):
		return "conflict"
	case errors.Is(err, fs.ErrNotExist):
		return "not_found"
	}
	return "failed"
}

type binding struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Reason    string `json:"reason,omitempty"`
}

func listBindings(ctx context.Context, _ none) ([]binding, error) {
	all, err := sdk.Bindings(ctx)
	return convert(all, func(b sdk.Binding) binding { return binding(b) }), err
}

type completion struct {
	Text    string `json:"text"`
	CutOff  bool   `json:"cutOff"`
	Refused bool   `json:"refused"`
	Tokens  int    `json:"tokens"`
}

func complete(ctx context.Context, p sdk.Prompt) (*completion, error) {
	c, err := sdk.Complete(ctx, p)
	return (*completion)(c), err
}

type progress struct {
	Done, Total float64
	Message     string
}

func reportProgress(ctx context.Context, p progress) error {
	return sdk.Progress(ctx, p.Done, p.Total, p.Message)
}

type toolCall struct {
	Name  string
	Input json.RawMessage
}

func callTool(ctx context.Context, in toolCall) (*sdk.Result, error) {
	return sdk.CallTool(ctx, in.Name, in.Input)
}

type storeChange struct {
	Key        string
	Was, Value []byte // A nil Was or Value means that the key has no value before or after the swap.
}

type storeEntry struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

func getStored(ctx context.Context, key string) ([]byte, error) {
	value, err := sdk.StoreGet(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return value, err
}

func listStored(ctx context.Context, prefix string) ([]storeEntry, error) {
	entries := []storeEntry{}
	for e, err := range sdk.StoreList(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, storeEntry(e))
	}
	return entries, nil
}

type scheduleRequest struct {
	Tool  string
	Input json.RawMessage
	When  struct {
		At               time.Time
		AfterMs, EveryMs float64
		Cron             string
	}
}

type scheduledCall struct {
	ID      string          `json:"id"`
	Tool    string          `json:"tool"`
	Input   json.RawMessage `json:"input"`
	Next    int64           `json:"next"`
	EveryMs int64           `json:"everyMs,omitempty"`
	Cron    string          `json:"cron,omitempty"`
}

func addSchedule(ctx context.Context, r scheduleRequest) (scheduledCall, error) {
	after, every := r.When.AfterMs*float64(time.Millisecond), r.When.EveryMs*float64(time.Millisecond)
	if max(math.Abs(after), math.Abs(every)) >= math.MaxInt64 {
		return scheduledCall{}, fmt.Errorf("schedule %s: afterMs and everyMs must be less than 292 years", r.Tool)
	}
	c, err := sdk.Schedule(ctx, r.Tool, r.Input, sdk.When{At: r.When.At, After: time.Duration(after), Every: time.Duration(every), Cron: r.When.Cron})
	return scheduled(c), err
}

func listSchedules(ctx context.Context, _ none) ([]scheduledCall, error) {
	all, err := sdk.Schedules(ctx)
	return convert(all, scheduled), err
}

func scheduled(c sdk.ScheduledCall) scheduledCall {
	return scheduledCall{ID: c.ID, Tool: c.Tool, Input: c.Arguments, Next: c.Next.UnixMilli(), EveryMs: c.Every.Milliseconds(), Cron: c.Cron}
}

// convert applies f to each element. It never returns a nil slice, which JavaScript would get as null.
func convert[From, To any](from []From, f func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = f(v)
	}
	return to
}
