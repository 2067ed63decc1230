package testplugin

import (
	"context"
	"time"

	"github.com/frockhost/frockhost/sdk"
)

// init adds the actions that report progress.
func init() {
	// The action progress reports N steps as fast as it can, each with Text as its message.
	actions["progress"] = func(ctx context.Context, t *turn) (string, error) {
		for i := range t.N {
			if err := sdk.Progress(ctx, float64(i+1), float64(t.N), t.Text); err != nil {
				return "", err
			}
		}
		return "", nil
	}
	// The action toil keeps a core busy for N milliseconds, and reports progress all the while.
	actions["toil"] = func(ctx context.Context, t *turn) (string, error) {
		for done := 0; done < t.N; done += 10 {
			for began := time.Now(); time.Since(began) < 10*time.Millisecond; {
				continue
			}
			if err := sdk.Progress(ctx, float64(done), 0, ""); err != nil {
				return "", err
			}
		}
		return "", nil
	}
}
