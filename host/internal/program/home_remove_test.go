package program

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The test stops after the home has been renamed for deletion, which is the state that a gc leaves if it is
// suspended or killed while it deletes.
func TestAHomeThatIsBeingDeletedHoldsUpNoProgram(t *testing.T) {
	base := t.TempDir()
	h := ServerHome(base, "a@"+strings.Repeat("0", 32))
	use := func(file string) {
		t.Helper()
		leave, err := h.Enter(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer leave()
		entries, err := os.ReadDir(h.Path)
		if err := errors.Join(err, os.WriteFile(filepath.Join(h.Path, file), nil, 0o600)); err != nil || len(entries) > 0 {
			t.Fatalf("the home holds %v: %v", entries, err)
		}
	}
	use("old")
	if found, err := h.discard(time.Now().Add(time.Hour), false); !found || err != nil {
		t.Fatalf("discard = %v, %v", found, err)
	}
	use("new")
	if _, err := SweepCommandHomes(base, time.Now(), false); err != nil {
		t.Fatal(err)
	}
	left, err := filepath.Glob(filepath.Join(base, homesFolder, "*", "*"))
	if err != nil || len(left) != 1 || filepath.Base(left[0]) != "new" {
		t.Errorf("after the next sweep, the homes hold %q: %v", left, err)
	}
}
