package install

import "testing"

// LowerLimit lets npm and uv write only so many bytes, until the test ends.
func LowerLimit(t *testing.T, bytes int64) {
	usual := maxWritten
	maxWritten = bytes
	t.Cleanup(func() { maxWritten = usual })
}
