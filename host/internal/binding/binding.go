// Package binding serves a package's requests for authority. Each kind of binding is in a package
// below this one; this one holds what is true of them all:
//
//   - The caller is known from the stream that a request arrives on, never from a field.
//   - A request works only while the call that it came with is in flight.
//   - A service is made for fixed grants. When they shrink, it is closed, which ends what it has open.
//   - Every refusal is logged, and no error carries a secret's value.
package binding

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// A Kind is one sort of binding.
type Kind struct {
	// Name is its grant's name, and what its methods start with: "workspace" serves "workspace.read".
	Name string
	// Grant returns what of env its service depends on, compared with reflect.DeepEqual, and whether
	// anything is granted.
	Grant func(env *Env) (grant any, granted bool)
	// Open makes the service, at its first use. Its error makes that use unavailable.
	Open func(env *Env) (Service, error)
	// Detached lists the operations that need no call in flight.
	Detached []string
	// Repeatable lists the operations that only read what the host can read again, and log nothing. A
	// speculative result stands while they give the same answers.
	Repeatable []string
}

// A Service serves one kind of binding to one package. Serve is called concurrently.
type Service interface {
	// Serve's context ends with the call, or when the grant is revoked.
	Serve(ctx context.Context, use *Use) (proto.Message, error)
	// Close releases everything. Uses may still be running, with their contexts ended.
	Close()
}

// An Env is what services are made from. It does not change.
type Env struct {
	// Package holds the grants that are in force.
	Package composition.Package
	// File is the current composition, which says where secrets are and what is protected.
	File *composition.File
	// Latest returns the file in force, for a service that outlasts changes to it. [NewSet] sets it.
	Latest   func() *composition.File
	StateDir string
	// Owner names the package's data, in Store and below Homes. Those two are a trial's own, if it has any.
	Owner project.Owner
	Homes string
	// Private lists further files that hold secrets of the host's.
	Private []string
	Store   store.Store
	Vault   *secret.Vault
	Logger  hclog.Logger
	// Sandbox says how strictly the programs that a service starts are confined.
	Sandbox sandbox.Mode
	// Notify shows the user a message from the package.
	Notify func(message string)
}

// Secret returns the value of a declared secret.
func (e *Env) Secret(name string) (string, error) {
	from, ok := e.File.Secrets()[name]
	if !ok {
		return "", Unavailable("the composition declares no secret %q", name)
	}
	value, err := e.Vault.Read(name, from)
	if err != nil {
		return "", Unavailable("%v", err)
	}
	return value, nil
}

// A Set is the bindings of one package. It is safe for concurrent use.
type Set struct {
	id     string
	kinds  []Kind
	env    *Env // as mounted
	file   atomic.Pointer[composition.File]
	logged *rate.Limiter

	mu      sync.Mutex
	current *Env             // with the grants in force; nil once closed
	open    map[string]*slot // by kind
}

type slot struct {
	Service
	grant  any
	life   context.Context
	revoke context.CancelFunc
}

// NewSet returns the bindings that env grants.
func NewSet(kinds []Kind, env Env) *Set {
	s := &Set{
		id: env.Package.Manifest.ID, kinds: kinds, env: &env, current: &env,
		logged: rate.NewLimiter(100, 1000), open: map[string]*slot{},
	}
	s.file.Store(env.File)
	env.Latest = s.file.Load
	return s
}

// Restrict limits the package, at once, to those of its grants that file still gives it.
func (s *Set) Restrict(file *composition.File) {
	s.file.Store(file)
	env := *s.env
	env.File, env.Package.Grants = file, composition.Grants{}
	for _, m := range file.Members() {
		if m.Source == env.Package.Source {
			env.Package.Grants = within(s.env.Package.Grants, m.Grants)
		}
	}
	s.replace(&env)
}

// InForce returns the package and the file as the last Restrict left them. Once closed, it has no grants.
func (s *Set) InForce() (composition.Package, *composition.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		p := s.env.Package
		p.Grants = composition.Grants{}
		return p, s.file.Load()
	}
	return s.current.Package, s.current.File
}

// Close ends every binding. It is idempotent.
func (s *Set) Close() { s.replace(nil) }

func (s *Set) replace(env *Env) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return
	}
	s.current = env
	for _, k := range s.kinds {
		open := s.open[k.Name]
		if open == nil {
			continue
		}
		if env != nil {
			if grant, granted := k.Grant(env); granted && reflect.DeepEqual(grant, open.grant) {
				continue
			}
		}
		delete(s.open, k.Name)
		open.revoke()
		open.Close()
	}
}

// Handle is the package's [wire.Handler].
func (s *Set) Handle(ctx context.Context, req *wire.Request) (proto.Message, error) {
	use := &Use{req: req, set: s}
	if req.InCall {
		use.Call = CallOf(ctx)
	}
	reply, err := s.serve(ctx, use)
	if err == nil {
		return reply, nil
	}
	code, message := wire.CodeOf(err), s.env.Masker().Mask(err.Error())
	if code == wire.CodeDenied || code == wire.CodeUnavailable {
		s.logRefusal(use, s.loggable(message))
		if use.Call != nil {
			use.Call.Trace.Spoil(errRefusedAhead)
		}
	}
	return nil, &wire.Error{Code: code, Message: message}
}

// logRefusal is rate-limited, since refusals cost a package nothing and would fill the disk.
func (s *Set) logRefusal(use *Use, reason string) {
	switch {
	case !s.logged.Allow():
	case use.Call == nil:
		s.env.Logger.Warn("a binding was refused", "operation", s.loggable(use.req.Method), "reason", reason)
	default:
		used := use.entry("")
		used.Refused = reason
		use.Call.Run.Log(used)
	}
}

var errRevoked = Unavailable("the grant was changed or revoked during this use")

func (s *Set) serve(ctx context.Context, use *Use) (proto.Message, error) {
	if use.req.Method == wire.MethodBindings {
		return s.list(), nil
	}
	name, op, _ := strings.Cut(use.req.Method, ".")
	i := slices.IndexFunc(s.kinds, func(k Kind) bool { return k.Name == name })
	if i < 0 {
		return nil, use.Unknown()
	}
	kind := s.kinds[i]
	call := ctx
	ended := func() error {
		if use.Call == nil || call.Err() != nil {
			return Unavailable("%s works only during a call, and none that it came with is in flight", name)
		}
		return nil
	}
	use.Op = op
	if err := ended(); err != nil && !slices.Contains(kind.Detached, op) {
		return nil, err
	}
	service, err := s.service(kind)
	if err != nil {
		return nil, err
	}
	use.over = func() error {
		if service.life.Err() != nil {
			return errRevoked
		}
		return ended()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(service.life, func() { cancel(errRevoked) })()
	reply, err := service.Serve(ctx, use)
	if use.Call != nil && use.Call.Trace != nil {
		s.trace(kind, service, use, reply, err)
	}
	if err != nil && service.life.Err() != nil {
		return nil, errRevoked
	}
	return reply, err
}

func (s *Set) service(k Kind) (*slot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open := s.open[k.Name]; open != nil {
		return open, nil
	}
	if s.current == nil {
		return nil, Unavailable("package %s has been stopped", s.id)
	}
	grant, granted := k.Grant(s.current)
	if !granted {
		return nil, Unavailable("%s", s.whyNot(k))
	}
	service, err := k.Open(s.current)
	if _, typed := errors.AsType[*wire.Error](err); err != nil && !typed {
		return nil, Unavailable("%s: %v", k.Name, err)
	} else if err != nil {
		return nil, err
	}
	open := &slot{Service: service, grant: grant}
	open.life, open.revoke = context.WithCancel(context.Background())
	s.open[k.Name] = open
	return open, nil
}

func (s *Set) asksFor(k Kind) bool {
	return slices.ContainsFunc(s.env.Package.Manifest.Permissions, func(p manifest.Permission) bool {
		name, _, _ := strings.Cut(string(p), ":")
		return name == k.Name
	})
}

func (s *Set) whyNot(k Kind) string {
	if _, had := k.Grant(s.env); had {
		return "the " + k.Name + " grant of package " + s.id + " has been revoked"
	}
	if !s.asksFor(k) {
		return "package " + s.id + " does not ask for " + k.Name + " in its manifest's permissions"
	}
	return "package " + s.id + " has no " + k.Name + " grant; add one under its grants in the composition"
}

func (s *Set) list() *wire.BindingList {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := &wire.BindingList{}
	for _, k := range s.kinds {
		if s.current == nil || !s.asksFor(k) {
			continue
		}
		b := &wire.BindingStatus{Name: k.Name}
		if _, b.Available = k.Grant(s.current); !b.Available {
			b.Reason = s.whyNot(k)
		}
		list.Bindings = append(list.Bindings, b)
	}
	return list
}
