// Package host runs the packages of a composition without trusting them.
//
// [Lock] pins what a composition's sources build to, and [Verify] checks them against those pins.
// [Open] starts each pinned package as a confined process. Tools are called through a [Run], which
// takes every call through admission, validation, policy and hooks.
//
// The package reads no environment variable and prints nothing: see [Options].
package host

import (
	"context"
	"errors"
	"sync"
)

// ErrClosed is returned by a [Host] or a [Run] after Close.
var ErrClosed = errors.New("host: closed")

// A Host is a mounted composition. It is safe for concurrent use.
type Host struct {
	site *site
	gen  *generation

	life      context.Context // ends at Close
	end       context.CancelFunc
	closeOnce sync.Once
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
	h := &Host{site: s, gen: gen}
	h.life, h.end = context.WithCancel(context.Background())
	return h, nil
}

// Close stops every package, which fails the calls in flight, and returns when their processes and
// files are gone. It is bounded and idempotent.
func (h *Host) Close() (err error) {
	h.closeOnce.Do(func() {
		h.end()
		h.gen.close()
		err = h.site.state.Close()
	})
	return err
}
