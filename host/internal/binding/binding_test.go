package binding_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// builtins are the plugins that the test binary can run as, when a test's host starts it as a package. A test file
// that needs one adds it in init.
var builtins []host.Builtin

func TestMain(m *testing.M) {
	host.Main(builtins...)
	m.Run()
}

type step = testplugin.Step

// A probe is a Set that has a single fake binding, named "store", whose requests the test's function serve
// answers.
type probe struct {
	binding.Run
	set    *binding.Set
	vault  secret.Vault
	serve  func(context.Context, *binding.Use) error
	closed atomic.Int32
	log    []journal.BindingUsed
}

func newProbe(t *testing.T) *probe {
	t.Helper()
	p := &probe{serve: func(_ context.Context, use *binding.Use) error { return use.Effect("key") }}
	env := binding.Env{Vault: &p.vault, Logger: hclog.NewNullLogger()}
	env.Package.Source, env.Package.Grants.Store = fileWith(t, "{}").Members()[0].Source, true
	env.Package.Manifest = &manifest.Manifest{ID: "a", Permissions: []manifest.Permission{"store"}}
	p.set = binding.NewSet([]binding.Kind{{
		Name: "store", Detached: []string{"peek"},
		Grant: func(env *binding.Env) (any, bool) { return nil, env.Package.Grants.Store },
		Open:  func(*binding.Env) (binding.Service, error) { return p, nil },
	}}, env)
	t.Cleanup(p.set.Close)
	return p
}

func fileWith(t *testing.T, grants string) *composition.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), composition.FileName)
	if err := os.WriteFile(path, []byte("version: 1\npackages: [{source: ./a, grants: "+grants+"}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := composition.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func (p *probe) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	return &wire.Empty{}, p.serve(ctx, use)
}
func (p *probe) Close()                { p.closed.Add(1) }
func (p *probe) Log(data journal.Data) { p.log = append(p.log, data.(journal.BindingUsed)) }

// use sends the probe's bindings a request during call, or outside any call if call is nil.
func (p *probe) use(ctx context.Context, call *binding.Call, method string) error {
	if call != nil {
		call.Run, ctx = p, binding.WithCall(ctx, call)
	}
	_, err := p.set.Handle(ctx, &wire.Request{Method: method, InCall: call != nil})
	return err
}

func allowed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("got %v, want a success", err)
	}
}

func refused(t *testing.T, err error, code wire.Code, part string) {
	t.Helper()
	if err == nil || wire.CodeOf(err) != code || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %s with %q", err, code, part)
	}
}

func TestReadOnlyCallHasNoEffects(t *testing.T) {
	p, outer := newProbe(t), &binding.Call{}
	refused(t, p.use(t.Context(), &binding.Call{ReadOnly: true, Outer: outer}, "store.set"), wire.CodeDenied, "read-only")
	allowed(t, p.use(t.Context(), &binding.Call{Outer: outer}, "store.set"))
	if got := outer.Effects(); !slices.Equal(got, []string{"store.set key"}) {
		t.Errorf("the outer call has the effects %q", got)
	}
	if len(p.log) != 2 || p.log[0].Refused == "" || p.log[0].Effect || !p.log[1].Effect {
		t.Errorf("the log holds %+v, want a refusal and an effect", p.log)
	}
}

func TestOnlyDetachedOperationsWorkOutsideACall(t *testing.T) {
	p := newProbe(t)
	// The fake binding's operation calls Use.Effect. That must be refused when no tool call is in flight, even for
	// an operation that Kind.Detached lists.
	refused(t, p.use(t.Context(), nil, "store.peek"), wire.CodeUnavailable, "only during a call")
	p.serve = func(context.Context, *binding.Use) error { return nil }
	allowed(t, p.use(t.Context(), nil, "store.peek"))
	refused(t, p.use(t.Context(), nil, "store.get"), wire.CodeUnavailable, "only during a call")
	refused(t, p.use(t.Context(), &binding.Call{}, "teleport.go"), wire.CodeUnknownMethod, "teleport")
}

func TestNoEffectBeginsOnceTheCallOrTheGrantHasEnded(t *testing.T) {
	p, call := newProbe(t), &binding.Call{}
	endedBy := func(ctx context.Context, end func()) error {
		p.serve = func(_ context.Context, use *binding.Use) error {
			end()
			return use.Effect("key")
		}
		return p.use(ctx, call, "store.set")
	}
	ctx, cancel := context.WithCancel(t.Context())
	refused(t, endedBy(ctx, cancel), wire.CodeUnavailable, "only during a call")
	refused(t, endedBy(t.Context(), func() { p.set.Restrict(fileWith(t, "{}")) }), wire.CodeUnavailable, "revoked")
	if got := call.Effects(); len(got) != 0 {
		t.Errorf("effects began: %q", got)
	}
}

func TestRevokingClosesTheServiceAndGrantingAgainReopensIt(t *testing.T) {
	p, call := newProbe(t), &binding.Call{}
	allowed(t, p.use(t.Context(), call, "store.set"))
	if p.set.Restrict(fileWith(t, "{store: true}")); p.closed.Load() != 0 {
		t.Error("an unchanged grant closed the service")
	}
	if p.set.Restrict(fileWith(t, "{}")); p.closed.Load() != 1 {
		t.Error("a revoked grant left the service open")
	}
	refused(t, p.use(t.Context(), call, "store.set"), wire.CodeUnavailable, "has been revoked")
	p.set.Restrict(fileWith(t, "{store: true}"))
	allowed(t, p.use(t.Context(), call, "store.set"))

	p.serve = func(ctx context.Context, _ *binding.Use) error {
		p.set.Close()
		<-ctx.Done()
		return ctx.Err()
	}
	refused(t, p.use(t.Context(), call, "store.set"), wire.CodeUnavailable, "during this use")
	p.set.Restrict(fileWith(t, "{store: true}"))
	refused(t, p.use(t.Context(), call, "store.set"), wire.CodeUnavailable, "stopped")
}

func TestSecretsAreMaskedInErrorsAndTheLog(t *testing.T) {
	p := newProbe(t)
	p.vault.Remember("c", "canary1")
	p.serve = func(_ context.Context, use *binding.Use) error {
		use.Record("at canary1")
		return errors.New("bad canary1")
	}
	err := p.use(t.Context(), &binding.Call{}, "store.get")
	if err == nil || !strings.HasSuffix(err.Error(), "bad [secret:c]") || p.log[0].Target != "at [secret:c]" {
		t.Errorf("got %v, and the log holds %+v", err, p.log)
	}
}
