package manage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/host"
)

func TestLockWaitsForAnotherChange(t *testing.T) {
	errWaiting := errors.New("the lock is waiting")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	p := Project{File: filepath.Join(t.TempDir(), "frockhost.yaml"), Options: &host.Options{Progress: func(string) { cancel(errWaiting) }}}
	if err := os.WriteFile(p.File, []byte("version: 1"), 0o644); err != nil {
		t.Fatal(err)
	}
	err := p.Change(t.Context(), func(*Change) error {
		_, err := p.Lock(ctx)
		return err
	})
	if !errors.Is(err, errWaiting) {
		t.Errorf("during a change, Lock gave %v", err)
	}
	if _, err := p.Lock(t.Context()); err != nil {
		t.Errorf("after the change, Lock gave %v", err)
	}
}
