package testplugin

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// A Later is the arguments of the action "schedule", which answers with the schedule's id.
type Later struct {
	Step
	Tool string   `json:"tool"`
	Args any      `json:"args"`
	When sdk.When `json:"when"`
}

// init adds the actions that use the store, notify and schedule bindings.
func init() {
	maps.Copy(actions, map[string]action{
		"store-get": func(ctx context.Context, t *turn) (string, error) {
			value, err := sdk.StoreGet(ctx, t.Text)
			return string(value), err
		},
		// The action store-set takes KEY=VALUE as its Text, and stores VALUE repeated N times.
		"store-set": func(ctx context.Context, t *turn) (string, error) {
			key, value, _ := strings.Cut(t.Text, "=")
			return "", sdk.StoreSet(ctx, key, []byte(strings.Repeat(value, max(t.N, 1))))
		},
		"store-delete": func(ctx context.Context, t *turn) (string, error) { return "", sdk.StoreDelete(ctx, t.Text) },
		"store-keys": func(ctx context.Context, t *turn) (string, error) {
			var keys []string
			for e, err := range sdk.StoreList(ctx, t.Text) {
				if err != nil {
					return "", err
				}
				keys = append(keys, e.Key)
			}
			return strings.Join(keys, " "), nil
		},
		"store-increment": incrementStored,
		"notify":          func(ctx context.Context, t *turn) (string, error) { return "", sdk.Notify(ctx, t.text()) },
		"schedule": func(ctx context.Context, t *turn) (string, error) {
			var later Later
			if err := json.Unmarshal(t.arguments, &later); err != nil {
				return "", err
			}
			call, err := sdk.Schedule(ctx, later.Tool, later.Args, later.When)
			return call.ID, err
		},
		"schedule-ids": func(ctx context.Context, _ *turn) (string, error) {
			calls, err := sdk.Schedules(ctx)
			var ids []string
			for _, c := range calls {
				ids = append(ids, c.ID)
			}
			return strings.Join(ids, " "), err
		},
		"schedule-cancel": func(ctx context.Context, t *turn) (string, error) { return "", sdk.CancelSchedule(ctx, t.Text) },
	})
}

func incrementStored(ctx context.Context, t *turn) (string, error) {
	for {
		old, err := sdk.StoreGet(ctx, t.Text)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		n, _ := strconv.Atoi(string(old)) // A value that is missing or not a number counts as 0.
		next := strconv.Itoa(n + 1)
		if err := sdk.StoreSwap(ctx, t.Text, old, []byte(next)); !errors.Is(err, sdk.ErrConflict) {
			return next, err
		}
	}
}
