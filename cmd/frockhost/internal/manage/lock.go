package manage

import (
	"context"

	"github.com/frockhost/frockhost/host"
)

// Lock is [host.Lock], at a time when no other command changes the project. Otherwise it could write a lock that lacks a
// package which was added while it was building.
func (p Project) Lock(ctx context.Context) (*host.LockReport, error) {
	if exists(p.File) {
		c := &Change{Project: p}
		unlock, err := c.lock(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	return host.Lock(ctx, p.File, p.Options)
}
