package openai_test

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	mt "github.com/frockhost/frockhost/host/model/internal/modeltest"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/sdk"
)

var api = mt.API{
	Name: "openai", New: openai.New, Protocol: fakeapi.Chat,
	Hello:  chunks("stop", `"content":"Hel"`, `"content":"lo"`),
	CutOff: chunks("length", piece(`"index":0,"id":"a",`, "add", `{"n":1`)),
	Empty:  chunks("stop"),
}

var hi = &model.Request{Messages: []model.Message{mt.User("Hi")}}

func chunks(finish string, deltas ...string) string {
	var events []string
	for _, d := range deltas {
		events = append(events, `{"error":null,"choices":[{"delta":{`+d+`}}]}`)
	}
	return mt.Events(append(events, `{"choices":[{"delta":{},"finish_reason":"`+finish+`"}]}`,
		`{"choices":[],"usage":{"prompt_tokens":30,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":20}}}`, "[DONE]")...)
}

func piece(fields, name, arguments string) string {
	return `"tool_calls":[{` + fields + `"function":{"name":"` + name + `","arguments":"` + strings.ReplaceAll(arguments, `"`, `\"`) + `"}}]`
}

var thoughtful = chunks("tool_calls",
	`"reasoning":"Let","reasoning_details":[{"type":"reasoning.text","index":0,"text":"Let","signature":"","format":"f"}]`,
	`"reasoning":" me","reasoning_details":[{"type":"reasoning.text","index":0,"text":" me"}]`,
	`"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"},{"type":"reasoning.encrypted","data":"xyz"}]`,
	piece(`"index":0,"id":"a","extra_content":{"google":{"thought_signature":"g"}},`, "add", `{"n":1}`),
	piece(`"index":1,"id":"b",`, "add", ""),
)

func TestRecorded(t *testing.T) { api.TestRecorded(t) }
func TestFailures(t *testing.T) { api.TestFailures(t) }

func TestAnyHistory(t *testing.T) {
	_, reply := api.Exchange(t, hi, thoughtful)
	api.TestAnyHistory(t, reply.Native)
}

func TestMaskedReasoningIsSentBackUnlessItMayBeSigned(t *testing.T) {
	unsigned := chunks("tool_calls", `"reasoning_content":"Let me"`, piece(`"index":0,"id":"a",`, "add", "{}"))
	for stream, sentBack := range map[string]bool{thoughtful: false, unsigned: true} {
		_, reply := api.Exchange(t, hi, stream)
		reply.Native.Masked = true
		sent, _ := api.Exchange(t, mt.Next(reply, &sdk.Result{}), api.Hello)
		mt.Equal(t, strings.Contains(sent, "Let me"), sentBack)
	}
}

func TestCallsAreToldApart(t *testing.T) {
	const i0, i1, a, b = `"index":0,`, `"index":1,`, `"id":"a",`, `"id":"b",`
	for name, tc := range map[string]struct {
		finish string
		pieces []string
		want   string // want lists each call's name and arguments, with a "!" after a call that was cut off.
	}{
		"interleaved by index": {"tool_calls", []string{piece(i0, "f", "{"), piece(i1, "g", "{"), piece(i0, "", "}"), piece(i1, "", " }")}, "f{} g{ }"},
		"interleaved by id":    {"tool_calls", []string{piece(a, "f", "{"), piece(b, "g", "{"), piece(a, "", "}"), piece(b, "", " }")}, "f{} g{ }"},
		"neither":              {"stop", []string{piece("", "f", ""), piece("", "", "{}"), piece("", "f", ""), piece("", "f", "")}, "f{} f f"},
		"one index":            {"stop", []string{piece(i0+a, "f", ""), piece(i0+b, "f", ""), piece(i0, "", "{}")}, "f f{}"},
		"one index and id":     {"stop", []string{piece(i0+a, "f", "{}"), piece(i0+a, "f", "{}"), piece(i0+a, "g", "")}, "f{} f{} g"},
		"name repeated":        {"stop", []string{piece(i0, "f", `{"a":`), piece(i0, "f", "{}}"), piece(i0, "f", "")}, `f{"a":{}}`},
		"an id for each piece": {"stop", []string{piece(i0+a, "f", "{"), piece(i0+b, "", "}")}, "f{}"},
		"name late":            {"stop", []string{piece(i0+a, "", ""), piece(i0, "f", "{}")}, "f{}"},
		"cut before arguments": {"length", []string{piece(i0, "f", ""), piece(i1, "g", "")}, "f g!"},
		"cut after arguments":  {"length", []string{piece(i0, "f", "{}")}, "f{}"},
		"cut and not said":     {"tool_calls", []string{piece(i0, "f", `{"a":1`)}, `f{"a":1!`},
		"an object":            {"stop", []string{`"tool_calls":[{"function":{"name":"f","arguments":{"a":1}}}]`}, `f{"a":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			_, reply := api.Exchange(t, hi, chunks(tc.finish, tc.pieces...))
			var got []string
			for _, c := range reply.Calls {
				got = append(got, c.Name+c.Arguments+map[bool]string{true: "!"}[c.CutOff])
			}
			mt.Equal(t, strings.Join(got, " "), tc.want)
			mt.Equal(t, reply.Stop == model.StopToolUse, tc.finish != "length")
		})
	}
}

func TestRefusal(t *testing.T) {
	for _, stream := range []string{chunks("stop", `"refusal":"No"`), chunks("content_filter")} {
		_, reply := api.Exchange(t, hi, stream)
		mt.Equal(t, reply.Stop, model.StopRefusal)
	}
}

func TestNextRequest(t *testing.T) {
	_, reply := api.Exchange(t, hi, thoughtful)
	mt.Equal(t, reply.Usage, model.Usage{Input: 30, Output: 7, Cached: 20})

	req := mt.Next(reply, &sdk.Result{Content: "no", IsError: true})
	req.System, req.MaxTokens, req.Messages[2].Result = "Be brief.", 99, &sdk.Result{Attachments: []sdk.Attachment{mt.Image}}
	sent, _ := api.Exchange(t, req, api.Hello)
	mt.EqualJSON(t, sent, `{"model":"m","max_tokens":99,"stream":true,"stream_options":{"include_usage":true},
		"tools":[{"type":"function","function":{"name":"add","parameters":{"type":"object","properties":{}}}}],
		"messages":[
			{"role":"system","content":"Be brief."},
			{"role":"user","content":"Hi"},
			{"role":"assistant","content":"",
				"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Let me","signature":"s","format":"f"},{"type":"reasoning.encrypted","data":"xyz"}],
				"tool_calls":[
					{"id":"a","type":"function","function":{"name":"add","arguments":"{\"n\":1}"},"extra_content":{"google":{"thought_signature":"g"}}},
					{"id":"b","type":"function","function":{"name":"add","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"a","content":"(no text)"},
			{"role":"tool","tool_call_id":"b","content":"Error: no"},
			{"role":"user","content":[
				{"type":"text","text":"[An image from the result of tool call a]"},
				{"type":"image_url","image_url":{"url":"data:image/gif;base64,`+mt.ImageBase64+`"}}]}]}`)
}

func TestReasoningGoesBackInItsOwnField(t *testing.T) {
	for _, field := range []string{`"reasoning":`, `"reasoning_content":`} {
		_, reply := api.Exchange(t, hi, chunks("stop", field+`"Let"`, field+`" me"`, `"content":"x"`))
		sent, _ := api.Exchange(t, mt.Next(reply, nil), api.Hello)
		hosttest.Contains(t, sent, `"content":"x",`+field+`"Let me"}`)
	}
}

func TestAnotherModelBehindARouter(t *testing.T) {
	_, reply := api.Exchange(t, hi, thoughtful)
	s := api.Serve(t, fakeapi.Response{Body: api.Hello})
	p, err := openai.New(model.Config{Name: "anthropic/x", BaseURL: s.URL + "/", Getenv: func(name string) string { return name }})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := p.Stream(t.Context(), mt.Next(reply, &sdk.Result{}), func(model.Delta) {}); err != nil {
		t.Fatal(err)
	}
	r := s.Requests()[0]
	mt.Equal(t, []string{r.Path, r.Header.Get("Authorization")}, []string{"/v1/chat/completions", ""})
	mt.Equal(t, []int{strings.Count(r.Body, "cache_control"), strings.Count(r.Body, "signature")}, []int{2, 0})
}
