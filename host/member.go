package host

import (
	"context"
	"reflect"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A member is a mounted package with its bindings. Generations that give a package the same instance
// id share one member, so a reload restarts only what changed.
type member struct {
	id       memberID
	owner    project.Owner
	tools    []string // its tools grant
	granted  bool     // whether it has any grant
	connects bool     // whether it may keep a connection open, and so send without the host's being asked
	procs    processes
	bindings *binding.Set
	server   *server // nil unless it is an MCP server
	users    int     // generations; guarded by the pool's lock
}

// processes serve a member's calls. None serves two authorities.
type processes interface {
	Call(ctx context.Context, authority string, limit time.Duration, method string, req, reply proto.Message) error
	Close()
}

// startProcesses gives each script a process to itself. Other packages serve their calls side by side.
func startProcesses(ctx context.Context, spec *instance.Spec) (processes, error) {
	if spec.Package.RunsScripts() {
		return instance.StartPool(ctx, spec)
	}
	return instance.StartGroup(ctx, spec)
}

// A memberID has the source too, since that is what a later file's grants are matched by.
type memberID struct {
	source   string
	instance manifest.Digest
}

// call sends a request to the member's process for the authority of the call in ctx.
func (m *member) call(ctx context.Context, limit time.Duration, method string, req, reply proto.Message) error {
	c := binding.CallOf(ctx)
	if c != nil && m.connects {
		if err := c.Depart(ctx); err != nil && ctx.Err() != nil {
			return &instance.CallError{Reason: instance.Cancelled, Err: context.Cause(ctx)}
		} else if err != nil {
			return &instance.CallError{Reason: instance.Unlogged, Err: err}
		}
	}
	var authority string
	if c != nil && (m.granted || m.server != nil) { // a server has its home
		authority = c.Isolation.Key()
		if len(m.tools) > 0 {
			authority += " " + c.Run.ToolsKey(m.tools)
		}
	}
	return m.procs.Call(ctx, authority, limit, method, req, reply)
}

func (m *member) restrict(file *composition.File) {
	m.bindings.Restrict(file)
	if m.server != nil {
		m.server.reconfine()
	}
}

// A pool holds the members that any generation still uses.
type pool struct {
	draining sync.WaitGroup // generations that are stopping

	mu      sync.Mutex
	members map[memberID]*member
	limit   *composition.File // the last that restrict was given, or nil
}

// acquire returns the member for p, mounting it unless it is running. The caller must release it.
// Mounts of different generations must not overlap.
func (s *site) acquire(ctx context.Context, p *composition.Package, spec *instance.Spec, generation manifest.Digest) (*member, error) {
	id := memberID{p.Source, p.InstanceID}
	if m := s.pool.share(id); m != nil {
		return m, nil
	}
	m := &member{id: id, owner: s.ownerOf(p), tools: p.Grants.Tools, granted: !reflect.ValueOf(p.Grants).IsZero(), bindings: s.bind(p), users: 1}
	m.connects = len(p.Grants.TCP) > 0 || spec.Server != nil && len(p.Grants.HTTP) > 0
	spec.Handler, spec.OnRestart = m.bindings.Handle, s.opts.Trace.Restarted
	spec.OnRestartFailure = func(err *instance.MountError) {
		s.storeMountFailures(generation, identityOf(p).failures(err))
	}
	var err error
	if spec.Server != nil {
		m.server, err = s.startServer(ctx, spec, m.bindings, generation)
		m.procs = m.server
	} else {
		m.procs, err = startProcesses(ctx, spec)
	}
	if err != nil {
		m.bindings.Close()
		return nil, err
	}
	s.pool.add(m)
	return m, nil
}

func (p *pool) share(id memberID) *member {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.members[id]
	if m != nil {
		m.users++
	}
	return m
}

func (p *pool) add(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.members == nil {
		p.members = map[memberID]*member{}
	}
	p.members[m.id] = m
	if p.limit != nil { // which may have changed while m was starting
		m.restrict(p.limit)
	}
}

// release stops m if no other generation uses it.
func (p *pool) release(m *member) {
	p.mu.Lock()
	m.users--
	last := m.users == 0
	if last {
		delete(p.members, m.id)
	}
	p.mu.Unlock()
	if last {
		m.bindings.Close()
		m.procs.Close()
	}
}

// restrict takes from every running member, at once, whatever authority file no longer gives it.
func (p *pool) restrict(file *composition.File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = file
	for _, m := range p.members {
		m.restrict(file)
	}
}
