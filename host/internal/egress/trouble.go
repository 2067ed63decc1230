package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
)

// maxTroubles is how many troubles a proxy keeps for [Proxy.Troubles]. The oldest give way.
const maxTroubles = 32

// A Denial describes a refusal that another grant would lift.
type Denial struct {
	// Target has no port if the program has only looked the name up.
	Target Target
	// HTTP is set if the program is known to have made an HTTP request.
	HTTP bool
	// Method is set if a grant names the target, and does not allow this method.
	Method string
	// Address is set if a grant names the target, and does not allow this private address of it.
	Address netip.Addr
}

// A deniedError is a [ForbiddenError] that says what the grants lack.
type deniedError struct {
	ForbiddenError
	denial Denial
}

func (e *deniedError) Unwrap() error { return e.ForbiddenError }

func (d Denial) errorf(format string, args ...any) error {
	return &deniedError{ForbiddenError(fmt.Sprintf(format, args...)), d}
}

// DenialOf returns what the grants lacked, if that is the cause of err.
func DenialOf(err error) (Denial, bool) {
	if denied, ok := errors.AsType[*deniedError](err); ok {
		return denied.denial, true
	}
	return Denial{}, false
}

// A Trouble is a connection or request of a program's that was refused or that failed. A program that connects
// directly sees only that a name is unknown or that a connection has closed, and cannot tell its user why.
type Trouble struct {
	// Text says what was tried and what went wrong. It is empty for a connection that only the kernel refused.
	Text string
	// Denial is zero unless a grant would have helped.
	Denial
}

// troubles holds a proxy's troubles until they are collected. It is safe for concurrent use.
type troubles struct {
	mu      sync.Mutex
	pending []Trouble
	// tapClosed is set once the tap has been read for the last time.
	tapClosed bool
}

// add needs the lock to be held.
func (ts *troubles) add(t Trouble) {
	ts.pending = append(slices.DeleteFunc(ts.pending, func(old Trouble) bool { return old == t }), t)
	ts.pending = slices.Delete(ts.pending, 0, max(0, len(ts.pending)-maxTroubles))
}

func (p *Proxy) noteTrouble(use Use, err error) {
	denial, _ := DenialOf(err)
	p.troubles.mu.Lock()
	defer p.troubles.mu.Unlock()
	p.troubles.add(Trouble{Text: fmt.Sprintf("%s: %v", use.Target, err), Denial: denial})
}

// Troubles returns the latest troubles since the last call, oldest first. They include every refusal that the program
// has heard of. It may be called after Close.
func (p *Proxy) Troubles() []Trouble {
	p.troubles.mu.Lock()
	defer p.troubles.mu.Unlock()
	p.readTap()
	all := p.troubles.pending
	p.troubles.pending = nil
	return all
}

// readTap adds the connections that the kernel has refused to the troubles, whose lock must be held.
func (p *Proxy) readTap() {
	if p.sockets.Tap == nil || p.troubles.tapClosed {
		return
	}
	for _, at := range p.sockets.Tap.Refused() {
		p.troubles.add(Trouble{Denial: Denial{Target: Target{Host: p.names.nameOf(at.Addr()), Port: at.Port()}}})
	}
}

func (p *Proxy) closeTap() {
	p.troubles.mu.Lock()
	defer p.troubles.mu.Unlock()
	if p.sockets.Tap != nil && !p.troubles.tapClosed {
		p.readTap()
		p.sockets.Tap.Close()
		p.troubles.tapClosed = true
	}
}
