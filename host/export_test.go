package host

// BreakStore makes every later write of h to its database fail.
func BreakStore(h *Host) error { return h.site.state.db.Close() }

// LiveBlobs lets tests ask what gc asks.
var LiveBlobs = (*State).liveBlobs
