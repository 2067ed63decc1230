package openai_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	mt "github.com/frockhost/frockhost/host/model/internal/modeltest"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/sdk"
)

// try makes one attempt at req, and returns the deltas that have content along with its outcome.
func try(t *testing.T, config model.Config, req *model.Request) (deltas []model.Delta, _ *model.Reply, failure *model.Error) {
	t.Helper()
	config.Name = cmp.Or(config.Name, "m")
	p, err := openai.New(config)
	if err != nil {
		t.Fatal(err)
	}
	reply, err := p.Stream(t.Context(), req, func(d model.Delta) {
		if d.Text != "" {
			deltas = append(deltas, d)
		}
	})
	if err != nil && !errors.As(err, &failure) {
		t.Fatal(err)
	}
	return deltas, reply, failure
}

// answering starts a fake that answers one request with these events.
func answering(t *testing.T, protocol fakeapi.API, events ...string) (*fakeapi.Server, model.Config) {
	s := fakeapi.Start(t, protocol, nil, fakeapi.Options{Verbatim: []fakeapi.Response{{Body: mt.Events(events...)}}})
	return s, model.Config{BaseURL: s.URL, API: string(protocol)}
}

func itemEvent(stage string, index int, fields string) string {
	return fmt.Sprintf(`{"type":"response.output_item.%s","output_index":%d,"item":{%s}}`, stage, index, fields)
}

func deltaEvent(kind string, index int, text string) string {
	return fmt.Sprintf(`{"type":"response.%s.delta","output_index":%d,"delta":%q}`, kind, index, text)
}

const completed = `{"type":"response.completed","response":{"error":null,"output":[],` +
	`"usage":{"input_tokens":30,"output_tokens":7,"input_tokens_details":{"cached_tokens":20}}}}`

// busy is a response with reasoning, two messages and two calls whose arguments are interleaved.
var busy = []string{
	itemEvent("added", 0, `"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"half"`),
	deltaEvent("reasoning_summary_text", 0, "Hm"),
	itemEvent("done", 0, `"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Hm"}],"encrypted_content":"whole"`),
	itemEvent("added", 1, `"type":"message","id":"msg_1","phase":"commentary"`),
	deltaEvent("output_text", 1, "Lo"),
	itemEvent("done", 1, `"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Look"}]`),
	`{"type":"response.shell_call_output_content.delta","delta":{"stdout":"unknown"}}`,
	itemEvent("added", 2, `"type":"function_call","id":"fc_1","call_id":"a","name":"add"`),
	itemEvent("added", 3, `"type":"function_call","id":"fc_2","call_id":"b","name":"sub"`),
	deltaEvent("function_call_arguments", 3, `{}`),
	deltaEvent("function_call_arguments", 2, `{"s": "<"}`),
	itemEvent("done", 2, `"type":"function_call","id":"fc_1","call_id":"a","name":"add","arguments":"{\"s\": \"<\"}"`),
	itemEvent("done", 3, `"type":"function_call","id":"fc_2","call_id":"b","name":"sub","arguments":"{}"`),
	itemEvent("done", 4, `"type":"message","id":"msg_2","phase":"final_answer","content":[{"type":"output_text","text":"So"}]`),
	completed,
}

var responsesAPI = mt.API{
	Name: "openai", New: openai.New, Protocol: fakeapi.Responses,
	Hello: mt.Events(itemEvent("added", 0, `"type":"message","id":"msg_1"`), deltaEvent("output_text", 0, "Hello"), completed),
	CutOff: mt.Events(itemEvent("added", 0, `"type":"function_call","id":"fc_1","call_id":"a","name":"add"`),
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`),
	Empty: mt.Events(completed),
}

func TestFailuresOfResponses(t *testing.T) { responsesAPI.TestFailures(t) }

func TestAnyHistoryAsResponses(t *testing.T) {
	_, reply, _ := respond(t, busy...)
	responsesAPI.TestAnyHistory(t, reply.Native)
}

func respond(t *testing.T, events ...string) ([]model.Delta, *model.Reply, *model.Error) {
	t.Helper()
	_, config := answering(t, fakeapi.Responses, events...)
	return try(t, config, mt.Next(&model.Reply{}, nil))
}

// bodyOf returns the body that the provider sends for req, which a strict fake must accept.
func bodyOf(t *testing.T, protocol fakeapi.API, config model.Config, req *model.Request) string {
	t.Helper()
	s, at := answering(t, protocol, completed, `{"choices":[{"finish_reason":"stop"}]}`)
	config.BaseURL, config.API = at.BaseURL, at.API
	if _, _, failure := try(t, config, req); failure != nil {
		t.Fatal(failure)
	}
	return s.Requests()[0].Body
}

func screenshot(t *testing.T) sdk.Attachment {
	var b bytes.Buffer
	if err := png.Encode(&b, image.NewGray(image.Rect(0, 0, 32, 32))); err != nil {
		t.Fatal(err)
	}
	return sdk.Attachment{MediaType: "image/png", Data: b.Bytes()}
}

func TestAResponsesDeltasCountOnlyCallsInTheirIndex(t *testing.T) {
	deltas, reply, _ := respond(t, busy...)
	mt.Equal(t, deltas, []model.Delta{
		{Kind: model.DeltaThinking, Text: "Hm"},
		{Kind: model.DeltaText, Text: "Lo"},
		{Kind: model.DeltaText, Text: "ok"},
		{Kind: model.DeltaArguments, Text: `{}`, Call: 1, Name: "sub"},
		{Kind: model.DeltaArguments, Text: `{"s": "<"}`, Call: 0, Name: "add"},
		{Kind: model.DeltaText, Text: "\n\nSo"},
	})
	reply.Native = nil
	mt.Equal(t, reply, &model.Reply{
		Text: "Look\n\nSo", Stop: model.StopToolUse, Usage: model.Usage{Input: 30, Output: 7, Cached: 20},
		Calls: []model.Call{{ID: "a", Name: "add", Arguments: `{"s": "<"}`}, {ID: "b", Name: "sub", Arguments: "{}"}},
	})
}

func TestAResponseGoesBackItemByItem(t *testing.T) {
	_, reply, _ := respond(t, busy...)
	reply.Calls[0].Arguments = `{"s":"\u003c"}` // The log may write the same arguments in another way.
	req, shot := mt.Next(reply, &sdk.Result{Content: "no", IsError: true}), screenshot(t)
	req.System, req.MaxTokens, req.Messages[2].Result = "Be brief.", 5, &sdk.Result{Content: "See", Attachments: []sdk.Attachment{shot}}
	mt.EqualJSON(t, bodyOf(t, fakeapi.Responses, model.Config{Effort: "high"}, req), `{
		"model":"m","stream":true,"store":false,"include":["reasoning.encrypted_content"],"max_output_tokens":16,
		"reasoning":{"effort":"high","summary":"auto"},"instructions":"Be brief.",
		"tools":[{"type":"function","name":"add","strict":false,"parameters":{"type":"object","properties":{}}}],
		"input":[
			{"type":"message","role":"user","content":"Hi"},
			{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Hm"}],"encrypted_content":"whole"},
			{"type":"message","id":"msg_1","status":"completed","role":"assistant","phase":"commentary",
				"content":[{"type":"output_text","text":"Look","annotations":[]}]},
			{"type":"function_call","id":"fc_1","call_id":"a","name":"add","arguments":"{\"s\":\"\\u003c\"}"},
			{"type":"function_call","id":"fc_2","call_id":"b","name":"sub","arguments":"{}"},
			{"type":"message","id":"msg_2","status":"completed","role":"assistant","phase":"final_answer",
				"content":[{"type":"output_text","text":"So","annotations":[]}]},
			{"type":"function_call_output","call_id":"a","output":[{"type":"input_text","text":"See"},
				{"type":"input_image","image_url":"data:image/png;base64,`+base64.StdEncoding.EncodeToString(shot.Data)+`"}]},
			{"type":"function_call_output","call_id":"b","output":"Error: no"}]}`)
}

func TestReasoningAndIDsAreDroppedTogether(t *testing.T) {
	for name, tc := range map[string]struct {
		change    func(*model.Reply)
		model     string
		protocol  fakeapi.API
		withPhase bool
	}{
		"edited text":      {change: func(r *model.Reply) { r.Text = "Lock\n\nSo" }, withPhase: true},
		"edited arguments": {change: func(r *model.Reply) { r.Calls[0].Arguments = `{"s":">"}` }, withPhase: true},
		"a call removed":   {change: func(r *model.Reply) { r.Calls = r.Calls[1:] }, withPhase: true},
		"masked":           {change: func(r *model.Reply) { r.Native.Masked = true }, withPhase: true},
		"not encrypted":    {change: func(r *model.Reply) { r.Native.Data = bytes.Replace(r.Native.Data, []byte("whole"), nil, 1) }, withPhase: true},
		"a newer version":  {change: func(r *model.Reply) { r.Native.Data = bytes.Replace(r.Native.Data, []byte(":1,"), []byte(":2,"), 1) }},
		"another model":    {model: "other"},
		"the other API":    {protocol: fakeapi.Chat},
	} {
		t.Run(name, func(t *testing.T) {
			_, reply, _ := respond(t, busy...)
			if tc.change != nil {
				tc.change(reply)
			}
			sent := bodyOf(t, cmp.Or(tc.protocol, fakeapi.Responses), model.Config{Name: tc.model}, mt.Next(reply, &sdk.Result{}))
			for _, gone := range []string{"rs_1", "msg_", "fc_", "whole", "Hm"} {
				if strings.Contains(sent, gone) {
					t.Errorf("%s is in %s", gone, sent)
				}
			}
			hosttest.Contains(t, sent, `"`+reply.Text[:4])
			mt.Equal(t, strings.Contains(sent, `"phase":"final_answer"`), tc.withPhase)
		})
	}
}

func TestReasoningThatNothingFollowsIsNotSentBack(t *testing.T) {
	_, reply, _ := respond(t, append(busy[:6:6], itemEvent("done", 2, `"type":"reasoning","id":"rs_2","encrypted_content":"x"`), completed)...)
	sent := bodyOf(t, fakeapi.Responses, model.Config{}, mt.Next(reply, nil))
	mt.Equal(t, []bool{strings.Contains(sent, "rs_1"), strings.Contains(sent, "rs_2")}, []bool{true, false})
}

func TestEachEndOfAResponseIsUnderstood(t *testing.T) {
	incomplete := func(reason string) string {
		return `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + reason + `"}}}`
	}
	failed := func(code string) string {
		return `{"type":"response.failed","response":{"error":{"code":"` + code + `","message":"Why"}}}`
	}
	call := itemEvent("added", 0, `"type":"function_call","name":"add"`)
	for want, cases := range map[string][][]string{
		`refusal "No" []`: {
			{deltaEvent("refusal", 0, "No"), completed},
			{itemEvent("done", 0, `"type":"message","content":[{"type":"refusal","refusal":"No"}]`), completed},
			{deltaEvent("output_text", 0, "No"), incomplete("content_filter")},
		},
		`max_tokens "" [true]`: {
			{call, incomplete("max_output_tokens")},
			{call, deltaEvent("function_call_arguments", 0, `{"a`), incomplete("max_output_tokens")},
		},
		`max_messages "" []`:        {{incomplete("max_messages")}},
		`tool_use "" [false false]`: {{call, call, completed}},
		`end_turn "Hi" []`: {
			{`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"Hi"}]}]}}`},
			{deltaEvent("output_text", 0, "H"), `{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"Hi"}]}]}}`},
		},
		"transient: Why": {{call, failed("server_error")}, {failed("rate_limit_exceeded")}, {`{"type":"error","code":null,"message":"Why"}`}},
		"rejected: Why":  {{failed("invalid_prompt")}, {failed("bio_policy")}, {`{"type":"error","code":"invalid_value","message":"Why"}`}},
		"too_long: Why":  {{failed("context_length_exceeded")}},
		"transient":      {{call}, {call, "[DONE]"}, {`{"type":"response.failed","response":{"error":null}}`, completed}, {call, `{"type":"response.completed","response":{"status":"failed"}}`}},
	} {
		for _, events := range cases {
			_, reply, failure := respond(t, events...)
			mt.Equal(t, outcomeOf(reply, failure), want)
		}
	}
}

func outcomeOf(reply *model.Reply, failure *model.Error) string {
	switch {
	case failure != nil && strings.Contains(failure.Message, ": Why"):
		return string(failure.Kind) + ": Why"
	case failure != nil:
		return string(failure.Kind)
	}
	var cutOff []bool
	for _, c := range reply.Calls {
		cutOff = append(cutOff, c.CutOff)
	}
	return fmt.Sprintf("%s %q %v", reply.Stop, reply.Text, cutOff)
}

func TestMistralsPartsAreReadAndItsThinkingGoesBack(t *testing.T) {
	delta := func(content string) string { return `{"choices":[{"delta":{"content":` + content + `}}]}` }
	_, config := answering(t, fakeapi.Chat,
		delta(`[{"type":"thinking","thinking":[{"type":"text","text":"Let"},{"type":"reference","reference_ids":[1]}]}]`),
		delta(`[{"type":"thinking","thinking":" me"},{"type":"text","text":"He"},{"type":"text","text":"l"}]`),
		delta(`null`), delta(`[]`), delta(`"lo"`), "[DONE]")
	deltas, reply, _ := try(t, config, mt.Next(&model.Reply{}, nil))
	mt.Equal(t, deltas, []model.Delta{
		{Kind: model.DeltaThinking, Text: "Let"}, {Kind: model.DeltaThinking, Text: " me"}, {Kind: model.DeltaText, Text: "Hel"}, {Kind: model.DeltaText, Text: "lo"},
	})
	var sent struct{ Messages []json.RawMessage }
	if err := json.Unmarshal([]byte(bodyOf(t, fakeapi.Chat, model.Config{}, mt.Next(reply, nil))), &sent); err != nil {
		t.Fatal(err)
	}
	mt.EqualJSON(t, string(sent.Messages[1]),
		`{"role":"assistant","content":[{"type":"thinking","thinking":[{"type":"text","text":"Let me"}]},{"type":"text","text":"Hello"}]}`)
}

func TestNoChecksumOfASecretIsKept(t *testing.T) {
	for secret, kept := range map[string]bool{"absent": true, "Look": false, `"<"`: false} {
		_, config := answering(t, fakeapi.Responses, busy...)
		config.Mask = strings.NewReplacer(secret, "[secret:s]").Replace
		_, reply, _ := try(t, config, mt.Next(&model.Reply{}, nil))
		mt.Equal(t, reply.Native != nil, kept)
	}
}

func TestAMessageThatLostItsPhaseGetsOneIfAnotherHasOne(t *testing.T) {
	_, phased, _ := respond(t, busy...)
	req := mt.Next(&model.Reply{Text: "First", Calls: []model.Call{{ID: "c", Name: "add"}}}, &sdk.Result{})
	req.Messages = append(append(req.Messages, mt.Step(&model.Reply{Text: "Second"}, nil)...), mt.User("More"))
	mt.Equal(t, strings.Contains(bodyOf(t, fakeapi.Responses, model.Config{}, req), "phase"), false)
	req.Messages = append(req.Messages, mt.Step(phased, &sdk.Result{})...)
	hosttest.Contains(t, bodyOf(t, fakeapi.Responses, model.Config{}, req),
		`"phase":"commentary","content":"First"`, `"phase":"final_answer","content":"Second"`)
}
