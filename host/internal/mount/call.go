package mount

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A packageTool is the [pipeline.Executor] of one of a mounted package's tools.
type packageTool struct {
	pkg      *composition.Package
	mounted  *mountedPackage
	declared manifest.Tool
	name     string // The name that callers use, with any prefix.
	sentAs   string // The name that the package is sent.
}

// describe returns the tool as the pipeline knows it.
func (t *packageTool) describe() (*pipeline.Tool, error) {
	p, declared := t.pkg, t.declared
	newTool := pipeline.NewTool
	if p.Manifest.Runtime.Kind == manifest.RuntimeMCP {
		newTool = pipeline.NewServerTool
	}
	tool, err := newTool(sdk.Tool{
		Name: t.name, Description: declared.Description,
		InputSchema: declared.InputSchema, OutputSchema: declared.OutputSchema,
		ReadOnly: declared.ReadOnly, Idempotent: declared.Idempotent, Admission: (*sdk.Admission)(declared.Admission),
	}, t)
	if err != nil {
		return nil, err
	}
	tool.Package, tool.SubRequests, tool.Opaque, tool.Secrets = p.Manifest.ID, p.Limits.SubRequests, t.mounted.opaque, secret.GivenBy(p.Grants)
	tool.MCP, tool.Unlisted = declared.MCP, t.sentAs == wire.ToolPrompt
	tool.Instance = p.Source + " " + string(p.InstanceID)
	if p.Builtin == "files" && (declared.Name == "write_file" || declared.Name == "edit_file") {
		tool.Previewer = t
	}
	if p.RunsScripts() {
		tool.Script, tool.Reach = true, p.Grants.Tools
	}
	return tool, nil
}

// changed reports whether the tool's server has described it differently since it was pinned.
func (t *packageTool) changed() bool {
	s, ok := t.mounted.procs.(selfConfined)
	return ok && s.changed(t.sentAs)
}

// Execute sends the call to the package.
func (t *packageTool) Execute(ctx context.Context, call *wire.ToolCall) (*sdk.Result, error) {
	call.Name = t.sentAs
	if c := binding.CallOf(ctx).Client; c != nil && t.mounted.opaque {
		call.Client = &wire.Client{Id: c.ID, Protocol: c.Protocol, Capabilities: c.Capabilities}
	}
	var reply wire.ToolResult
	err := t.mounted.call(ctx, instance.Request{
		Limit: t.pkg.Limits.DeadlineOf(t.declared.Name), Ceiling: t.pkg.Limits.Ceiling(),
		Method: wire.MethodTool, Message: call, Reply: &reply,
		// Nobody may ever read a speculative result, and MCP's resources and prompts have no place for a note.
		TakesNotes: !call.GetOrigin().GetSpeculative() && t.sentAs == t.declared.Name,
	})
	nameSetting(err, t.pkg, t.pkg.Limits.SettingOf(t.declared.Name))
	if overrun, ok := errors.AsType[*failure.CallError](err); ok && overrun.Answered {
		return stoppedScript(ctx, wire.DecodeResult[sdk.Result](&reply), overrun)
	} else if err != nil {
		return nil, err
	}
	res := wire.DecodeResult[sdk.Result](&reply)
	if t.mounted.opaque { // The reply comes from the host's own adapter, and not from the package's code.
		res.MCP = reply.GetMcp()
	} else if res.IsError {
		addAdvice(res, t.mounted.bindings.Advice(binding.CallOf(ctx)))
	}
	for _, note := range binding.CallOf(ctx).Notes() {
		addNote(res, note)
	}
	return res, nil
}

// Preview asks the package what the call would do.
func (t *packageTool) Preview(ctx context.Context, call *wire.ToolCall) (*wire.Preview, error) {
	call.Name = t.sentAs
	var reply wire.ToolResult
	err := t.mounted.call(ctx, instance.Request{Limit: t.pkg.Limits.DeadlineOf(t.declared.Name), Method: wire.MethodPreview, Message: call, Reply: &reply})
	if err != nil {
		return nil, err
	} else if reply.GetIsError() {
		return nil, errors.New(string(reply.GetContent()))
	}
	var preview wire.Preview
	return &preview, json.Unmarshal(reply.GetContent(), &preview)
}

// nameSetting adds to the error of a call that overran the setting that would give it longer. setting is the one
// that the call's deadline came from. Any other error is left as it is.
func nameSetting(err error, pkg *composition.Package, setting string) {
	overrun, ok := errors.AsType[*failure.CallError](err)
	if !ok || overrun.Reason != failure.Overran {
		return
	}
	if exceeded, ok := errors.AsType[*lifetime.ExceededError](err); ok && exceeded.Capped {
		setting = "limits.maxDeadline"
	}
	overrun.Err = fmt.Errorf("%w (to allow longer, raise %s of package %s)", overrun.Err, setting, pkg.Manifest.ID)
}

// stoppedScript completes the answer of a script that was stopped for lack of time. The script knows its logs and
// the line that it had reached, but only the host knows the cause and the effects.
func stoppedScript(ctx context.Context, answer *sdk.Result, overrun *failure.CallError) (*sdk.Result, error) {
	var out wire.ScriptOutput
	if json.Unmarshal([]byte(answer.Content), &out) != nil {
		return nil, overrun
	} else if out.Error == nil {
		return answer, nil // The script finished just in time.
	}
	out.Error.Kind, out.Error.Message = string(sdk.KindTimeout), fmt.Sprintf("the script was stopped: %v.", overrun)
	if effects := binding.CallOf(ctx).Effects(); len(effects) > 0 {
		out.Error.Message += " These effects had begun, so check before repeating them: " + strings.Join(effects, "; ") + "."
	}
	content, err := text.JSON(out)
	return &sdk.Result{Content: string(content), IsJSON: true, IsError: true}, err
}

// A packageHook is the [waterfall.Handler] of a mounted package's hooks in one generation.
type packageHook struct {
	gen     *Generation
	pkg     *composition.Package
	mounted *mountedPackage
}

// Handle sends the event to the package, unless the file in force no longer lets the package see it.
func (h packageHook) Handle(ctx context.Context, call *wire.HookCall) (*wire.HookReply, error) {
	if !h.gen.stillHooks(h.pkg, call.GetCall()) {
		return &wire.HookReply{Outcome: wire.HookReply_OUTCOME_UNCHANGED}, nil
	}
	var reply wire.HookReply
	err := h.mounted.call(ctx, instance.Request{Limit: h.pkg.Hooks.Deadline, Method: wire.MethodHook, Message: call, Reply: &reply})
	nameSetting(err, h.pkg, "hooks.deadline")
	return &reply, err
}

// call sends a request to the process of the package that may serve the call in ctx.
func (m *mountedPackage) call(ctx context.Context, req instance.Request) error {
	c := binding.CallOf(ctx)
	if m.connects {
		err := c.Depart(ctx)
		if err != nil && ctx.Err() != nil {
			return &failure.CallError{Reason: failure.Cancelled, Err: context.Cause(ctx)}
		} else if err != nil {
			return &failure.CallError{Reason: failure.Unlogged, Err: err}
		}
	}
	req.IsolationKey = m.isolationKey(c)
	return m.procs.Call(ctx, req)
}

// isolationKey returns a key that is equal for the calls in which the package has the same authority. A package
// that has no grants has the same authority in every call, except for a server, which always has its home.
func (m *mountedPackage) isolationKey(c *binding.Call) string {
	if !m.granted && !m.opaque {
		return ""
	}
	key := c.Isolation.Key()
	if len(m.toolsGrant) > 0 {
		key += " " + c.Run.ToolsKey(m.toolsGrant)
	}
	return key
}
