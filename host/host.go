// Package host runs the packages of a composition without trusting them.
//
// [Lock] pins what a composition's sources build to, and [Verify] checks them against those pins.
// [Open] starts each pinned package as a confined process. Tools are called through a [Run], which
// takes every call through admission, validation, policy and hooks.
//
// The package reads no environment variable but a composition's secrets and the proxy settings, and
// prints nothing: see [Options].
package host

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
)

// ErrClosed is returned by a [Host] or a [Run] after Close.
var ErrClosed = errors.New("host: closed")

// A Host is a mounted composition. It is safe for concurrent use.
type Host struct {
	site *site

	mu     sync.Mutex
	gen    *generation   // the one that new runs get; nil once closed
	runs   map[*Run]bool // those not yet closed
	closed chan struct{} // closed when Close has finished
}

// Open mounts the composition in file, running the code that its lock names. ctx bounds only the
// mount, and opts may be nil.
//
// A file that is unreadable or invalid gives a [*composition.Error]. If any package fails, nothing is
// left running and the error is a [*MountError].
func Open(ctx context.Context, file string, opts *Options) (*Host, error) {
	s, err := newSite(file, opts)
	if err != nil {
		return nil, err
	}
	if s.state, err = openState(s.stateDir, s.log); err != nil {
		return nil, err
	}
	gen, err := s.mountLocked(ctx)
	if err != nil {
		return nil, errors.Join(err, s.state.Close())
	}
	s.policy.Store(gen.policy)
	return &Host{site: s, gen: gen, runs: map[*Run]bool{}, closed: make(chan struct{})}, nil
}

// Begin starts a run on the current generation, and the caller must close it. ctx bounds only Begin
// itself, and opts may be nil.
func (h *Host) Begin(ctx context.Context, opts *RunOptions) (*Run, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gen == nil {
		return nil, ErrClosed
	}
	r, err := h.site.begin(ctx, h.gen, cmp.Or(opts, &RunOptions{}))
	if err != nil {
		return nil, err
	}
	h.runs[r] = true
	r.onClose = func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.runs, r)
	}
	return r, nil
}

// Close closes every run and session and stops every package. It returns when their processes and
// files are gone. It is bounded and idempotent.
func (h *Host) Close() error {
	h.mu.Lock()
	gen, runs := h.gen, slices.Collect(maps.Keys(h.runs))
	h.gen = nil
	h.mu.Unlock()
	if gen == nil {
		<-h.closed
		return nil
	}
	defer close(h.closed)

	errs := make([]error, len(runs))
	var wg sync.WaitGroup
	for i, r := range runs {
		wg.Go(func() { errs[i] = r.Close() })
	}
	wg.Wait()
	gen.release()
	return errors.Join(append(errs, h.site.state.Close())...)
}
