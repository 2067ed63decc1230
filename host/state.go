package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// A State is a state folder: what hosts have stored there, to read and to tend while they run or
// afterwards. It is safe for concurrent use.
type State struct {
	file string // the composition, if OpenState opened it
	dir  string
	db   *store.DB

	mu   sync.Mutex
	logs map[*journal.Writer]bool // the sessions that are open; nil once closed
}

// OpenState opens the state folder of the composition in file, which it does not read. Of opts, which
// may be nil, it uses StateDir and Logger.
func OpenState(file string, opts *Options) (*State, error) {
	o := opts.withDefaults(file)
	s, err := openState(o.StateDir, o.Logger)
	if err != nil {
		return nil, err
	}
	s.file = file
	return s, nil
}

func openState(dir string, log hclog.Logger) (*State, error) {
	db, err := store.Open(dir, store.Options{Logger: log.Named("store")})
	if err != nil {
		return nil, err
	}
	return &State{dir: dir, db: db, logs: map[*journal.Writer]bool{}}, nil
}

// Close releases the state folder. It is idempotent.
func (s *State) Close() error {
	s.mu.Lock()
	logs := s.logs
	s.logs = nil
	s.mu.Unlock()
	var errs []error
	for log := range logs {
		errs = append(errs, log.Close())
	}
	return errors.Join(append(errs, s.db.Close())...)
}

// hold makes Close close log first, until release is called. After Close it closes log at once.
func (s *State) hold(log *journal.Writer) (release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logs == nil {
		return nil, errors.Join(ErrClosed, log.Close())
	}
	s.logs[log] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.logs, log)
	}, nil
}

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
	f.Message = text.Cut(strings.ToValidUTF8(f.Message, "\uFFFD"), waterfall.MaxMessage)
	value, err := json.Marshal(f)
	if err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		key := fmt.Sprintf("%s%016x-%s", failurePrefix, f.Time.UnixNano(), newID())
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
			stored.Diagnostics = append(stored.Diagnostics, text.Cut(d, waterfall.MaxMessage))
		}
		s.store(stored)
	}
}
