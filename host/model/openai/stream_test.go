package openai

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

func TestOnlyOpenAIsOwnAddressDefaultsToResponses(t *testing.T) {
	for _, tc := range []struct {
		api, baseURL string
		responses    bool
	}{
		{"", "", true},
		{"", "https://API.openai.com:443/v1/", true},
		{"chat", "", false},
		{"", "http://127.0.0.1:11434/v1", false},
		{"responses", "http://127.0.0.1:11434/v1", true},
	} {
		p, err := New(model.Config{Name: "m", APIKey: "key", API: tc.api, BaseURL: tc.baseURL})
		if err != nil || p.(*provider).usesResponses(&model.Request{}) != tc.responses {
			t.Errorf("%+v: the other API was chosen, or the error is %v", tc, err)
		}
	}
}

// FuzzEvents gives each line to the readers of both APIs. Their deltas must belong to the reply, and the reply must
// go back with all of its calls and no reasoning at its end.
func FuzzEvents(f *testing.F) {
	f.Add(`{"type":"response.output_item.done","item":{"type":"reasoning","id":"r","encrypted_content":"x"}}
{"type":"response.output_text.delta","output_index":1,"delta":"a"}
{"type":"response.output_item.added","output_index":2,"item":{"type":"function_call","name":"f","call_id":"c"}}
{"type":"response.function_call_arguments.delta","output_index":2,"delta":"{}"}
{"type":"response.output_item.done","output_index":3,"item":{"type":"message","id":"m","phase":"p","content":[{"text":"b"}]}}
{"type":"response.completed","response":{"output":[{},{"type":"message","content":[{"refusal":"ab"}]}]}}`)
	f.Add(`{"choices":[{"delta":{"content":[{"text":"a","thinking":[{"text":"b"}]}],"reasoning_content":""}}]}
{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"a"},{"type":"reasoning.text","text":"b"}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"f","arguments":{}}}]},"finish_reason":"stop"}]}`)
	f.Fuzz(checkEvents)
}

func TestEventsInAnyOrderMakeAReplyThatCanGoBack(t *testing.T) {
	kinds := rapid.SampledFrom([]string{
		"output_item.added", "output_item.done", "output_item.done", "output_text.delta", "function_call_arguments.delta", "completed",
	})
	texts := rapid.SampledFrom([]string{"", " ", "\n\n", "é", "{}", `{"a`})
	events := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		item := fmt.Sprintf(`{"type":%q,"id":%q,"phase":%q,"encrypted_content":%[4]q,"arguments":%[4]q,"content":[{"text":%[4]q}]}`,
			rapid.SampledFrom([]string{typeMessage, typeReasoning, typeCall, "other"}).Draw(t, "type"),
			texts.Draw(t, "id"), texts.Draw(t, "phase"), texts.Draw(t, "body"))
		return fmt.Sprintf(`{"type":"response.%s","output_index":%d,"delta":%q,"item":%[4]s,"response":{"output":[%[4]s]}}`,
			kinds.Draw(t, "kind"), rapid.IntRange(0, 2).Draw(t, "index"), texts.Draw(t, "delta"), item)
	}), 3, 12)
	for seed := range 1000 {
		checkEvents(t, strings.Join(events.Example(seed), "\n"))
	}
}

func checkEvents(t *testing.T, lines string) {
	calls := 0
	onDelta := func(d model.Delta) {
		if d.Kind == model.DeltaArguments {
			calls = max(calls, d.Call+1)
		}
	}
	chat, responses := &stream{onDelta: onDelta}, newResponseStream(onDelta)
	feed(lines, chat.handle)
	if reply, err := chat.reply("m"); err != nil || len(reply.Calls) < calls {
		t.Fatalf("deltas for %d calls gave %+v, %v", calls, reply, err)
	}
	calls = 0
	feed(lines, responses.handle)
	reply, err := responses.reply("m")
	if err != nil || len(reply.Calls) < calls {
		t.Fatalf("deltas for %d calls gave %+v, %v", calls, reply, err)
	}
	checkReplay(t, reply)
}

func feed[Event any](lines string, handle func(*Event) bool) {
	for line := range strings.Lines(lines) {
		var e Event
		if json.Unmarshal([]byte(line), &e) == nil && handle(&e) {
			return
		}
	}
}

func checkReplay(t *testing.T, reply *model.Reply) {
	m := model.Message{Message: sdk.Message{Text: reply.Text}, Native: reply.Native}
	for _, c := range reply.Calls {
		m.Calls = append(m.Calls, sdk.Call{Name: c.Name, Arguments: []byte(c.Arguments)})
	}
	var text, last string
	calls := 0
	for _, item := range replay(m, "m") {
		last = item.Type
		switch item.Type {
		case typeCall:
			calls++
		case typeMessage:
			text += *item.Content[0].Text
		}
	}
	bare := func(s string) string { return strings.Join(strings.Fields(s), "") }
	if calls != len(m.Calls) || bare(text) != bare(m.Text) || last == typeReasoning {
		t.Fatalf("%+v went back as %q and %d calls, ending in %s", reply, text, calls, last)
	}
}
