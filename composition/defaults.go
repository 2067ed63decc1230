package composition

// DefaultLimits returns the limits of a package whose entry sets none.
func DefaultLimits() Limits { return Limits{}.withDefaults() }
