package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// probePackage returns a builtin package whose tools and hook use the binding that a call names. Its tool
// "peek" claims to be read-only, but tries everything that its tool "probe" does.
func probePackage() host.Builtin {
	spec := hosttest.Package("probe", "probe", "peek", "tools/pre-execute")
	spec.Tools[1].ReadOnly = true
	permissions := []string{"workspace:read", "workspace:write", "store", "http", "tcp", "notify", "schedule"}
	return host.Builtin{Manifest: hosttest.Manifest(spec, map[string]any{"permissions": permissions}), Main: func() {
		p := sdk.New(spec.ID, spec.Version)
		for _, tool := range spec.Tools {
			sdk.AddTool(p, tool, func(ctx context.Context, in struct{ Op string }) (string, error) { return probe(ctx, in.Op), nil })
		}
		p.OnPreExecute(func(ctx context.Context, ev *sdk.PreExecute) error {
			var in struct{ Op string }
			err := json.Unmarshal(ev.Call.Arguments, &in)
			if op, ok := strings.CutPrefix(in.Op, "hook "); ok {
				hookSaid = probe(ctx, op)
			}
			return err
		})
		p.Serve()
	}}
}

var hookSaid string

// probe makes one use of a binding, which op names, and returns what it read, "ok", "denied" or the error.
func probe(ctx context.Context, op string) string {
	do, target, _ := strings.Cut(op, " ")
	data, err := []byte("ok"), error(nil)
	switch do {
	case "hook":
		return hookSaid
	case "origin":
		return sdk.OriginOf(ctx).RunType + "/" + sdk.OriginOf(ctx).Role
	case "pid":
		return fmt.Sprint(os.Getpid())
	case "read":
		data, err = sdk.Workspace(ctx).ReadFile(target)
	case "write":
		err = sdk.Workspace(ctx).WriteFile(target, []byte("new"))
	case "remove":
		err = sdk.Workspace(ctx).Remove(target)
	case "store":
		err = sdk.StoreSet(ctx, "k", []byte("v"))
	case "notify":
		err = sdk.Notify(ctx, "hello")
	case "schedule":
		_, err = sdk.Schedule(ctx, "peek", struct{}{}, sdk.When{After: time.Hour})
	case "dial":
		err = closed(sdk.Dial(ctx, "tcp", target))
	case "post":
		res, failed := sdk.HTTPClient(ctx).Post(target, "text/plain", nil) //nolint:noctx // The client carries ctx.
		if failed != nil {
			err = failed
			break
		}
		err = res.Body.Close()
	}
	if errors.Is(err, sdk.ErrDenied) {
		return "denied"
	} else if err != nil {
		return err.Error()
	}
	return string(data)
}

func closed(c interface{ Close() error }, err error) error {
	if err != nil {
		return err
	}
	return c.Close()
}

// obedient returns a model that reads its prompt as steps of the form "TOOL OP", separated by "; ". It makes
// those calls, and then replies with their results, separated by ",". The step "AGENT> REST" spawns that
// sub-agent, with all the rest of the prompt as its goal.
func obedient() *hosttest.Model {
	return hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		var results []string
		for _, m := range req.Messages {
			if m.Result != nil {
				var child agent.Outcome
				if json.Unmarshal([]byte(m.Result.Content), &child) != nil {
					child.Text = m.Result.Content
				}
				results = append(results, child.Text)
			}
		}
		steps := strings.Split(req.Messages[0].Text, "; ")
		if done := len(results); done == len(steps) || done > 0 && strings.Contains(steps[done-1], ">") {
			return hosttest.Say(strings.Join(results, ",")), nil
		}
		tool, op, _ := strings.Cut(steps[len(results)], " ")
		if name, ok := strings.CutSuffix(tool, ">"); ok {
			goal := strings.Join(append([]string{op}, steps[len(results)+1:]...), "; ")
			return hosttest.Use(model.Call{Name: agent.SpawnTool, Arguments: fmt.Sprintf(`{"agent":%q,"goal":%q}`, name, goal)}), nil
		}
		return hosttest.Use(model.Call{Name: tool, Arguments: fmt.Sprintf(`{"Op":%q}`, op)}), nil
	})
}

func probeSite(t *testing.T, grants, more string) *hosttest.Site {
	return newSite(t, "packages: [{source: 'builtin:probe', grants: {"+grants+"}}]\n"+
		"agent: {model: {provider: fake, name: x}, subagents: {same: {}, reader: {role: verify, isolation: read_only}, copy: {isolation: worktree}}}\n"+more,
	).WithModel(obedient())
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func spawnSteps(t *testing.T, h *hosttest.Host, name string, steps ...string) *agent.Outcome {
	t.Helper()
	s := openSession(t, h, agent.Options{})
	return s.Ends(agent.Completed)(s.Spawn(t.Context(), name, strings.Join(steps, "; ")))
}
