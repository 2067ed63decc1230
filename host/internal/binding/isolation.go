package binding

// Isolation narrows what bindings do for a whole run, beyond any grant. The zero value narrows nothing.
// Runs that differ in it never share a process of a package that has bindings.
type Isolation struct {
	// ReadOnly refuses the effects of every tool, whatever it says of itself.
	ReadOnly bool
}

// Key is equal for two isolations if and only if they are.
func (i Isolation) Key() string {
	if i.ReadOnly {
		return "read-only"
	}
	return ""
}
