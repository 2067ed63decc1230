// Package binding serves the requests by which a package reaches anything outside its sandbox: files, the
// network, secrets, other tools and so on. Each such way out is a binding, and is described by a [Kind].
//
// These rules hold for every binding:
//
//   - The calling package is known from the stream that a request arrives on, never from a field.
//   - A request works only while the tool call or hook that it came with is in flight.
//   - A [Service] is made for fixed grants. When the grants shrink, the service is closed, which ends whatever
//     it has open.
//   - Every refusal is logged, and no error carries a secret's value.
//
// # Adding a binding
//
// A binding is one file in this package, named after its grant, that holds a Kind and its Service. secrets.go
// is the smallest example. A binding that outgrows one file becomes a package below this one, as commands,
// http, schedule and workspace have. Either way, add the Kind to the list that the host passes to [NewSet], and
// add its grant to [composition.Grants] and to within.go, which narrows the grants of a running package.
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

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// A Kind describes one binding: its name, who is granted it, and how to make its [Service].
type Kind struct {
	// Name is the name of the binding's grant and the prefix of its methods: "workspace" serves
	// "workspace.read".
	Name string
	// Grant reports whether env grants the binding, and returns the settings that its service is made from. The
	// service is closed when those settings change. Their type differs from one binding to the next, so they
	// are compared with reflect.DeepEqual.
	Grant func(env *Env) (grant any, granted bool)
	// Open makes the service when the package first uses the binding. If Open fails, that request is answered
	// as unavailable.
	Open func(env *Env) (Service, error)
	// NeedsStore makes the binding unavailable to a package that runs without a state folder.
	NeedsStore bool
	// Detached lists the binding's operations that a package may request while it has no tool call or hook in
	// flight.
	Detached []string
	// Repeatable lists the operations that only read what the host can read again, and that log nothing. The
	// result of a speculative tool call, which is made before the model asks for it, stays valid while these
	// operations give the same answers.
	Repeatable []string
	// Wanted, if set, returns the host or the path that a refused request was for, so that the user can be told how
	// to grant it.
	Wanted func(*Env, *Use) (advice.Refusal, bool)
}

// A Service serves one kind of binding to one package. Serve is called concurrently.
type Service interface {
	// Serve answers one request. Its context ends with the tool call, or when the grant is revoked.
	Serve(ctx context.Context, use *Use) (proto.Message, error)
	// Close releases all that the service holds. Requests may still be running, with their contexts ended.
	Close()
}

// An Env holds everything that a package's services are made from. An Env is never modified.
type Env struct {
	// Package is the package being served, with the grants that are in force.
	Package composition.Package
	// File is the current composition, which says where secrets are kept and which paths no grant may open.
	File *composition.File
	// Latest returns the composition that is in force now, for a service that stays open across edits of the
	// file. [NewSet] sets it.
	Latest   func() *composition.File
	StateDir string
	// Owner is the key under which the package's data is kept, both in Store and in the folder Homes. A trial run,
	// which starts a package only to lock or verify it, has a Store and Homes of its own or none.
	Owner project.Owner
	Homes string
	// Private lists files with the host's own secrets, beyond those that the composition declares.
	Private []string
	Store   store.Store
	Vault   *secret.Vault
	Logger  hclog.Logger
	// Sandbox says how strictly the programs that a service starts are confined.
	Sandbox sandbox.Mode
	// Refusals, if set, keeps what the package is refused.
	Refusals *advice.Record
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

// Masker returns the masker for text that comes from the package.
func (e *Env) Masker() secret.Masker { return e.Vault.For(e.Package.Grants) }

// A Set is the bindings of one package. It is safe for concurrent use.
type Set struct {
	id    string
	kinds []Kind
	// env has the grants that the package was started with. No later edit of the composition can widen them.
	env    *Env
	file   atomic.Pointer[composition.File]
	logged *rate.Limiter

	mu sync.Mutex
	// current is env with its grants narrowed to those that are still in force. It is nil once the set is closed.
	current *Env
	// open holds the services that have been used so far, by the name of their Kind.
	open map[string]*slot
}

// A slot is an open Service with the grant settings that it was made from. Its context, life, is cancelled when
// those settings change or are revoked.
type slot struct {
	Service
	grant  any
	life   context.Context
	revoke context.CancelCauseFunc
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

// Restrict takes an edited composition file, and at once limits the package to those of its original grants that
// the file still gives it.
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

// InForce returns the package and the composition as the last [Set.Restrict] left them. After Close, the
// package that it returns has no grants.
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
		open.revoke(errRevoked)
		open.Close()
	}
}

// Handle answers one request from the package. It is the [wire.Handler] of the package's connection.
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
		s.noteRefusal(use)
		if use.Call != nil {
			use.Call.Trace.Spoil(errRefusedAhead)
		}
	}
	return nil, &wire.Error{Code: code, Message: message}
}

// logRefusal logs a refused request. It is rate-limited, since refusals cost a package nothing and could
// otherwise fill the disk.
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
	use.Op, use.wanted = op, kind.Wanted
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
	ctx, cancel := lifetime.Within(ctx, service.life)
	defer cancel()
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
	if k.NeedsStore && s.current.Store == nil {
		return nil, Unavailable("%s: no state folder is open", k.Name)
	}
	service, err := k.Open(s.current)
	if _, typed := errors.AsType[*wire.Error](err); typed {
		return nil, err
	} else if err != nil {
		return nil, Unavailable("%s: %v", k.Name, err)
	}
	open := &slot{Service: service, grant: grant}
	open.life, open.revoke = context.WithCancelCause(context.Background())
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
		_, b.Available = k.Grant(s.current)
		if !b.Available {
			b.Reason = s.whyNot(k)
		}
		list.Bindings = append(list.Bindings, b)
	}
	return list
}
