package journal

import (
	"crypto/rand"
	"strings"
)

// NewID returns an id for a session, a run or a schedule. It is 60 random bits as 12 small letters and
// digits, which is short enough to type and fit for the name of a file or a branch.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }
