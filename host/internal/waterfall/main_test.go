package waterfall_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/testplugin"
)

func TestMain(m *testing.M) {
	host.Main()
	m.Run()
}

const (
	preStep      = testplugin.PreStep
	systemPrompt = testplugin.SystemPrompt
	window       = testplugin.Window
	exposure     = testplugin.Exposure
	continuation = testplugin.Continuation
)

// A hook describes a test package that has one hook. The packages of a scene are named h1, h2, and so on.
type hook struct {
	event, do, text string
	step            int  // The only step in which the hook acts, or 0 for every step.
	block           bool // A failure of the hook blocks, instead of being skipped.
}

// A scene is a run of the prompt "go", with the tools read, write and look.
type scene struct {
	hooks []hook
	// replies are the model's replies. By default it calls the tool read, and then says "done".
	replies []*model.Reply
	// agent holds more of the composition's agent section.
	agent string
	// raw serves the tool look from a separate package, which can return attachments.
	raw bool
}

// These are the parts of the model's requests in a scene where no hook changes anything.
const (
	system = "system: Be careful.\n"
	tools  = "tools: read (Reads.), write (Writes.), look (Looks.)\n"
	prompt = "user: go\n"
	step1  = `assistant: c1=read{"do":"say","text":"a secret"}` + "\nc1: a secret\n"
)

var untouched = []string{system + tools + prompt, system + tools + prompt + step1}

func call(id, tool, arguments string) *model.Reply {
	return hosttest.Use(model.Call{ID: id, Name: tool, Arguments: arguments})
}

// A take is the outcome of playing a scene.
type take struct {
	*agent.Outcome
	t       *testing.T
	site    *hosttest.Site
	model   *hosttest.Model
	log     []host.LogEvent
	history []model.Message
}

func (s scene) play(t *testing.T) *take {
	t.Helper()
	if s.replies == nil {
		s.replies = []*model.Reply{call("c1", "read", `{"do":"say","text":"a secret"}`), hosttest.Say("done")}
	}
	k := &take{t: t, site: s.site(t), model: hosttest.Replies(s.replies...)}
	session, err := agent.Open(t.Context(), k.site.WithModel(k.model).Start().Host, &agent.Options{OnEvent: func(e host.LogEvent) {
		e.Data = slices.Clone(e.Data)
		k.log = append(k.log, e)
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	k.Outcome, err = session.Run(t.Context(), "go")
	if err != nil {
		t.Fatal(err)
	}
	k.history = session.History()
	return k
}

func (s scene) site(t *testing.T) *hosttest.Site {
	t.Helper()
	box, eye := hosttest.Package("box", "read", "write"), hosttest.Package("eye", "look")
	box.Tools[0].Description, box.Tools[1].Description, eye.Tools[0].Description = "Reads.", "Writes.", "Looks."
	specs := []testplugin.Spec{box}
	yaml := "agent: {model: {provider: fake, name: x}, system: Be careful., " + s.agent + "}\n" +
		"packages:\n- {source: ./box, grants: {tools: ['*']}}\n"
	if s.raw {
		eye.Mode = testplugin.Raw
		specs, yaml = append(specs, eye), yaml+"- {source: ./eye}\n"
	} else {
		specs[0].Tools = slices.Concat(box.Tools, eye.Tools)
	}
	for i, h := range s.hooks {
		spec := hosttest.Package(fmt.Sprint("h", i+1), h.event)
		if h.do == "replace" {
			spec.Mode = testplugin.Raw
		}
		config, err := json.Marshal(testplugin.Config{On: map[string]testplugin.Step{h.event: {Do: h.do, Text: h.text}}, OnlyStep: h.step})
		if err != nil {
			t.Fatal(err)
		}
		onFailure := "skip"
		if h.block {
			onFailure = "block"
		}
		specs = append(specs, spec)
		yaml += fmt.Sprintf("- {source: ./%s, config: %s, hooks: {onFailure: %s}, grants: {tools: ['*'], model: true}}\n", spec.ID, config, onFailure)
	}
	site := hosttest.New(t, yaml, specs...)
	for _, spec := range specs {
		site.Declare(spec.ID, spec, map[string]any{"permissions": []string{"tools", "model"}})
	}
	return site
}

// steps returns the requests of the run's steps.
func (k *take) steps() []model.Request {
	return slices.DeleteFunc(k.model.Requests(), func(r model.Request) bool { return r.Purpose != "" })
}

// asked asserts the full text of the request that the model got in each step.
func (k *take) asked(want ...string) {
	k.t.Helper()
	var got []string
	for _, req := range k.steps() {
		var tools []string
		for _, tool := range req.Tools {
			tools = append(tools, fmt.Sprintf("%s (%s)", tool.Name, tool.Description))
		}
		got = append(got, fmt.Sprintf("system: %s\ntools: %s\n%s", req.System, strings.Join(tools, ", "), transcript(req.Messages)))
	}
	if !slices.Equal(got, want) {
		k.t.Errorf("the model was asked:\n%s\nwant:\n%s", strings.Join(got, "--\n"), strings.Join(want, "--\n"))
	}
}

func transcript(messages []model.Message) string {
	var b strings.Builder
	for _, m := range messages {
		if m.Result == nil {
			fmt.Fprintf(&b, "%s: %s", m.Role, m.Text)
		} else {
			fmt.Fprintf(&b, "%s: %s", m.CallID, m.Result.Content)
			for _, a := range m.Result.Attachments {
				fmt.Fprintf(&b, " [%s %s]", a.MediaType, a.Data)
			}
		}
		for _, c := range m.Calls {
			fmt.Fprintf(&b, "%s=%s%s", c.ID, c.Name, c.Arguments)
		}
		if m.Native != nil {
			fmt.Fprintf(&b, " [%s %s]", m.Native.Provider, m.Native.Data)
		}
		b.WriteString("\n")
	}
	return b.String()
}

func (k *take) ended(reason agent.Reason, parts ...string) {
	k.t.Helper()
	if k.Reason != reason {
		k.t.Errorf("the run ended as %s (%s), want %s", k.Reason, k.Error, reason)
	}
	hosttest.Contains(k.t, k.Error, parts...)
}

// completed asserts that the run completed, and that no hook failed.
func (k *take) completed() {
	k.t.Helper()
	k.ended(agent.Completed)
	if failures := k.site.Failures(); len(failures) > 0 {
		k.t.Errorf("hooks failed: %+v", failures)
	}
}

// failed asserts that a package's hook was the first to fail, and why.
func (k *take) failed(id, event, why string) {
	k.t.Helper()
	failures := k.site.Failures()
	if len(failures) == 0 || failures[0].PackageID != id || string(failures[0].Event) != event {
		k.t.Fatalf("got the failures %+v, want one of %s in %s", failures, id, event)
	}
	hosttest.Contains(k.t, failures[0].Message, why)
	hosttest.Contains(k.t, k.logged("hook_failed"), id, event)
}

// logged returns the data of the log's events of one kind, or of all events if kind is "".
func (k *take) logged(kind string) string {
	var b strings.Builder
	for _, e := range k.log {
		if kind == "" || e.Kind == kind {
			fmt.Fprintf(&b, "%s\n", e.Data)
		}
	}
	return b.String()
}
