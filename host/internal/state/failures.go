package state

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// A StoredFailure is either a hook's failure, which has an Event, or a failure to mount, which has a Phase.
type StoredFailure struct {
	Time         time.Time      `json:"time"`
	PackageID    string         `json:"packageId"`
	GenerationID string         `json:"generationId"`
	Event        manifest.Event `json:"event,omitempty"`
	Phase        failure.Phase  `json:"phase,omitempty"`
	// Message is at most 2,048 bytes, and may come from the package.
	Message     string   `json:"message"`
	Diagnostics []string `json:"diagnostics,omitempty"`
}

const (
	failurePrefix  = "failure/"
	maxDiagnostics = 64
)

// failureKeyAt returns the start of the key of a failure at time t. The keys sort by time.
func failureKeyAt(t time.Time) string {
	return fmt.Sprintf("%s%016x", failurePrefix, max(t.UnixNano(), 0))
}

// Failures yields the stored failures, oldest first.
func (f *Folder) Failures(ctx context.Context) iter.Seq2[StoredFailure, error] {
	return store.Decoded[StoredFailure](ctx, f.Store, store.Range{Prefix: failurePrefix})
}

// AddFailure stores a failure whose text has been masked. If that fails, it only logs an error, since the
// failure itself is already being dealt with.
func (f *Folder) AddFailure(stored StoredFailure) {
	stored.Time = time.Now().UTC()
	stored.Message = text.Cut(strings.ToValidUTF8(stored.Message, "\uFFFD"), failure.MaxMessage)
	stored.Diagnostics = slices.Clone(stored.Diagnostics[:min(len(stored.Diagnostics), maxDiagnostics)])
	for i, line := range stored.Diagnostics {
		stored.Diagnostics[i] = text.Cut(line, failure.MaxMessage)
	}
	value, err := json.Marshal(stored)
	if err == nil {
		ctx, cancel := lifetime.WithTimeout(context.Background(), 5*time.Second, context.DeadlineExceeded)
		defer cancel()
		err = f.Store.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(failureKeyAt(stored.Time)+"-"+journal.NewID(), value)}})
	}
	if err != nil {
		f.log.Error("a failure could not be stored", "package", stored.PackageID, "failure", stored.Message, "error", err)
	}
}
