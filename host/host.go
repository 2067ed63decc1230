// Package host runs the packages of a composition without trusting them.
//
// [Lock] pins what a composition's sources build to, and [Verify] checks the sources against those pins.
// [Open] starts each pinned package as a confined process. Tools are called through a [Run], which takes
// every call through admission, validation, policy and hooks. [OpenState] reads what hosts have stored.
//
// The package prints nothing: see [Options]. It does use the process's environment. It reads the variables
// that a composition names as secrets, the keys of model providers and FROCKHOST_TOKEN, which it masks, and
// the proxy settings. It uses PATH, TMPDIR and the home folder, and runs git and the Go toolchain with most of
// the user's settings. A package inherits none of the environment.
package host

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/journal"
)

var (
	// ErrClosed is returned by a [Host] or a [Run] after Close.
	ErrClosed = state.ErrClosed
	// ErrDraining is returned by [Host.Begin] after [Host.Drain].
	ErrDraining = errors.New("the host is shutting down")
	// ErrSuperseded is returned by a [Run] that lacks a blocking hook which the composition has since
	// gained or changed. Close the run and begin another.
	ErrSuperseded = errors.New("host: the run has ended, because a blocking hook was added or changed")
)

// A Host is a mounted composition. It is safe for concurrent use.
type Host struct {
	env      *mount.Environment
	path     string // The absolute path of the composition.
	problems problems

	life     context.Context // Ends when Close begins.
	end      context.CancelCauseFunc
	close    func() error
	reading  sync.Mutex    // Makes files take effect in the order in which they were read.
	mounting chan struct{} // Holds a token while a reload mounts. Close puts one in for good.
	reloaded chan struct{} // Tells Recover that a reload has come to an outcome.

	mu          sync.Mutex
	gen         *mount.Generation  // The generation that new runs get. It is nil if nothing is served.
	failures    failure.List       // Say why gen is not what the composition asks for.
	runs        map[*run.Run]bool  // The runs that are not closed yet.
	drained     chan struct{}      // Drain makes the channel, and it is closed when no run is left.
	loaded      inputs             // The files as they were at the last reload that came to an outcome.
	cancelRetry context.CancelFunc // Interrupts the last retry, which may be over.
}

// Open mounts the composition in file, running the code that its lock names. ctx bounds only the
// mount, and opts may be nil.
//
// A file that is unreadable or invalid gives a [*composition.Error]. If any package fails, nothing is
// left running and the error is a [*MountError]; but see [Options.FallBack].
func Open(ctx context.Context, file string, opts *Options) (*Host, error) {
	loaded := readInputs(file)
	env, err := mount.Open(ctx, file, (*mount.Options)(opts))
	if err != nil {
		return nil, err
	}
	l, err := env.Launch(ctx, OriginStart, nil)
	if err == nil && l.Generation == nil {
		err = &MountError{Failures: l.Failures}
	}
	if err != nil {
		return nil, errors.Join(err, env.Close())
	}
	h := &Host{
		env: env, path: env.CurrentFile().Path(), problems: problems{env: env},
		mounting: make(chan struct{}, 1), gen: l.Generation, runs: map[*run.Run]bool{}, loaded: loaded,
		reloaded: make(chan struct{}, 1), failures: l.Failures, cancelRetry: func() {},
	}
	h.life, h.end = context.WithCancelCause(context.Background())
	h.close = sync.OnceValue(h.finish)
	h.problems.set(mountProblem, l.Problem())
	return h, nil
}

// Begin starts a run on the current generation, and the caller must close it. ctx bounds only Begin
// itself, and opts may be nil. While nothing can be served, the error is a [*MountError].
func (h *Host) Begin(ctx context.Context, opts *RunOptions) (*Run, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.life.Err() != nil:
		return nil, ErrClosed
	case h.drained != nil:
		return nil, ErrDraining
	case h.gen == nil:
		return nil, &MountError{Failures: h.failures}
	}
	r, err := beginRun(ctx, h.gen, cmp.Or(opts, &RunOptions{}), h.forget)
	if err != nil {
		return nil, err
	}
	h.runs[r.inside()] = true
	return r, nil
}

// forget notes that a run has been closed, and ends a drain if that run was the last.
func (h *Host) forget(r *run.Run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.runs, r)
	if h.drained != nil && len(h.runs) == 0 {
		close(h.drained)
	}
}

// OpenSession takes ownership of a session, which the caller must close. Nothing is stored for a new
// session until it has an event. opts may be nil.
func (h *Host) OpenSession(ctx context.Context, opts *SessionOptions) (*Session, error) {
	o := cmp.Or(opts, &SessionOptions{})
	s, err := run.OpenSession(ctx, h.env.State, journal.Session{ID: o.ID, Kind: o.Kind, Parent: o.Parent})
	return (*Session)(s), err
}

// Packages returns the mounted packages, in the order in which their hooks run.
func (h *Host) Packages() []Package {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gen == nil {
		return []Package{}
	}
	return h.gen.Packages()
}

// Problem says why the host is not serving what the composition and its lock say, on lines that are
// safe for a terminal. It is empty if all is well.
func (h *Host) Problem() string { return h.problems.String() }

// Subscribe calls f with each notice until stop is called. f may be called concurrently, and must not
// block or call the host's Reload or Close.
func (h *Host) Subscribe(f func(Notice)) (stop func()) { return h.env.Notices.Subscribe(f) }

// StateDir returns the host's state folder.
func (h *Host) StateDir() string { return h.env.State.Dir }

// MaskSecret has the host mask a secret of the embedding program from now on, as it masks a composition's
// secrets, with [secret:name] in its place. An empty value is ignored.
func (h *Host) MaskSecret(name, value string) { h.env.RememberSecret(name, value) }

// Drain makes [Host.Begin] fail from now on, so that no schedule fires either, and waits until every run
// is closed. If ctx ends first, Drain returns the cause and the runs go on. Close the host in either case.
func (h *Host) Drain(ctx context.Context) error {
	h.mu.Lock()
	idle := len(h.runs) == 0
	if h.drained == nil {
		h.drained = make(chan struct{})
		if idle {
			close(h.drained)
		}
	}
	drained := h.drained
	h.mu.Unlock()
	if idle {
		return nil
	}
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close closes every run and session and stops every package. It returns when their processes and
// files are gone. It is bounded and idempotent.
func (h *Host) Close() error { return h.close() }

func (h *Host) finish() error {
	h.end(ErrClosed)
	h.mounting <- struct{}{}
	h.mu.Lock()
	gen, runs := h.gen, slices.Collect(maps.Keys(h.runs))
	h.gen = nil
	h.mu.Unlock()

	errs := make([]error, len(runs))
	var wg sync.WaitGroup
	for i, r := range runs {
		wg.Go(func() { errs[i] = r.Close() })
	}
	wg.Wait()
	if gen != nil {
		gen.Leave()
	}
	return errors.Join(errors.Join(errs...), h.env.Close())
}
