package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/anthropic"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

// These are context windows. In the small one, compaction comes often, and leaves few images.
const small, large = 8000, 200_000

// strictYAML is a composition in which the start of the conversation keeps changing. One hook edits the system prompt
// in step 2 alone, another edits the messages in step 4 alone, and the first answer unlocks a tool.
const strictYAML = `packages:
  - {source: ./a, config: {onlyStep: 2, on: {system-prompt/assemble: {do: say, text: Be careful.}}}}
  - {source: ./b, config: {onlyStep: 4, on: {agent/message-window: {do: substitute, text: "Go=>Carry"}}}}
agent:
  model: {%s, contextWindow: %d}
  system: Be brief.
  tokenBudget: 90000000
  milestones: {policy: auto_pass, phases: [{id: first, unlocks: [put]}, {id: second}]}`

var seedFactor = flag.Int("strict.times", 1, "how many times the usual number of seeds TestNoRandomRunEndsASession plays")

// TestNoRandomRunEndsASession plays seeded sessions against each strict fake. Whatever the model and the tools do, no
// fake refuses two requests in a row, and a further prompt works, also after a crash.
func TestNoRandomRunEndsASession(t *testing.T) {
	t.Parallel()
	for i, c := range []struct {
		api           fakeapi.API
		opts          fakeapi.Options
		window, seeds int
	}{
		{fakeapi.Anthropic, fakeapi.Options{}, small, 6},
		{fakeapi.Anthropic, fakeapi.Options{MaxOutput: 8192}, 1_000_000, 2},
		{fakeapi.Anthropic, fakeapi.Options{MaxImages: 100}, large, 5},
		{fakeapi.Responses, fakeapi.Options{}, small, 5},
		{fakeapi.Responses, fakeapi.Options{}, large, 3},
		{fakeapi.Chat, fakeapi.Options{Vendor: fakeapi.DeepSeek}, small, 4},
		{fakeapi.Chat, fakeapi.Options{Vendor: fakeapi.Groq}, large, 3},
		{fakeapi.Chat, fakeapi.Options{Vendor: fakeapi.Mistral}, large, 2},
		{fakeapi.Chat, fakeapi.Options{Vendor: fakeapi.Ollama, Blind: true}, small, 2},
	} {
		t.Run(fmt.Sprint(c.api, " ", c.opts.Vendor, " ", c.window), func(t *testing.T) {
			t.Parallel()
			m := &randomModel{}
			fake := fakeapi.Start(t, c.api, fakeapi.ScriptFunc(m.reply), c.opts)
			site := hosttest.New(t, fmt.Sprintf(strictYAML, fake.Settings("m"), c.window),
				hosttest.Package("a", testplugin.SystemPrompt), hosttest.Package("b", testplugin.Window))
			site.Options.Providers = map[string]model.Factory{"anthropic": anthropic.New, "openai": openai.New}
			h := site.Start()

			seen := map[journal.Kind]bool{}
			for seed := range c.seeds * *seedFactor {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					before := len(fake.Requests())
					defer func() { checkRefusals(t, fake.Requests()[before:]) }()
					for _, e := range playSession(t, h, m, rand.New(rand.NewPCG(uint64(i), uint64(seed)))) {
						seen[e.Kind] = true
					}
				})
			}
			if c.api == fakeapi.Anthropic && c.window == small && (!seen[journal.KindCompressed] || !seen[journal.KindRolledBack]) {
				t.Errorf("the runs had only %v", seen)
			}
			checkSent(t, fake, c.api, c.opts.Vendor, c.window)
		})
	}
}

// playSession answers two prompts, resumes a copy of the log that is cut at a random event, and gives both sessions a
// further prompt. It returns the first session's log.
func playSession(t *testing.T, h *hosttest.Host, m *randomModel, r *rand.Rand) []journal.Event {
	opts := agent.Options{Tools: awkwardTools(r)}
	survives := func(out *agent.Outcome, err error) {
		t.Helper()
		must(t, err)
		if out.Reason != agent.Completed && out.Reason != agent.Blocked {
			t.Fatalf("the run ended with %+v", out)
		}
	}
	s := openSession(t, h, opts)
	for range 2 {
		m.plan(r, 2+r.IntN(5))
		survives(s.Run(t.Context(), "Go on."))
	}
	m.plan(r, 0)
	s.Ask("Say hello.", agent.Completed)
	log := s.Log()

	opts.Session = plantLog(t, h, log[:1+r.IntN(len(log))])
	resumed := openSession(t, h, opts)
	m.plan(r, r.IntN(3))
	survives(resumed.Resume(t.Context()))
	m.plan(r, 0)
	resumed.Ask("Say hello.", agent.Completed)
	resumed.Log()
	return log
}

// checkRefusals checks the requests of a session and of its resumed copy. Each of the two may learn of a rule by being
// refused once. Only a body that cannot be parsed may recur, since the model may write deepArguments again.
func checkRefusals(t *testing.T, requests []fakeapi.Request) {
	times := map[string]int{}
	for i, r := range requests {
		if r.Refusal == nil {
			continue
		}
		rule := strings.Join(strings.FieldsFunc(r.Refusal.Message, unicode.IsDigit), "N")
		times[rule]++
		if times[rule] == 3 && !strings.Contains(rule, "max depth") {
			t.Errorf("three requests were refused for one reason: %s", rule)
		}
		if i > 0 && requests[i-1].Refusal != nil {
			t.Errorf("requests %d and %d were both refused:\n%v\n%v", i-1, i, requests[i-1].Refusal, r.Refusal)
			return
		}
	}
}

// checkSent checks that the provider has not escaped refusals by sending no thinking, images or odd tools at all.
func checkSent(t *testing.T, fake *fakeapi.Server, api fakeapi.API, vendor fakeapi.Vendor, window int) {
	wanted := []string{`"name":"odd`, `"name":"put"`, "Be careful.", "Carry on."}
	switch {
	case api == fakeapi.Anthropic:
		wanted = append(wanted, `"signature"`)
	case api == fakeapi.Responses:
		wanted = append(wanted, `"encrypted_content"`)
	case vendor == fakeapi.DeepSeek:
		wanted = append(wanted, `"reasoning_content":"Let`)
	}
	if window == large {
		wanted = append(wanted, "iVBORw0KGgo") // Every PNG begins so in base64.
	}
	for _, want := range wanted {
		if !slices.ContainsFunc(fake.Requests(), func(r fakeapi.Request) bool { return r.Refusal == nil && strings.Contains(r.Body, want) }) {
			t.Errorf("no accepted request has %s", want)
		}
	}
}

// A randomModel gives the replies that were planned for a run, and then only says that it is done.
type randomModel struct {
	mu      sync.Mutex
	planned []fakeapi.Reply
}

func (m *randomModel) plan(r *rand.Rand, steps int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.planned = nil
	for range steps {
		m.planned = append(m.planned, randomReply(r))
	}
}

func (m *randomModel) reply(req *model.Request) fakeapi.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(req.Tools) == 0 || len(m.planned) == 0 { // A request with no tools asks for a summary.
		return fakeapi.Reply{Thinking: "Let me finish.", Text: "Done."}
	}
	next := m.planned[0]
	m.planned = m.planned[1:]
	return next
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// deepArguments are valid JSON, and too deep to be so within a request.
var deepArguments = `{"a":` + strings.Repeat("[", 9998) + strings.Repeat("]", 9998) + "}"

func randomReply(r *rand.Rand) fakeapi.Reply {
	reply := fakeapi.Reply{Thinking: pick(r, "", "Let me see.", "Let me see.", strings.Repeat("Let me think. ", 600)), Text: pick(r, "", " ", "Now then.")}
	if r.IntN(8) == 0 {
		reply.Stop = pick(r, model.StopEnd, model.StopMaxTokens, model.StopRefusal)
		return reply
	}
	for range 1 + r.IntN(3) {
		shown := call("show", fmt.Sprintf(`{"image":%d,"times":%d,"error":%t}`, r.IntN(len(testImages())), pick(r, 1, 1, 2), r.IntN(4) == 0))
		reply.Calls = append(reply.Calls, pick(r,
			shown, shown, shown,
			call("show", `{"image":0,"times":60}`),
			call("show", `{"image":1,"times":11}`),
			call("read", `{"text":"`+strings.Repeat("many words ", 400)+`"}`),
			call("write", `{"fail":"fatal"}`),
			call("write", pick(r, "", deepArguments, `{"fail":"recoverable"}`, `{"a":`, "[]")),
			call(pick(r, "put", "odd0", "odd1", "no such tool"), "{}"),
		))
	}
	return reply
}

// testImages returns an icon, an image too wide to be one of many, and then images that an API refuses as they are.
var testImages = sync.OnceValue(func() []sdk.Attachment {
	encode := func(width, height int) []byte {
		var b bytes.Buffer
		fatalIf(png.Encode(&b, image.NewGray(image.Rect(0, 0, width, height))))
		return b.Bytes()
	}
	var wideGIF bytes.Buffer
	fatalIf(gif.Encode(&wideGIF, image.NewPaletted(image.Rect(0, 0, 9000, 1), color.Palette{color.Black}), nil))
	icon := encode(8, 8)
	return []sdk.Attachment{
		{MediaType: "image/png", Data: icon},
		{MediaType: "image/png", Data: encode(2560, 4)},
		{MediaType: "image/png", Data: encode(8001, 2)},
		{MediaType: "image/png", Data: icon[:len(icon)-20]},
		{MediaType: "image/jpeg", Data: icon},
		{MediaType: "image/gif", Data: wideGIF.Bytes()},
		{MediaType: "image/gif", Data: []byte("GIF89a")},
		{MediaType: "image/webp", Data: []byte("RIFF\xff\x00\x00\x00WEBPVP8 cut short")},
	}
})

// oddSchemas are valid schemas that at least one API refuses as they are.
var oddSchemas = []string{
	`{"type":"object","properties":{"$filter":{"type":"string"},"page[size]":{"type":"integer"},"名前":{}},"required":["$filter"]}`,
	`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"at":{"type":"array","items":[{"type":"number"},{"type":"number"}]}}}`,
	`{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","properties":{"n":{"type":"number","minimum":0,"exclusiveMinimum":true}}}`,
	`{"type":"object","properties":{"rows":{"type":"array"},"more":{"anyOf":[{"type":["array","null"]}]}}}`,
	`{"type":"object","properties":{"mail":{"type":"string","pattern":"^(?!\\.)\\S+@\\S+$"}}}`,
	`{"type":"object","oneOf":[{"properties":{"a b":{"type":"array"}}},{"$ref":"#/$defs/c"}],"$defs":{"c":{"properties":{"c":{}}}}}`,
}

// awkwardTools returns the usual local tools, some with odd schemas, and "show", which answers with test images. Now and
// then they are more than OpenAI takes.
func awkwardTools(r *rand.Rand) []host.LocalTool {
	tools := localTools(nil)
	for i := range pick(r, 2, 2, 2, 2, 2, 3, 4, 130) {
		odd := localTool(fmt.Sprint("odd", i), func(context.Context, string) *sdk.Result { return &sdk.Result{} })
		odd.InputSchema = json.RawMessage(pick(r, oddSchemas...))
		tools = append(tools, odd)
	}
	return append(tools, localTool("show", func(_ context.Context, arguments string) *sdk.Result {
		var in struct {
			Image, Times int
			Error        bool
		}
		fatalIf(json.Unmarshal([]byte(arguments), &in))
		return &sdk.Result{IsError: in.Error, Attachments: slices.Repeat(testImages()[in.Image:in.Image+1], in.Times)}
	}))
}
