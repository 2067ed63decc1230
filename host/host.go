// Package host runs the packages of a composition without trusting them.
//
// [Lock] pins what a composition's sources build to, and [Verify] checks them against those pins.
// [Open] starts each pinned package as a confined process. Tools are called through a [Run], which
// takes every call through admission, validation, policy and hooks.
//
// The package reads no environment variable but a composition's secrets, a model's key and the proxy
// settings, and prints nothing: see [Options].
package host

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
)

var (
	// ErrClosed is returned by a [Host] or a [Run] after Close.
	ErrClosed = errors.New("host: closed")
	// ErrDraining is returned by [Host.Begin] after [Host.Drain].
	ErrDraining = errors.New("the host is shutting down")
	// ErrSuperseded is returned by a [Run] that lacks a blocking hook which the composition has since
	// gained or changed. Close the run and begin another.
	ErrSuperseded = errors.New("host: the run has ended, because a blocking hook was added or changed")
)

// A Host is a mounted composition. It is safe for concurrent use.
type Host struct {
	site *site
	path string // the composition's, absolute

	life     context.Context // ends when Close begins
	end      context.CancelCauseFunc
	close    func() error
	reading  sync.Mutex    // makes files take effect in the order in which they were read
	mounting chan struct{} // holds a token during a reload's mount, and for good once closed

	mu         sync.Mutex
	gen        *generation   // the one that new runs get; nil if closed or nothing is served
	down       *MountError   // why nothing is served
	runs       map[*Run]bool // those not yet closed
	drained    chan struct{} // nil until Drain; closed when runs is then empty
	loaded     inputs        // as of the last reload that came to an outcome
	unreadable string        // the problem with the file, if any
	unlocked   string        // the problem with the sources, under WatchOptions.Lock
	degraded   string        // the problem with the mount, if any
}

// Open mounts the composition in file, running the code that its lock names. ctx bounds only the
// mount, and opts may be nil.
//
// A file that is unreadable or invalid gives a [*composition.Error]. If any package fails, nothing is
// left running and the error is a [*MountError]; but see [Options.FallBack].
func Open(ctx context.Context, file string, opts *Options) (*Host, error) {
	loaded := readInputs(file)
	s, err := newSite(file, opts)
	if err != nil {
		return nil, err
	}
	if err := s.enforce(s.file); err != nil {
		return nil, err
	}
	if err := s.bindProject(ctx); err != nil {
		return nil, err
	}
	if s.state, err = openState(s.stateDir, s.log); err != nil {
		return nil, err
	}
	l, err := s.launch(ctx, OriginStart, nil)
	if err == nil && l.gen == nil {
		err = &MountError{Failures: l.failures}
	}
	if err != nil {
		return nil, errors.Join(err, s.state.Close())
	}
	h := &Host{site: s, path: s.file.Path(), mounting: make(chan struct{}, 1), gen: l.gen, runs: map[*Run]bool{}, loaded: loaded}
	h.life, h.end = context.WithCancelCause(context.Background())
	h.close = sync.OnceValue(h.finish)
	h.report(&h.degraded, l.problem())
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
	if h.life.Err() != nil {
		return nil, ErrClosed
	} else if h.drained != nil {
		return nil, ErrDraining
	} else if h.gen == nil {
		return nil, h.down
	}
	r, err := h.site.begin(ctx, h.gen, cmp.Or(opts, &RunOptions{}))
	if err != nil {
		return nil, err
	}
	h.runs[r] = true
	r.onClose = func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.runs, r); h.drained != nil && len(h.runs) == 0 {
			close(h.drained)
		}
	}
	return r, nil
}

// Drain makes [Host.Begin] fail from now on, so that no schedule fires either, and waits until every run
// is closed. If ctx ends first, it returns the cause and the runs go on. Close the host in either case.
func (h *Host) Drain(ctx context.Context) error {
	h.mu.Lock()
	if h.drained == nil {
		if h.drained = make(chan struct{}); len(h.runs) == 0 {
			close(h.drained)
		}
	}
	drained, idle := h.drained, len(h.runs) == 0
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
		gen.leave()
	}
	h.site.pool.draining.Wait()
	return errors.Join(errors.Join(errs...), h.site.state.Close())
}
