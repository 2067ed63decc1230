package store

import (
	"context"
	"errors"
)

// ErrHeld is wrapped by the error of [Locks.Lock] when the lock has an owner. That error's text names the
// owner, as in "held by process 12".
var ErrHeld = errors.New("the lock has an owner")

// Locks are named, exclusive locks among all the processes that share a [Store]. A name may be any text.
// Implementations are safe for concurrent use.
//
// A lock ends with its owner's process, however that ends. A write that the owner had sent may still arrive
// afterwards, so a writer that needs to be the only one also puts a [Condition] on its batches.
type Locks interface {
	// Lock takes the lock called name, and keeps it until unlock is called, which is idempotent. Lock does not
	// wait: if the lock has an owner, even in this process, the error wraps ErrHeld.
	Lock(ctx context.Context, name string) (unlock func(), err error)
	// Held reports whether the lock called name has an owner now.
	Held(ctx context.Context, name string) (bool, error)
	// Sweep removes what is stored for locks whose owners died, and returns the number of such locks. With
	// dryRun, Sweep only counts them.
	Sweep(ctx context.Context, dryRun bool) (int, error)
}
