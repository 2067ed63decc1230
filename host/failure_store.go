package host

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// A StoredFailure is a hook's failure, with an Event, or a failure to mount, with a Phase.
type StoredFailure struct {
	Time         time.Time      `json:"time"`
	PackageID    string         `json:"packageId"`
	GenerationID string         `json:"generationId"`
	Event        manifest.Event `json:"event,omitempty"`
	Phase        Phase          `json:"phase,omitempty"`
	// Message is at most 2,048 bytes, and may come from the package.
	Message     string   `json:"message"`
	Diagnostics []string `json:"diagnostics,omitempty"`
}

const failurePrefix = "failure/"

// Failures yields the stored failures, oldest first. An error is the last thing it yields.
func (s *State) Failures(ctx context.Context) iter.Seq2[StoredFailure, error] {
	return store.Decoded[StoredFailure](ctx, s.db, store.Range{Prefix: failurePrefix})
}

// store keeps a failure. If it cannot, that is logged, and whatever failed goes on regardless.
func (s *site) store(f StoredFailure) {
	if s.state == nil {
		return
	}
	f.Time = time.Now().UTC()
	f.Message = text.Cut(strings.ToValidUTF8(s.vault.Mask(f.Message), "\uFFFD"), waterfall.MaxMessage)
	value, err := json.Marshal(f)
	if err == nil {
		ctx, cancel := lifetime.WithTimeout(context.Background(), 5*time.Second, context.DeadlineExceeded)
		defer cancel()
		key := fmt.Sprintf("%s%016x-%s", failurePrefix, f.Time.UnixNano(), journal.NewID())
		err = s.state.db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(key, value)}})
	}
	if err != nil {
		s.log.Error("a failure could not be stored", "package", f.PackageID, "failure", f.Message, "error", err)
	}
}

func (s *site) storeMountFailures(generation manifest.Digest, failures []Failure) {
	const maxDiagnostics = 64
	for _, f := range failures {
		stored := StoredFailure{PackageID: f.Package, GenerationID: string(generation), Phase: f.Phase, Message: f.Message}
		for _, d := range f.Diagnostics[:min(len(f.Diagnostics), maxDiagnostics)] {
			stored.Diagnostics = append(stored.Diagnostics, text.Cut(s.vault.Mask(d), waterfall.MaxMessage))
		}
		s.store(stored)
	}
}
