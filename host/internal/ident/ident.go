// Package ident makes the ids of sessions, runs and schedules.
package ident

import (
	"crypto/rand"
	"strings"
)

// New returns 60 random bits as 12 small letters and digits: short enough to type, and fit for the
// name of a file or a branch.
func New() string { return strings.ToLower(rand.Text()[:12]) }
