package hosttest

import "testing"

// For returns the same host, for a subtest: its runs report to t, and end with it.
func (h *Host) For(t testing.TB) *Host { return &Host{Host: h.Host, t: t} }
