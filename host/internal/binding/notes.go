package binding

import "slices"

// AddNote records a remark of the host's for whoever is at the far end of the call. The note goes with the result of
// the outermost call, since the result of a nested call is data for a script or a plugin.
func (c *Call) AddNote(note string) {
	for c.Outer != nil {
		c = c.Outer
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notes = append(c.notes, note)
}

// Notes returns the notes that go with the call's result.
func (c *Call) Notes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.notes)
}
