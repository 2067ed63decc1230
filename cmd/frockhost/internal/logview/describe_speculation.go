package logview

import (
	"fmt"
	"time"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

func speculated(d journal.SpeculationEnded, at, began time.Time) string {
	result := &sdk.Result{IsError: d.ErrorKind != "", ErrorKind: sdk.ErrorKind(d.ErrorKind)}
	return completed(journal.ToolCompleted{Result: result}, at, began)
}

func claimed(d journal.SpeculationClaimed) string {
	if d.Miss != "" {
		return "speculation missed: " + excerpt(d.Miss)
	}
	return fmt.Sprintf("speculation hit, saving %v", micros(d.SavedMicros))
}

func summary(d journal.SpeculationSummary) string {
	return fmt.Sprintf("speculation in step %d: %d hit, %d missed, %d wasted, %v saved", d.Step, d.Hits, d.Misses, d.Wasted, micros(d.SavedMicros))
}
