package hosttest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// Bindings joins the SDK to real bindings inside a test's process, with an in-memory stream in place of the
// package's process. Unlike a whole host, it lets the test choose the kinds of binding, and so the network that
// they use.
type Bindings struct {
	// Dir is the composition's folder.
	Dir string
	// ReadOnly, SubRequests, Isolation and Trace apply to each later [Bindings.Call].
	ReadOnly    bool
	SubRequests int
	Isolation   caller.Isolation
	Trace       *binding.Trace

	t    testing.TB
	set  *binding.Set
	conn *wire.Conn
	body chan func(context.Context)
	log  logOnlyRun
}

// NewBindings returns the bindings of a package with the given grants and declared secrets. Both are written as
// the inside of a YAML flow mapping.
func NewBindings(t testing.TB, grants, secrets string, kinds ...binding.Kind) *Bindings {
	t.Helper()
	b := &Bindings{Dir: t.TempDir(), SubRequests: 50, t: t, body: make(chan func(context.Context), 1)}
	file := b.compose(grants, secrets)
	b.set = binding.NewSet(kinds, binding.Env{
		Package: composition.Package{Member: file.Members()[0], Manifest: &manifest.Manifest{ID: "p"}},
		File:    file, Vault: new(secret.Vault), Logger: hclog.NewNullLogger(),
	})
	b.Restart()
	t.Cleanup(func() {
		b.conn.Close(nil)
		b.set.Close()
	})
	return b
}

func (b *Bindings) compose(grants, secrets string) *composition.File {
	b.t.Helper()
	text := fmt.Sprintf("version: 1\npackages: [{source: ./p, grants: {%s}}]\nsecrets: {%s}\n", grants, secrets)
	file, err := composition.Parse(filepath.Join(b.Dir, composition.FileName), []byte(text))
	if err != nil {
		b.t.Fatal(err)
	}
	return file
}

// Regrant changes the package's grants and the declared secrets, as an edit of the composition does.
func (b *Bindings) Regrant(grants, secrets string) { b.set.Restrict(b.compose(grants, secrets)) }

// Restart replaces the stream to the bindings, as a restart of the package's process does.
func (b *Bindings) Restart() {
	if b.conn != nil {
		b.conn.Close(nil)
	}
	plugin := sdk.New("p", "1.0.0")
	sdk.AddTool(plugin, sdk.Tool{Name: "run"}, func(ctx context.Context, _ json.RawMessage) (string, error) {
		(<-b.body)(ctx)
		return "", nil
	})
	b.conn, _ = wire.Pipe(b.set.Handle, (*guest.Plugin)(plugin).Handler(slog.Default()))
}

// Call runs body as a tool, on another goroutine, and waits for it.
func (b *Bindings) Call(body func(ctx context.Context)) {
	b.t.Helper()
	b.body <- body
	call := &binding.Call{ReadOnly: b.ReadOnly, Budget: &binding.Budget{Limit: b.SubRequests}, Run: &b.log}
	call.Isolation, call.Trace = b.Isolation, b.Trace
	var reply wire.ToolResult
	err := b.conn.Call(binding.WithCall(b.t.Context(), call), wire.MethodTool, &wire.ToolCall{Name: "run", Arguments: []byte("{}")}, &reply)
	if err != nil || reply.GetIsError() {
		b.t.Fatalf("the call failed: %v %s", err, reply.GetContent())
	}
}

// Uses returns the uses of bindings that have been logged so far.
func (b *Bindings) Uses() []journal.BindingUsed {
	b.log.mu.Lock()
	defer b.log.mu.Unlock()
	return slices.Clone(b.log.uses)
}

// Stored returns the logged uses that have been flushed, and so would survive the death of the host.
func (b *Bindings) Stored() []journal.BindingUsed {
	b.log.mu.Lock()
	defer b.log.mu.Unlock()
	return slices.Clone(b.log.uses[:b.log.stored])
}

// BreakLog makes storing the log fail with err from now on.
func (b *Bindings) BreakLog(err error) {
	b.log.mu.Lock()
	defer b.log.mu.Unlock()
	b.log.failure = err
}

// A logOnlyRun is a [binding.Run] that has only a log. Bindings that need more of a run are tested through a
// host.
type logOnlyRun struct {
	binding.Run
	mu   sync.Mutex
	uses []journal.BindingUsed
	// stored is how many of the uses have been flushed.
	stored int
	// failure, if set, is the error that Flush returns.
	failure error
}

func (r *logOnlyRun) Flush(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.stored = len(r.uses)
	}
	return r.failure
}

func (r *logOnlyRun) Log(data journal.Data) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if use, ok := data.(journal.BindingUsed); ok {
		r.uses = append(r.uses, use)
	}
}
