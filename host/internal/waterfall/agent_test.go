package waterfall_test

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
)

var allEvents = []string{preStep, systemPrompt, window, exposure, continuation}

func TestHooksThatChangeNothing(t *testing.T) {
	var s scene
	for _, event := range allEvents {
		s.hooks = append(s.hooks, hook{event: event})
	}
	k := s.play(t)
	k.completed()
	k.asked(untouched...)
	var order string
	for line := range strings.Lines(k.logged("hook_applied")) {
		hosttest.Contains(t, line, `"unchanged"`)
		order += line[strings.Index(line, `"package":"h`)+12:][:1]
	}
	if order != "1234512345" {
		t.Errorf("the hooks ran in the order %s, want each of two steps to have 12345", order)
	}
}

func TestPreStepEditsInputs(t *testing.T) {
	k := scene{hooks: []hook{
		{event: preStep, do: "substitute", text: `"go"=>"go north"`},
		{event: preStep, do: "substitute", text: `north=>north, née south`},
		{event: preStep, do: "say", text: "hurry", step: 2},
	}}.play(t)
	k.completed()
	const edited = "user: go north, née south\n"
	k.asked(system+tools+edited, system+tools+edited+step1+"user: hurry\n")
}

func TestPreStepRejects(t *testing.T) {
	k := scene{hooks: []hook{{event: preStep, do: "reject", text: "enough", step: 2}}}.play(t)
	k.ended(agent.Blocked, "h1 rejected the step: enough")
	k.asked(untouched[0])
}

func TestPreStepMayNotLiftARejection(t *testing.T) {
	lift := hook{event: preStep, do: "set", text: `{"inputs":["go"],"rejected":false}`, step: 1}
	scene{hooks: []hook{lift}}.play(t).completed()

	k := scene{hooks: []hook{
		{event: preStep, do: "reject", text: "no"}, lift,
		{event: preStep, do: "set", text: `{"rejected":true,"reason":"another reason"}`},
	}}.play(t)
	k.ended(agent.Blocked, "h1 rejected the step: no")
	k.failed("h2", preStep, "may not lift a rejection")
	k.asked()
}

func TestSystemPromptIsAddedToEditedAndReordered(t *testing.T) {
	k := scene{hooks: []hook{
		{event: systemPrompt, do: "say", text: "Be kind."},
		{event: systemPrompt, do: "substitute", text: "careful=>bold"},
		{event: systemPrompt, do: "set", step: 2, text: `{"sections":[{"name":"h1","text":"Be kind."},{"name":"system","text":"Be bold."}]}`},
	}}.play(t)
	k.completed()
	k.asked("system: Be bold.\n\nBe kind.\n"+tools+prompt, "system: Be kind.\n\nBe bold.\n"+tools+prompt+step1)
}

func TestSystemPromptIsDroppedForOneStep(t *testing.T) {
	k := scene{hooks: []hook{{event: systemPrompt, do: "set", text: `{}`, step: 1}}}.play(t)
	k.completed()
	k.asked("system: \n"+tools+prompt, untouched[1])
}

func TestExposureHidesAndRewords(t *testing.T) {
	k := scene{hooks: []hook{
		{event: exposure, do: "hide", text: "write", step: 1},
		{event: exposure, do: "substitute", text: `"Looks."=>"Sees.","readOnly":true`},
	}}.play(t)
	k.completed()
	k.asked(system+"tools: read (Reads.), look (Sees.)\n"+prompt, system+"tools: read (Reads.), write (Writes.), look (Sees.)\n"+prompt+step1)
	if look := k.steps()[0].Tools[1]; look.ReadOnly || string(look.InputSchema) != `{"type":"object"}` {
		t.Errorf("got %+v, want only the description changed", look)
	}
}

func TestExposureMayNotShowWhatAnotherHid(t *testing.T) {
	k := scene{hooks: []hook{
		{event: exposure, do: "hide", text: "write"},
		{event: exposure, do: "substitute", text: `"look"=>"write"`},
	}}.play(t)
	k.failed("h2", exposure, `may not add a tool, and "write" was not there`)
	const left = "tools: read (Reads.), look (Looks.)\n"
	k.asked(system+left+prompt, system+left+prompt+step1)
}

func TestAHiddenToolCannotBeCalled(t *testing.T) {
	for name, c := range map[string]struct{ tool, arguments string }{
		"directly":          {"write", `{"do":"say","text":"written"}`},
		"through a binding": {"read", `{"do":"relay","text":"write","then":{"do":"say","text":"written"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			k := scene{
				hooks:   []hook{{event: exposure, do: "hide", text: "write", step: 1}},
				replies: []*model.Reply{call("c1", c.tool, c.arguments), call("c2", c.tool, c.arguments), hosttest.Say("done")},
			}.play(t)
			k.completed()
			messages := k.steps()[2].Messages
			hosttest.Contains(t, messages[2].Result.Content, "write was denied by admission: a hook has hidden it")
			if got := messages[4].Result.Content; got != "written" {
				t.Errorf("once it is shown, the call gives %q", got)
			}
		})
	}
}

func TestContinuationStops(t *testing.T) {
	k := scene{hooks: []hook{{event: continuation, do: "set", text: `{"continue":false}`}}}.play(t)
	k.completed()
	k.asked(untouched[0])
}

func TestContinuationGoesOn(t *testing.T) {
	k := scene{
		hooks:   []hook{{event: continuation, do: "event", step: 1}},
		replies: []*model.Reply{hosttest.Say("draft"), hosttest.Say("final")},
	}.play(t)
	k.completed()
	k.asked(untouched[0], untouched[0]+"assistant: draft\n"+`user: {"continue":false,"text":"draft"}`+"\n")
	if k.Text != "final" {
		t.Errorf("the run's text is %q", k.Text)
	}
}

func TestContinuationMayNotOutrunBudgets(t *testing.T) {
	reply := &model.Reply{Text: "done", Stop: model.StopEnd, Usage: model.Usage{Input: 400, Output: 100}}
	for budget, reason := range map[string]agent.Reason{"maxSteps: 2": agent.MaxSteps, "tokenBudget: 1000": agent.TokenBudget} {
		k := scene{
			hooks: []hook{{event: continuation, do: "say", text: "more"}}, agent: budget,
			replies: []*model.Reply{reply, reply, reply},
		}.play(t)
		k.ended(reason)
		k.asked(untouched[0], untouched[0]+"assistant: done\nuser: more\n")
	}
}

// A replacement that is refused is a failure, so the model gets what it would have got without the hook.
func TestRefusedReplacements(t *testing.T) {
	for name, c := range map[string]struct {
		hook
		why string
	}{
		"an invented tool":        {hook{event: exposure, do: "substitute", text: `"look"=>"sudo"`}, `"sudo" was not there`},
		"a tool twice":            {hook{event: exposure, do: "substitute", text: `"look"=>"read"`}, `"read" twice`},
		"no tools member":         {hook{event: exposure, do: "replace", text: `{}`}, `no "tools"`},
		"a section with no name":  {hook{event: systemPrompt, do: "set", text: `{"sections":[{"text":"x"}]}`}, "a name of its own"},
		"two sections of a name":  {hook{event: systemPrompt, do: "set", text: `{"sections":[{"name":"a"},{"name":"a"}]}`}, "a name of its own"},
		"a duplicate key":         {hook{event: preStep, do: "replace", text: `{"inputs":[],"rejected":true,"rejected":false}`}, "duplicate"},
		"not JSON":                {hook{event: window, do: "replace", text: `{"messages":[`}, "refused"},
		"null":                    {hook{event: continuation, do: "replace", text: `null`}, `no "continue"`},
		"neither go on nor stop":  {hook{event: continuation, do: "replace", text: `{"continue":null}`}, `true or false`},
		"a call without a result": {hook{event: window, do: "substitute", text: `"callId":"c1"=>"callId":"c9"`}, `the call "c1" is parted from its result`},
		"a result without a call": {hook{event: window, do: "drop", text: "1", step: 2}, `the result of "c1" is parted from its call`},
		"a dropped result":        {hook{event: window, do: "drop", text: "2", step: 2}, `the call "c1" is parted from its result`},
		"no messages":             {hook{event: window, do: "set", text: `{}`}, "must begin with the user's"},
		"a system message":        {hook{event: window, do: "substitute", text: `"role":"assistant"=>"role":"system"`}, `unknown role "system"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := scene{hooks: []hook{c.hook}}.play(t)
			k.ended(agent.Completed)
			k.failed("h1", c.event, c.why)
			k.asked(untouched...)
		})
	}
}

func TestSkipAndBlock(t *testing.T) {
	for _, event := range allEvents {
		t.Run(event, func(t *testing.T) {
			t.Parallel()
			k := scene{hooks: []hook{{event: event, do: "panic", text: "private words"}}}.play(t)
			k.ended(agent.Completed)
			k.failed("h1", event, "private words")
			k.asked(untouched...)

			k = scene{hooks: []hook{{event: event, do: "panic", text: "private words", block: true}}}.play(t)
			k.ended(agent.Blocked, "the "+event+" hook of package h1 failed")
			k.failed("h1", event, "private words")
			if strings.Contains(k.Error, "private words") {
				t.Errorf("the outcome quotes the hook: %s", k.Error)
			}
			if event == continuation {
				k.asked(untouched[0])
			} else {
				k.asked()
			}
		})
	}
}

func TestBindingsWorkInHooks(t *testing.T) {
	for _, event := range allEvents {
		t.Run(event, func(t *testing.T) {
			t.Parallel()
			k := scene{hooks: []hook{
				{event: event, do: "relay", text: "write", step: 1},
				{event: event, do: "complete", text: "advise me", step: 1},
			}}.play(t)
			k.completed()
			hosttest.Contains(t, k.logged("tool_requested"), `"tool":"write"`, `"h1"`)
			hosttest.Contains(t, k.logged("llm_completed"), `"purpose":"binding"`, `"package":"h2"`)
			var seen string // Each hook adds the answer of its binding to the event, where the model then sees it.
			for _, req := range k.steps() {
				seen += req.System + req.Tools[0].Description + transcript(req.Messages)
			}
			hosttest.Contains(t, seen, "{Text:binding ")
		})
	}
}
