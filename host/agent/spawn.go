package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// SpawnTool is the name of the tool by which a model starts a sub-agent.
const SpawnTool = "spawn_agent"

// runKey holds, in a context, the run whose calls are being made under it. A child shares its parent's
// tools, this one too, so the tool cannot know its run in any other way.
type runKey struct{}

// A Child names a sub-agent.
type Child struct {
	SessionID string
	// Agent is its name in agent.subagents.
	Agent string
}

// ChildOf returns the sub-agent that asks or calls, given the context of [Options.Approve] or of a
// [host.LocalTool]'s handler. It reports false for the session's own run.
func ChildOf(ctx context.Context) (Child, bool) {
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok || r.depth == 0 {
		return Child{}, false
	}
	return Child{SessionID: r.session.ID(), Agent: r.session.agent}, true
}

// Spawn starts one of the composition's sub-agents and waits for its end.
//
// With the context of a [host.LocalTool]'s handler, the child belongs to that call's run, and has its
// tools and budget at most; a read-only tool's child is read-only. With any other, it has those of a
// new run, whether or not one is going. No such child is resumed, since its caller cannot be.
//
// However the child ends, that is in the outcome. The error is for one that could not begin, or whose
// log or work could not be saved.
func (s *Session) Spawn(ctx context.Context, agent, goal string) (*Outcome, error) {
	if r, ok := ctx.Value(runKey{}).(*run); ok && pipeline.ViewOf(ctx) != nil {
		call := binding.CallOf(ctx)
		return r.spawn(ctx, order{Agent: agent, Goal: goal, callID: call.ID, readOnly: call.ReadOnly}, pipeline.ViewOf(ctx))
	}
	return s.begin(ctx, func(ctx context.Context, r *run) (*Outcome, error) {
		outcome, err := r.spawn(ctx, order{Agent: agent, Goal: goal}, r.unlocked(s.snapshot().Progress))
		if err == nil {
			err = s.log.Sync(context.WithoutCancel(ctx))
		}
		if err != nil {
			return nil, err
		}
		return outcome, nil
	})
}

// An order asks for a child.
type order struct {
	Agent string `json:"agent"`
	Goal  string `json:"goal"`

	callID   string // of the call that gives it, if any
	sole     bool   // the call has no other child, so one that the log shows is this
	readOnly bool
}

// withSpawnTool returns view with spawn_agent, if there is anything to spawn.
func withSpawnTool(view *pipeline.View, agents []composition.Subagent) (*pipeline.View, error) {
	if len(agents) == 0 {
		return view, nil
	}
	description := "Give a task to a sub-agent, wait for it, and get its final reply. Calls in one reply run side by side. The agents:"
	var names []string
	for _, a := range agents {
		names = append(names, a.Name)
		description += strings.TrimSuffix(fmt.Sprintf("\n- %s (role: %s, isolation: %s): %s", a.Name, a.Role, a.Isolation, a.Description), ": ")
	}
	enum, _ := json.Marshal(names) // strings always encode
	tool, err := pipeline.NewTool(sdk.Tool{
		Name: SpawnTool, Description: description,
		// A call that is made again finds its child in the log and carries that on.
		Idempotent: true,
		InputSchema: fmt.Appendf(nil, `{"type":"object","properties":{"agent":{"type":"string","enum":%s},`+
			`"goal":{"type":"string","minLength":1,"description":"The whole task, and what to report back."}},`+
			`"required":["agent","goal"],"additionalProperties":false}`, enum),
	}, "", composition.DefaultLimits().SubRequests, spawnByCall)
	if err != nil {
		return nil, err
	}
	return view.With(tool)
}

func spawnByCall(ctx context.Context, call *wire.ToolCall) (*sdk.Result, error) {
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok {
		return nil, errors.New("there is no run to be the parent")
	}
	o := order{callID: call.GetId(), sole: true}
	if err := json.Unmarshal(call.GetArguments(), &o); err != nil {
		return nil, err
	}
	outcome, err := r.spawn(ctx, o, pipeline.ViewOf(ctx))
	if err != nil {
		return nil, err
	}
	if err := context.Cause(ctx); err != nil && outcome.Reason != Completed {
		var places []string // which the caller's next run may want
		if outcome.Branch != "" {
			places = append(places, "on the branch "+outcome.Branch)
		}
		if outcome.Kept != "" {
			places = append(places, "in the folder "+outcome.Kept)
		}
		if places != nil {
			return sdk.ErrorResult(sdk.KindInterrupt, "the sub-agent was stopped: %v. Its work so far is %s", err, strings.Join(places, " and ")), nil
		}
		return nil, err
	}
	var content strings.Builder
	enc := json.NewEncoder(&content)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(outcome); err != nil {
		return nil, err
	}
	return &sdk.Result{Content: strings.TrimSpace(content.String()), IsJSON: true, IsError: outcome.Reason != Completed}, nil
}
