package pipeline_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type allowAll struct{ pipeline.Policy }

func (allowAll) Decide(context.Context, policy.Request) policy.Decision {
	return policy.Decision{Action: composition.Allow}
}

// An answer is a tool whose result is what the function returns.
type answer func() string

func (a answer) Execute(context.Context, *wire.ToolCall) (*sdk.Result, error) {
	return &sdk.Result{Content: a()}, nil
}

// A rig is a pipeline whose tools "write" and "read" both answer with what run returns.
type rig struct {
	*pipeline.Pipeline
	t    *testing.T
	db   *pebblestore.DB
	view *pipeline.View
}

func openStore(t *testing.T, dir string, files vfs.FS) *pebblestore.DB {
	t.Helper()
	db, err := pebblestore.Open(dir, pebblestore.Options{FS: files})
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func newRig(t *testing.T, dir string, files vfs.FS, run func() string) *rig {
	t.Helper()
	r := &rig{t: t, db: openStore(t, dir, files)}
	log, err := journal.Open(t.Context(), r.db, r.db.Locks(), journal.Session{ID: "s"})
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	r.Pipeline = &pipeline.Pipeline{
		Config:  pipeline.Config{Policy: allowAll{}, Effects: &pipeline.EffectClock{}, Vault: &secret.Vault{}, Logger: hclog.NewNullLogger()},
		Journal: log,
	}
	var tools []*pipeline.Tool
	for _, declared := range []sdk.Tool{{Name: "write"}, {Name: "read", ReadOnly: true}} {
		tool, err := pipeline.NewTool(declared, answer(run))
		must(t, err)
		tools = append(tools, tool)
	}
	r.view, err = pipeline.NewView(tools)
	must(t, err)
	return r
}

func (r *rig) call(tool, arguments string) *sdk.Result {
	return r.Call(r.t.Context(), pipeline.Request{Call: sdk.Call{Name: tool, Arguments: []byte(arguments)}, View: r.view})
}

func logged(t *testing.T, db store.Store) (kinds, data string) {
	t.Helper()
	for e, err := range journal.Read(t.Context(), db, "s", 0) {
		must(t, err)
		kinds, data = kinds+" "+strings.TrimPrefix(string(e.Kind), "tool_"), data+string(e.Data)
	}
	return strings.TrimSpace(kinds), data
}

func TestIntentIsOnDiskBeforeACallWithEffectsStarts(t *testing.T) {
	for tool, want := range map[string]string{"write": "requested started", "read": ""} {
		dir, files := t.TempDir(), vfs.NewCrashableMem()
		var crashed vfs.FS
		r := newRig(t, dir, files, func() string {
			crashed = files.CrashClone(vfs.CrashCloneCfg{})
			return ""
		})
		r.call(tool, "{}")
		must(t, r.Journal.Close())
		must(t, r.db.Close())

		db := openStore(t, dir, crashed)
		if got, _ := logged(t, db); got != want {
			t.Errorf("a loss of power during %s leaves %q, want %q", tool, got, want)
		}
		if unfinished, _, err := journal.Unfinished(t.Context(), db, "s"); unfinished != (want != "") || err != nil {
			t.Errorf("after %s, Unfinished = %v, %v", tool, unfinished, err)
		}
	}
}

func TestFullDiskStopsEffectsAndLosesNoEvent(t *testing.T) {
	var full atomic.Bool
	files := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && (op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpFileWrite) {
			return syscall.ENOSPC
		}
		return nil
	}))
	runs := 0
	r := newRig(t, t.TempDir(), files, func() string {
		runs++
		full.Store(runs < 3)
		return fmt.Sprint("run ", runs)
	})
	want := func(res *sdk.Result, kind sdk.ErrorKind, part string) {
		t.Helper()
		if res.ErrorKind != kind || !strings.Contains(res.Content, part) {
			t.Errorf("got %+v, want kind %q and %q", res, kind, part)
		}
	}
	want(r.call("write", "{}"), "", "run 1") // The disk fills during this call, and the caller must still hear of its effects.
	want(r.call("write", "{}"), sdk.KindProviderFailure, syscall.ENOSPC.Error())
	want(r.call("read", "{}"), "", "run 2")
	full.Store(false)
	want(r.call("write", "{}"), "", "run 3")
	if got, _ := logged(t, r.db); got != strings.TrimSpace(strings.Repeat("requested started completed ", 4)) {
		t.Errorf("the log holds %q", got)
	}
}

func TestSecretsAreNotLogged(t *testing.T) {
	for _, arguments := range []string{`{"a":"canary-1"}`, `{"a":"can\u0061ry-1"}`, `{"a":"canary-1`} {
		for _, known := range []bool{false, true} {
			r := newRig(t, t.TempDir(), vfs.NewMem(), func() string { return "canary-1" })
			if known {
				r.Vault.Remember("c", "canary-1")
			}
			r.call("write", arguments)
			must(t, r.Journal.Flush(t.Context()))
			if _, data := logged(t, r.db); strings.Contains(data, "ry-1") == known {
				t.Errorf("with the secret known: %v, the log holds %s", known, data)
			}
		}
	}
}

func TestHugeResultIsCutInTheLogOnly(t *testing.T) {
	const size = 6 << 20 // Escaped as JSON, this is more than the store takes in one value.
	r := newRig(t, t.TempDir(), vfs.NewMem(), func() string { return strings.Repeat("\x00", size) })
	if res := r.call("write", "{}"); len(res.Content) != size {
		t.Errorf("the caller got %d bytes", len(res.Content))
	}
	if _, data := logged(t, r.db); !strings.HasSuffix(data, `"truncated":true}`) {
		t.Errorf("the log ends with %q", data[len(data)-40:])
	}
}
