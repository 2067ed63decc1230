// Package calendar has a bug for the agent to find.
package calendar

// IsLeap reports whether year has a 29 February.
func IsLeap(year int) bool {
	return year%4 == 0 && year%100 != 0
}
