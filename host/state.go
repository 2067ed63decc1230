package host

import (
	"cmp"
	"context"
	"iter"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/journal"
)

// A State is a state folder: what hosts have stored there, to read and to tend while they run or
// afterwards. It is safe for concurrent use.
//
// Its methods that return an iterator stop after the first error that they yield.
type State struct {
	folder *state.Folder
	file   string // The path of the composition.
}

type (
	// A StoredSession describes a session's log: its ID, Kind and Parent, when it was Created and Updated, its
	// number of Events, and whether it is Open or has LostEvents.
	StoredSession = state.StoredSession
	// A LogEvent is one entry of a session's log: its Seq, Time, Kind and Data.
	LogEvent = state.LogEvent
	// A StoredFailure is either a hook's failure, which has an Event, or a failure to mount, which has a Phase.
	StoredFailure = state.StoredFailure
	// A Generation is a composition joined with particular code. Its ID is the hash of both.
	Generation = state.Generation
	// A Notification is a package's stored message to the user: its Time, PackageID, SessionID and Text.
	Notification = binding.Notification
	// A Schedule is a call that a package is to get later.
	Schedule = state.Schedule
	// An Offer is data in the state folder that a composition does not have, and could adopt.
	Offer = state.Offer
)

var (
	// ErrNoSession is wrapped by the error for a name that matches no stored session.
	ErrNoSession = journal.ErrNoSession
	// ErrNoSchedule is wrapped by the error for an id that no pending schedule has.
	ErrNoSchedule = schedule.ErrNotFound
	// ErrNoOffer is wrapped by the error for a key that no [Offer] has.
	ErrNoOffer = project.ErrNoOffer
)

// OpenState opens the state folder of the composition in file, without reading the file. Of opts, which
// may be nil, it uses StateDir and Logger.
func OpenState(file string, opts *Options) (*State, error) {
	o := opts.withDefaults(file)
	folder, err := state.Open(o.StateDir, o.Logger)
	if err != nil {
		return nil, err
	}
	return &State{folder: folder, file: file}, nil
}

// Close releases the state folder. It is idempotent.
func (s *State) Close() error { return s.folder.Close() }

// Sessions yields the sessions that have events, oldest first.
func (s *State) Sessions(ctx context.Context) iter.Seq2[StoredSession, error] {
	return s.folder.Sessions(ctx)
}

// FindSession returns the session that a person means by name. That is the session with that id, or else, for
// "last", the newest session that has no parent, or else the only session whose id starts with name.
func (s *State) FindSession(ctx context.Context, name string) (StoredSession, error) {
	return s.folder.FindSession(ctx, name)
}

// LogOptions configure [State.Log]. The zero value, or nil, reads all that is stored.
type LogOptions struct {
	// After skips the events up to this sequence number.
	After uint64
	// Follow waits for more events for as long as the session is open.
	Follow bool
}

// Log yields the events of the session with exactly this id, in order. opts may be nil.
func (s *State) Log(ctx context.Context, id string, opts *LogOptions) iter.Seq2[LogEvent, error] {
	opts = cmp.Or(opts, &LogOptions{})
	return s.folder.Log(ctx, id, opts.After, opts.Follow)
}

// Failures yields the stored failures, oldest first.
func (s *State) Failures(ctx context.Context) iter.Seq2[StoredFailure, error] {
	return s.folder.Failures(ctx)
}

// Generations yields the generations, oldest first.
func (s *State) Generations(ctx context.Context) iter.Seq2[Generation, error] {
	return s.folder.Generations(ctx)
}

// ClearQuarantine lets a generation be tried again, with its failures in a row forgotten, and reports
// whether it was quarantined. id may be any unique prefix of the generation's id.
func (s *State) ClearQuarantine(ctx context.Context, id string) (bool, error) {
	record, err := s.folder.FindGeneration(ctx, id)
	if err != nil {
		return false, err
	}
	return s.folder.ClearFailures(ctx, record.ID)
}

// Notifications returns the stored notifications, oldest first. The last 200 of each package are kept. The host
// that a notification was sent through also shows it, as a [NoticeMessage].
func (s *State) Notifications(ctx context.Context) ([]Notification, error) {
	return binding.Notifications(ctx, s.folder.Store)
}

// Schedules returns the pending schedules, the soonest first.
func (s *State) Schedules(ctx context.Context) ([]Schedule, error) { return s.folder.Schedules(ctx) }

// CancelSchedule removes a schedule. A call that the schedule has already begun goes on.
func (s *State) CancelSchedule(ctx context.Context, id string) error {
	return schedule.Cancel(ctx, s.folder.Store, id)
}

// Offers returns the data that the composition could adopt. The composition must be locked.
func (s *State) Offers(ctx context.Context) ([]Offer, error) { return s.folder.Offers(ctx, s.file) }

// Adopt gives the composition the data of the [Offer] with that key, in exchange for the data that it has, so
// adopting the key again undoes this. The key in a warning about a move gives the data back. Hosts that are
// running go on as they were until they restart.
func (s *State) Adopt(ctx context.Context, key string) (Offer, error) {
	return s.folder.Adopt(ctx, s.file, key)
}

// DeclineOffers ends the warnings about data that the composition could adopt. The data stays.
func (s *State) DeclineOffers(ctx context.Context) error { return s.folder.DeclineOffers(ctx, s.file) }
