package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// SpawnTool is the name of the tool by which a model starts a sub-agent.
const SpawnTool = "spawn_agent"

// runKey is the context key for the run that is making a call. A sub-agent shares its parent's tools,
// including spawn_agent, so the context is the only way for that tool to learn which run called it.
type runKey struct{}

// A Child names a sub-agent.
type Child struct {
	SessionID string
	// Agent is the sub-agent's name in the composition's agent.subagents.
	Agent string
}

// ChildOf returns the sub-agent that is asking for approval or calling a tool, given the context of
// [Options.Approve] or of a [host.LocalTool]'s handler. It reports false for the session's own run.
func ChildOf(ctx context.Context) (Child, bool) {
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok || r.depth == 0 {
		return Child{}, false
	}
	return Child{SessionID: r.session.ID(), Agent: r.session.agent}, true
}

// Spawn starts one of the composition's sub-agents and waits for its end.
//
// If ctx is that of a [host.LocalTool]'s handler, the sub-agent belongs to the run that called the tool, and
// has at most that run's tools and budget. A read-only tool's sub-agent is read-only. With any other ctx, the
// sub-agent has the tools and budget of a new run, whether or not a run is going. A sub-agent that Spawn
// started is never resumed, since the Go code that waited for it cannot be.
//
// The outcome says how the sub-agent ended, even if it failed. Spawn returns an error only if the sub-agent
// could not begin, or if its log or its work could not be saved.
func (s *Session) Spawn(ctx context.Context, agent, goal string) (*Outcome, error) {
	return s.SpawnTask(ctx, agent, Task{Prompt: goal})
}

// SpawnTask is [Session.Spawn] for a goal that comes with criteria or metadata.
func (s *Session) SpawnTask(ctx context.Context, agent string, task Task) (*Outcome, error) {
	req := spawnRequest{Agent: agent, Goal: task.Prompt, Criteria: task.Criteria, Metadata: task.Metadata}
	if r, ok := ctx.Value(runKey{}).(*run); ok && pipeline.ViewOf(ctx) != nil {
		call := binding.CallOf(ctx)
		req.callID, req.readOnly = call.ID, call.ReadOnly
		return r.spawn(ctx, req, pipeline.ViewOf(ctx))
	}
	return s.begin(ctx, func(ctx context.Context, r *run) (*Outcome, error) {
		outcome, err := r.spawn(ctx, req, r.unlocked(s.snapshot().Progress))
		if err == nil {
			err = s.log.Sync(context.WithoutCancel(ctx))
		}
		if err != nil {
			return nil, err
		}
		return outcome, nil
	})
}

// A spawnRequest asks for a sub-agent. Its exported fields are the arguments of the spawn_agent tool.
type spawnRequest struct {
	Agent    string          `json:"agent"`
	Goal     string          `json:"goal"`
	Criteria []string        `json:"criteria"`
	Metadata json.RawMessage `json:"metadata"`

	callID string // callID is the id of the tool call that makes the request. It is empty outside a call.
	// onlyChild says that the tool call spawns exactly one sub-agent. If the log already names a sub-agent for
	// this call, that one is resumed and no other is started.
	onlyChild bool
	readOnly  bool
}

func (req spawnRequest) task() Task {
	return Task{Prompt: req.Goal, Criteria: req.Criteria, Metadata: req.Metadata}
}

// withSpawnTool returns view with the spawn_agent tool added, if the composition has any sub-agents.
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
	enum, _ := json.Marshal(names) // Marshal cannot fail on strings.
	tool, err := pipeline.NewTool(sdk.Tool{
		Name: SpawnTool, Description: description,
		// The tool is idempotent because a repeated call finds its sub-agent in the log and resumes it.
		Idempotent: true,
		InputSchema: fmt.Appendf(nil, `{"type":"object","properties":{"agent":{"type":"string","enum":%s},`+
			`"goal":{"type":"string","minLength":1,"description":"The whole task, and what to report back."},`+
			`"criteria":{"type":"array","items":{"type":"string"},"description":"What the finished work must be like."},`+
			`"metadata":{"type":"object","description":"Labels for the log. The sub-agent does not see them."}},`+
			`"required":["agent","goal"],"additionalProperties":false}`, enum),
	}, spawner{})
	if err != nil {
		return nil, err
	}
	return view.With(tool)
}

// spawner is the [pipeline.Executor] of the tool spawn_agent.
type spawner struct{}

func (spawner) Execute(ctx context.Context, call *wire.ToolCall) (*sdk.Result, error) {
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok {
		return nil, errors.New("there is no run to be the parent")
	}
	req := spawnRequest{callID: call.GetId(), onlyChild: true}
	if err := json.Unmarshal(call.GetArguments(), &req); err != nil {
		return nil, err
	}
	outcome, err := r.spawn(ctx, req, pipeline.ViewOf(ctx))
	if err != nil {
		return nil, err
	}
	if err := context.Cause(ctx); err != nil && outcome.Reason != Completed {
		// The error result tells the model which branch or folder holds the stopped sub-agent's work, since the
		// parent's next run may want it.
		var places []string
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
	content, err := text.JSON(outcome)
	if err != nil {
		return nil, err
	}
	return &sdk.Result{Content: string(content), IsJSON: true, IsError: outcome.Reason != Completed}, nil
}
