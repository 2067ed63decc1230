package instance

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestAProgramIsHashedAgainAfterAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errChanged := errors.New("changed")
		for wait, want := range map[time.Duration]error{0: nil, time.Second: errChanged} {
			var verdict error
			plugin := &Plugin{
				Check: func(*os.File) error { return verdict },
				Cleared: func() error {
					time.Sleep(wait)
					verdict = errChanged
					return nil
				},
			}
			if err := plugin.permit(nil); !errors.Is(err, want) {
				t.Errorf("after a wait of %v: got %v, want %v", wait, err, want)
			}
		}
	})
}
