// Package schedule is the binding through which a package has its own tools called later, and the
// [Runner] that makes those calls.
package schedule

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

const maxArguments = 16 << 10

// Kind is the schedule binding.
var Kind = binding.Kind{
	Name: "schedule", NeedsStore: true,
	Grant: func(env *binding.Env) (any, bool) { return nil, env.Package.Grants.Schedule },
	Open: func(env *binding.Env) (binding.Service, error) {
		return &service{env: env, owner: ownerOf(env.Owner)}, nil
	},
}

type service struct {
	env   *binding.Env
	owner Owner
}

func (s *service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	switch use.Op {
	case "add":
		return s.add(ctx, use)
	case "list":
		return s.list(ctx)
	case "cancel":
		return &wire.Empty{}, s.cancel(ctx, use)
	}
	return nil, use.Unknown()
}

func (s *service) add(ctx context.Context, use *binding.Use) (*wire.ScheduledCall, error) {
	if use.Call.Isolation != (caller.Isolation{}) {
		return nil, binding.Deny("a sub-agent with read_only or worktree isolation cannot schedule a call, which would run outside it")
	}
	var req wire.ScheduleRequest
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	e := Entry{ID: journal.NewID(), Owner: s.owner, Tool: string(req.GetTool()), CreatedIn: use.Call.Session}
	for _, t := range use.Call.Run.Tools([]string{"*"}) {
		e.Only = append(e.Only, t.Name)
	}
	tool, err := s.tool(e.Tool, e.Only)
	if err != nil {
		return nil, err
	}
	e.Arguments, err = s.arguments(tool, req.GetArguments())
	if err != nil {
		return nil, err
	}
	now := time.Now()
	e.Timing, err = timingOf(&req, now)
	if err != nil {
		return nil, wire.Errorf(wire.CodeMalformed, "%v", err)
	}
	// When a scheduled call itself adds a schedule, the new one is not due until at least minInterval from now.
	// Otherwise a tool could run more often than that by scheduling its own successor each time.
	if earliest := now.Add(minInterval).UTC(); isFiring(ctx) && e.Next.Before(earliest) {
		e.Next = earliest
	}
	if err := use.Effect(e.Tool + " " + e.ID); err != nil {
		return nil, err
	}
	return e.wire(), add(ctx, s.env.Store, e)
}

// tool returns the package's tool of that name, or refuses it if it may not be scheduled. reach names the tools
// that the present caller may call, and only those may be scheduled.
func (s *service) tool(name string, reach []string) (*manifest.Tool, error) {
	p := &s.env.Package
	var names []string
	for _, t := range p.Manifest.Tools {
		switch {
		case t.Name != name:
			names = append(names, t.Name)
		case !slices.Contains(reach, p.Prefix+name):
			return nil, binding.Deny("%s cannot be scheduled by a caller that may not call it", name)
		case t.Admission != nil && t.Admission.RunTypes != nil && !slices.Contains(t.Admission.RunTypes, "automation"):
			return nil, binding.Deny("%s cannot be scheduled, since it does not admit automation runs", name)
		default:
			return &t, nil
		}
	}
	return nil, binding.Deny("a package schedules only its own tools, and %s has none named %.80q%s", p.Manifest.ID, name, suggest.Hint(name, names))
}

// arguments validates a scheduled call's arguments now, while the package can still be told of a mistake that
// the pipeline would refuse later.
func (s *service) arguments(tool *manifest.Tool, raw []byte) ([]byte, error) {
	if len(raw) > maxArguments {
		return nil, wire.Errorf(wire.CodeTooLarge, "arguments of %d bytes are over the limit of %d KiB; keep the rest in the store", len(raw), maxArguments>>10)
	}
	if len(bytes.TrimSpace(raw)) == 0 {
		raw = []byte("{}")
	}
	if s.env.Vault.Holds(raw) {
		return nil, binding.Deny("the arguments hold a secret's value, and would be stored; read the secret when the call is made")
	}
	input, err := schema.Compile(tool.InputSchema)
	if err != nil {
		return nil, err
	}
	args, err := schema.Parse(raw)
	if err == nil {
		args, _, err = input.Repair(args)
	}
	if err == nil {
		err = input.Validate(args)
	}
	if err != nil {
		return nil, wire.Errorf(wire.CodeMalformed, "invalid arguments for %s: %v", tool.Name, err)
	}
	return raw, nil
}

func (s *service) list(ctx context.Context) (*wire.ScheduleList, error) {
	entries, err := scan(ctx, s.env.Store, s.owner.prefix())
	list := &wire.ScheduleList{}
	for _, e := range entries {
		list.Calls = append(list.Calls, e.wire())
	}
	return list, err
}

func (s *service) cancel(ctx context.Context, use *binding.Use) error {
	var req wire.ScheduleCancel
	if err := use.Decode(&req); err != nil {
		return err
	}
	id := string(req.GetId())
	if err := use.Effect(id); err != nil {
		return err
	}
	err := cancel(ctx, s.env.Store, s.owner.prefix(), id)
	if errors.Is(err, ErrNotFound) {
		return wire.Errorf(wire.CodeNotFound, "%v", err)
	}
	return err
}

func (*service) Close() {}

func (e *Entry) wire() *wire.ScheduledCall {
	return &wire.ScheduledCall{
		Id: e.ID, Tool: e.Tool, Arguments: e.Arguments,
		NextUnixMillis: e.Next.UnixMilli(), EveryNanos: int64(e.Every), Cron: e.Cron,
	}
}
