package host

import (
	"context"
	"iter"
	"time"

	"github.com/frockhost/frockhost/host/internal/history"
	"github.com/frockhost/frockhost/manifest"
)

// A GenerationStatus says how a generation last fared.
type GenerationStatus string

// The statuses.
const (
	// GenerationPending is known, but no host's mount of it has had an outcome.
	GenerationPending = GenerationStatus(history.Pending)
	// GenerationActive is its composition's last to have mounted. It need not be running.
	GenerationActive = GenerationStatus(history.Active)
	// GenerationSuperseded was active until another mounted.
	GenerationSuperseded = GenerationStatus(history.Superseded)
	// GenerationFailed did not mount the last time that it was tried.
	GenerationFailed = GenerationStatus(history.Failed)
	// GenerationQuarantined has failed three times in a row, and is not tried until it is cleared.
	GenerationQuarantined = GenerationStatus(history.Quarantined)
)

// A GenerationOrigin says what first brought a generation about. Later releases may add origins.
type GenerationOrigin string

// The origins.
const (
	OriginStart    GenerationOrigin = "start"
	OriginReload   GenerationOrigin = "reload"
	OriginFallback GenerationOrigin = "fallback"
	OriginRevert   GenerationOrigin = "revert"
)

// A Generation is a composition joined with particular code. Its id is the hash of both.
type Generation struct {
	ID     string           `json:"id"`
	Status GenerationStatus `json:"status"`
	// Parent is the generation that was active when this one first appeared, at Time. It may be empty.
	Parent string           `json:"parent"`
	Origin GenerationOrigin `json:"origin"`
	Time   time.Time        `json:"time"`
	// Packages holds an id and a version for each pin, such as "wordcount 1.0.0".
	Packages []string `json:"packages"`
	// Failures counts its failed mounts in a row.
	Failures int `json:"failures"`
}

// Generations yields the generations, oldest first. An error is the last thing it yields.
func (s *State) Generations(ctx context.Context) iter.Seq2[Generation, error] {
	return func(yield func(Generation, error) bool) {
		records, err := history.All(ctx, s.db)
		if err != nil {
			yield(Generation{}, err)
			return
		}
		for _, r := range records {
			g := Generation{
				ID: string(r.ID), Status: GenerationStatus(r.Status), Parent: string(r.Parent),
				Origin: GenerationOrigin(r.Origin), Time: r.Time, Packages: []string{}, Failures: r.Failures,
			}
			for _, pin := range r.Pins {
				g.Packages = append(g.Packages, pin.ID+" "+pin.Version)
			}
			if !yield(g, nil) {
				return
			}
		}
	}
}

// ClearQuarantine lets a generation be tried again, with its failures in a row forgotten, and reports
// whether it was quarantined. id may be any unique prefix.
func (s *State) ClearQuarantine(ctx context.Context, id string) (bool, error) {
	r, err := history.Find(ctx, s.db, id)
	if err != nil {
		return false, err
	}
	return history.Clear(ctx, s.db, r.ID)
}

// liveBlobs returns what running generations, in any process, and the last good code need.
func (s *State) liveBlobs(ctx context.Context) (map[manifest.Digest]bool, error) {
	return history.Needed(ctx, s.db, s.locks)
}
