package host

import (
	"errors"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

// A State is a state folder: what hosts have stored there, to read and to tend while they run or
// afterwards. It is safe for concurrent use.
type State struct {
	file  string // the composition, if OpenState opened it
	dir   string
	db    *pebblestore.DB
	locks store.Locks

	backlog journal.Backlog // of the sessions that are open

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
	db, err := pebblestore.Open(dir, pebblestore.Options{Logger: log.Named("store"), Detach: true})
	if err != nil {
		return nil, err
	}
	return &State{dir: dir, db: db, locks: db.Locks(), logs: map[*journal.Writer]bool{}}, nil
}

// StateDir returns the host's state folder.
func (h *Host) StateDir() string { return h.site.state.dir }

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
	s.backlog.Join(log)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.logs, log)
	}, nil
}
