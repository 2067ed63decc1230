package journal_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/frockhost/frockhost/internal/journal"
)

func TestRunWithNoEndIsUnfinished(t *testing.T) {
	dir := t.TempDir()
	db := openStore(t, dir, vfs.NewMem())
	w := openLog(t, db, dir, "s")
	for _, step := range []struct {
		event journal.Data
		want  string
	}{
		{journal.RunStarted{Generation: "a"}, "a"},
		{journal.ToolRequested{CallID: "c", By: "hook"}, "a"},
		{journal.RunStarted{Generation: "b", Resumed: true}, "b"},
		{journal.ToolCompleted{CallID: "c"}, "b"},
		{journal.RunTerminal{}, ""},
		{journal.RunStarted{Generation: "c"}, "c"},
	} {
		w.Append(step.event)
		must(t, w.Flush(t.Context()))
		unfinished, generations, err := journal.Unfinished(t.Context(), db, "s")
		must(t, err)
		if unfinished != (step.want != "") || strings.Join(generations, ",") != step.want {
			t.Errorf("after %+v: %v, %q", step.event, unfinished, generations)
		}
	}
}

func TestOversizedEventHoldsUpNoOther(t *testing.T) {
	dir := t.TempDir()
	db := openStore(t, dir, vfs.NewMem())
	w := openLog(t, db, dir, "s")
	w.Append(note(strings.Repeat("\x01", 6<<20)))
	w.Append(note("after"))
	must(t, w.Sync(t.Context()))
	var kinds string
	for e, err := range journal.Read(t.Context(), db, "s", 0) {
		must(t, err)
		kinds += " " + string(e.Kind)
	}
	if kinds != " event_too_large tool_denied" || w.Synced() != 2 {
		t.Errorf("the log holds%s, and %d are synced", kinds, w.Synced())
	}
}

func TestClosedWriterPromisesNothing(t *testing.T) {
	dir := t.TempDir()
	w := openLog(t, openStore(t, dir, vfs.NewMem()), dir, "s")
	must(t, w.Close())
	w.Append(note("dropped"))
	for _, err := range []error{w.Ready(t.Context()), w.Sync(t.Context())} {
		if !errors.Is(err, journal.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}
