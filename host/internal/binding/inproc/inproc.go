// Package inproc joins the SDK to real bindings inside a test's process. Unlike a whole host, it
// lets the test choose the kinds, and so the network that they use.
package inproc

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
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A Package is a package's bindings, and a stream to them that stands for its process.
type Package struct {
	// Dir is the composition's folder.
	Dir string
	// These apply to the calls that follow.
	ReadOnly    bool
	SubRequests int
	Isolation   binding.Isolation
	Trace       *binding.Trace

	t    testing.TB
	set  *binding.Set
	conn *wire.Conn
	body chan func(context.Context)
	log  run
}

// New grants a package what grants says. It and secrets are the insides of YAML flow mappings.
func New(t testing.TB, grants, secrets string, kinds ...binding.Kind) *Package {
	t.Helper()
	p := &Package{Dir: t.TempDir(), SubRequests: 50, t: t, body: make(chan func(context.Context), 1)}
	file := p.compose(grants, secrets)
	p.set = binding.NewSet(kinds, binding.Env{
		Package: composition.Package{Member: file.Members()[0], Manifest: &manifest.Manifest{ID: "p"}},
		File:    file, Vault: new(secret.Vault), Logger: hclog.NewNullLogger(),
	})
	p.Restart()
	t.Cleanup(func() {
		p.conn.Close(nil)
		p.set.Close()
	})
	return p
}

func (p *Package) compose(grants, secrets string) *composition.File {
	p.t.Helper()
	text := fmt.Sprintf("version: 1\npackages: [{source: ./p, grants: {%s}}]\nsecrets: {%s}\n", grants, secrets)
	file, err := composition.Parse(filepath.Join(p.Dir, composition.FileName), []byte(text))
	if err != nil {
		p.t.Fatal(err)
	}
	return file
}

// Regrant is an edit of the composition.
func (p *Package) Regrant(grants, secrets string) { p.set.Restrict(p.compose(grants, secrets)) }

// Restart ends the package's process and starts another.
func (p *Package) Restart() {
	if p.conn != nil {
		p.conn.Close(nil)
	}
	plugin := sdk.New("p", "1.0.0")
	sdk.AddTool(plugin, sdk.Tool{Name: "run"}, func(ctx context.Context, _ json.RawMessage) (string, error) {
		(<-p.body)(ctx)
		return "", nil
	})
	p.conn, _ = wire.Pipe(p.set.Handle, (*guest.Plugin)(plugin).Handler(slog.Default()))
}

// Call runs body as a tool, on another goroutine, and waits for it.
func (p *Package) Call(body func(ctx context.Context)) {
	p.t.Helper()
	p.body <- body
	call := &binding.Call{ReadOnly: p.ReadOnly, Budget: &binding.Budget{Limit: p.SubRequests}, Run: &p.log}
	call.Isolation, call.Trace = p.Isolation, p.Trace
	var reply wire.ToolResult
	err := p.conn.Call(binding.WithCall(p.t.Context(), call), wire.MethodTool, &wire.ToolCall{Name: "run", Arguments: []byte("{}")}, &reply)
	if err != nil || reply.GetIsError() {
		p.t.Fatalf("the call failed: %v %s", err, reply.GetContent())
	}
}

// Uses returns what has been logged.
func (p *Package) Uses() []journal.BindingUsed {
	p.log.mu.Lock()
	defer p.log.mu.Unlock()
	return slices.Clone(p.log.uses)
}

// Stored returns those of [Package.Uses] that would survive the death of the host.
func (p *Package) Stored() []journal.BindingUsed {
	p.log.mu.Lock()
	defer p.log.mu.Unlock()
	return slices.Clone(p.log.uses[:p.log.stored])
}

// BreakLog makes storing the log fail with err from now on.
func (p *Package) BreakLog(err error) {
	p.log.mu.Lock()
	defer p.log.mu.Unlock()
	p.log.failure = err
}

// run has only a log. Bindings that need more of a run are tested through a host.
type run struct {
	binding.Run
	mu      sync.Mutex
	uses    []journal.BindingUsed
	stored  int   // how many of uses have been flushed
	failure error // of Flush
}

func (r *run) Flush(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.stored = len(r.uses)
	}
	return r.failure
}

func (r *run) Log(data journal.Data) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if use, ok := data.(journal.BindingUsed); ok {
		r.uses = append(r.uses, use)
	}
}
