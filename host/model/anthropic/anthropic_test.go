package anthropic_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/anthropic"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	mt "github.com/frockhost/frockhost/host/model/internal/modeltest"
	"github.com/frockhost/frockhost/sdk"
)

var api = mt.API{
	Name: "anthropic", New: anthropic.New, Protocol: fakeapi.Anthropic,
	Hello:  message("end_turn", block(0, `"type":"text"`, `"text":"Hel"`, `"text":"lo"`)),
	CutOff: message("max_tokens", block(0, `"type":"tool_use","id":"a","name":"add","input":{}`)),
	Empty:  message("end_turn"),
}

var hi = &model.Request{Tools: mt.Tools, Messages: []model.Message{mt.User("Hi")}}

func message(stop string, blocks ...string) string {
	return mt.Events(`{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_creation_input_tokens":20,"cache_read_input_tokens":300,"output_tokens":1}}}`) +
		strings.Join(blocks, "") +
		mt.Events(`{"type":"message_delta","delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":7}}`, `{"type":"message_stop"}`)
}

func block(index int, start string, deltas ...string) string {
	events := []string{fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":{%s}}`, index, start)}
	for _, d := range deltas {
		events = append(events, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%s}}`, index, d))
	}
	return mt.Events(events...)
}

var thoughtful = message("tool_use",
	block(0, `"type":"thinking"`, `"thinking":"Let me"`, `"thinking":" see"`, `"signature":"s1"`),
	block(1, `"type":"text"`, `"text":"First é."`),
	block(2, `"type":"tool_use","id":"a","name":"add","input":{}`, `"partial_json":"{\"n\""`, `"partial_json":":1}"`),
	block(3, `"type":"redacted_thinking","data":"xyz"`),
	block(4, `"type":"thinking"`, `"signature":"s2"`),
	block(5, `"type":"something_new"`, `"text":"unseen"`),
	block(6, `"type":"text"`, `"text":"Then."`),
	block(7, `"type":"tool_use","id":"b","name":"add","input":{}`),
	block(8, `"type":"thinking"`, `"thinking":"unsigned"`),
)

func TestRecorded(t *testing.T) { api.TestRecorded(t) }
func TestFailures(t *testing.T) { api.TestFailures(t) }

func TestAnyHistory(t *testing.T) {
	_, reply := api.Exchange(t, hi, thoughtful)
	api.TestAnyHistory(t, reply.Native)
}

func TestThinkingIsReplayedInPlace(t *testing.T) {
	_, reply := api.Exchange(t, &model.Request{System: "Be brief.", Tools: hi.Tools, Messages: hi.Messages}, thoughtful)
	mt.Equal(t, reply.Usage, model.Usage{Input: 321, Output: 7, Cached: 300})
	mt.Equal(t, reply.Calls, []model.Call{{ID: "a", Name: "add", Arguments: `{"n":1}`}, {ID: "b", Name: "add"}})

	req := mt.Next(reply, &sdk.Result{IsError: true})
	req.System, req.Messages[3].Result = "Be brief.", &sdk.Result{Content: "2", Attachments: []sdk.Attachment{mt.Image}}
	sent, _ := api.Exchange(t, req, api.Hello)
	const mark = `"cache_control":{"type":"ephemeral"}`
	mt.EqualJSON(t, sent, `{"model":"m","max_tokens":64000,"stream":true,
		"tools":[{"name":"add","input_schema":{"type":"object","properties":{}},`+mark+`}],
		"system":[{"type":"text","text":"Be brief.",`+mark+`}],
		"messages":[
			{"role":"user","content":[{"type":"text","text":"Hi",`+mark+`}]},
			{"role":"assistant","content":[
				{"type":"thinking","thinking":"Let me see","signature":"s1"},
				{"type":"text","text":"First é."},
				{"type":"tool_use","id":"a","name":"add","input":{"n":1}},
				{"type":"redacted_thinking","data":"xyz"},
				{"type":"thinking","thinking":"","signature":"s2"},
				{"type":"text","text":"Then."},
				{"type":"tool_use","id":"b","name":"add","input":{}}]},
			{"role":"user","content":[
				{"type":"tool_result","tool_use_id":"a","is_error":true,"content":[{"type":"text","text":"(no text)"}]},
				{"type":"tool_result","tool_use_id":"b",`+mark+`,"content":[
					{"type":"text","text":"2"},{"type":"image","source":{"type":"base64","media_type":"image/gif","data":"`+mt.ImageBase64+`"}}]}]}]}`)
}

func TestEditsWinOverNativeBlocks(t *testing.T) {
	_, reply := api.Exchange(t, hi, thoughtful)
	reply.Text, reply.Calls[0].Arguments = "Edited", `{"n":2}`
	sent, _ := api.Exchange(t, mt.Next(reply, &sdk.Result{}), api.Hello)
	hosttest.Contains(t, sent, `"signature":"s1"},{"type":"text","text":"Edited"}`, `{"n":2}`)
	mt.Equal(t, strings.Contains(sent, "First"), false)
}

func TestMaskedThinkingIsNotSentBack(t *testing.T) {
	_, reply := api.Exchange(t, hi, thoughtful)
	reply.Native.Masked = true
	sent, _ := api.Exchange(t, mt.Next(reply, &sdk.Result{}), api.Hello)
	hosttest.Contains(t, sent, "First é.", `{"n":1}`)
	mt.Equal(t, strings.Contains(sent, "signature"), false)
}

func TestKeyAndPath(t *testing.T) {
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "ambient")
	s := api.Serve(t, fakeapi.Response{Body: api.Hello})
	p, err := anthropic.New(model.Config{Name: "m", BaseURL: s.URL + "/", APIKey: "given", Getenv: func(name string) string { return "value of " + name }})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := p.Stream(t.Context(), hi, func(model.Delta) {}); err != nil {
		t.Fatal(err)
	}
	r := s.Requests()[0]
	mt.Equal(t, []string{r.Path, r.Header.Get("X-Api-Key"), r.Header.Get("Anthropic-Version"), r.Header.Get("Authorization")},
		[]string{"/v1/messages", "given", "2026-10-21", ""})
}
