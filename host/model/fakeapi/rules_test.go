package fakeapi_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
)

func pngOf(width int) string {
	var b bytes.Buffer
	if err := png.Encode(&b, image.NewGray(image.Rect(0, 0, width, 1))); err != nil {
		panic(err)
	}
	return base64.StdEncoding.EncodeToString(b.Bytes())
}

const schema = `{"type":"object","properties":{"n":{"type":"integer"}}}`

var (
	icon      = pngOf(1)
	wideBlock = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + pngOf(2001) + `"}},`

	// first holds a valid first request to each API. It lacks its last two characters, so that a test can add messages.
	first = map[fakeapi.API]string{
		fakeapi.Anthropic: `{"model":"m","max_tokens":99,"stream":true,"system":"Be brief.","tools":[{"name":"add","input_schema":` + schema + `}],
			"messages":[{"role":"user","content":"Hi"}`,
		fakeapi.Chat: `{"model":"m","max_tokens":99,"stream":true,"tools":[{"type":"function","function":{"name":"add","parameters":` + schema + `}}],
			"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}`,
		fakeapi.Responses: `{"model":"m","max_output_tokens":99,"stream":true,"store":false,"include":["reasoning.encrypted_content"],"instructions":"Be brief.",
			"tools":[{"type":"function","name":"add","parameters":` + schema + `}],"input":[{"role":"user","content":"Hi"}`,
	}
	// step holds what a reply with thinking and a call, and then a result with an image, add to the first request.
	step = map[fakeapi.API]string{
		fakeapi.Anthropic: `,{"role":"assistant","content":[{"type":"thinking","thinking":"Hm","signature":"SEAL"},{"type":"tool_use","id":"c","name":"add","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","is_error":false,"content":[{"type":"text","text":"3"},
			{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + icon + `"}}]}]}`,
		fakeapi.Chat: `,{"role":"assistant","content":"","tool_calls":[{"id":"c","type":"function","function":{"name":"add","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"c","content":"3"},{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,` + icon + `"}}]}`,
		fakeapi.Responses: `,{"type":"reasoning","id":"rs_0_0","summary":[],"encrypted_content":"SEAL"},
			{"type":"function_call","id":"fc_0_1_after_rs_0_0","call_id":"c","name":"add","arguments":"{}"},
			{"type":"function_call_output","call_id":"c","output":[{"type":"input_text","text":"3"},{"type":"input_image","image_url":"data:image/png;base64,` + icon + `"}]}`,
	}
	paths = map[fakeapi.API]string{fakeapi.Anthropic: "/v1/messages", fakeapi.Chat: "/chat/completions", fakeapi.Responses: "/responses"}
)

func post(t *testing.T, s *fakeapi.Server, api fakeapi.API, body string) io.Reader {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+paths[api], strings.NewReader(body+"]}"))
	if err != nil {
		t.Fatal(err)
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Anthropic-Version": {"2023-06-01"}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { res.Body.Close() })
	return res.Body
}

func text(t *testing.T, r io.Reader) string {
	t.Helper()
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// second returns a valid second request, with the signature that a fake has given its thinking.
func second(t *testing.T, api fakeapi.API) string {
	s := fakeapi.Start(t, api, fakeapi.Script(fakeapi.Reply{Thinking: "Hm", Text: "So"}), fakeapi.Options{})
	seal := regexp.MustCompile(`[0-9a-f]{64}`).FindString(text(t, post(t, s, api, first[api])))
	return first[api] + strings.Replace(step[api], "SEAL", seal, 1)
}

func TestTheModelSeesTheSameRequestInEachAPI(t *testing.T) {
	for _, api := range fakeapi.All {
		s := fakeapi.Start(t, api, fakeapi.ScriptFunc(func(req *model.Request) fakeapi.Reply {
			m := req.Messages
			got := fmt.Sprintln(req.System, req.MaxTokens, req.Tools[0].Name, m[0].Text, m[1].Calls[0].Name, m[2].CallID, m[2].Result.Content)
			if want := "Be brief. 99 add Hi add c 3\n"; got != want {
				t.Errorf("%s: got %q, want %q", api, got, want)
			}
			return fakeapi.Reply{Text: "fine"}
		}), fakeapi.Options{})
		if got := text(t, post(t, s, api, second(t, api))); !strings.Contains(got, "fine") {
			t.Errorf("%s answered %s", api, got)
		}
	}
}

// Each case changes one thing in the request that the test above shows to be accepted, or in the fake's options.
func TestRulesAreKept(t *testing.T) {
	type options = fakeapi.Options
	anthropic, chat, responses := fakeapi.All[:1], fakeapi.All[1:2], fakeapi.All[2:]
	all, openAI := fakeapi.All, fakeapi.All[1:]
	for _, c := range []struct {
		apis           []fakeapi.API
		old, new, says string
		opts           options
	}{
		{apis: all, opts: options{Key: "k"}, says: "key"},
		{apis: all, opts: options{Headers: []string{"X-Workspace"}}, says: "x-workspace is required"},
		{apis: all, opts: options{Blind: true}, says: "image"},
		{apis: all, opts: options{MaxOutput: 98}, says: "max_tokens"},
		{apis: anthropic, opts: options{ContextWindow: 9}, says: "prompt is too long"},
		{apis: openAI, opts: options{ContextWindow: 9}, says: "exceeds the context window"},
		{apis: all, old: icon, new: icon[:len(icon)-24], says: "image"},
		{apis: all, old: `"name":"add"`, new: `"name":"a b"`, says: "pattern"},
		{apis: all, old: `{"type":"integer"}`, new: `{"type":"array","items":[{}]}`, says: "schema"},
		{apis: all, old: `"type":"object"`, new: `"type":"object","anyOf":[{}]`, says: "at the top level"},

		{apis: anthropic, old: `"Hi"`, new: `"Ho"`, says: "messages.1.content.0: Invalid `signature`"},
		{apis: anthropic, old: "brief", new: "long", says: "bound to a different conversation"},
		{apis: anthropic, old: "integer", new: "number", says: "bound to a different conversation"},
		{apis: anthropic, old: `"Hm"`, new: `"Ha"`, says: "Invalid `signature`"},
		{apis: anthropic, old: `"n":`, new: `"$n":`, says: "Property keys should match"},
		{apis: anthropic, old: `"is_error":false`, new: `"is_error":true`, says: "all content must be type `text`"},
		{apis: anthropic, old: "image/png", new: "image/gif", says: "does not match the provided media type"},
		{apis: anthropic, old: icon, new: pngOf(8001), says: "8000 pixels"},
		{apis: anthropic, old: `{"type":"image"`, new: strings.Repeat(wideBlock, 20) + `{"type":"image"`, says: "2000 pixels"},
		{apis: anthropic, old: `{"type":"image"`, new: wideBlock + `{"type":"image"`, opts: options{MaxImages: 1}, says: "2 images > 1"},
		{apis: anthropic, old: `"tool_use_id":"c"`, new: `"tool_use_id":"d"`, says: "unexpected `tool_use_id`"},
		{apis: anthropic, old: `{"type":"tool_result"`, new: `{"type":"text","text":"So"},{"type":"tool_result"`, says: "without `tool_result` blocks"},
		{apis: anthropic, old: `"text":"3"`, new: `"text":" "`, says: "non-whitespace text"},
		{apis: anthropic, old: `"stream"`, new: `"effort":"low","stream"`, says: "effort: Extra inputs"},

		{apis: openAI, old: `{"type":"integer"}`, new: `{"anyOf":[{"type":"array"}]}`, says: "missing items"},
		{apis: openAI, old: `{"type":"integer"}`, new: `{"pattern":"^(?!a)"}`, says: "lookaround"},
		{apis: openAI, old: `"tools":[`, new: `"tools":[` + strings.Repeat("{},", 128), says: "maximum length 128"},

		{apis: chat, old: `"m"`, new: `"gpt-6.2-sol"`, says: "use /v1/responses"},
		{apis: chat, old: `"m"`, new: `"o3"`, says: "max_completion_tokens"},
		{apis: chat, old: `"tool_call_id":"c"`, new: `"tool_call_id":"d"`, says: "must be a response to a preceding message"},
		{apis: chat, old: `{"role":"tool","tool_call_id":"c","content":"3"},`, says: "did not have response messages: c"},
		{apis: chat, opts: options{Vendor: fakeapi.DeepSeek}, says: "must be passed back"},
		{apis: chat, old: `"content":"",`, new: `"reasoning_content":"",`, opts: options{Vendor: fakeapi.Groq}, says: "is unsupported"},

		{apis: responses, old: `"store":false,`, says: "Store must be set to false"},
		{apis: responses, old: `"encrypted_content":`, new: `"status":`, says: "Items are not persisted"},
		{apis: responses, old: `"m"`, new: `"other"`, says: "could not be verified"},
		{apis: responses, old: `"m"`, new: `"gpt-4o"`, says: "Encrypted content is not supported"},
		{apis: responses, old: `"id":"rs_0_0"`, new: `"id":"rs_9"`, says: "without its required 'reasoning' item"},
		{apis: responses, old: `{"type":"function_call",`, new: `{"role":"user","content":"So"},{"type":"function_call",`, says: "required following item"},
		{apis: responses, old: `"summary":[],`, says: "'input[1].summary'"},
		{apis: responses, old: `"call_id":"c"`, new: `"call_id":"d"`, says: "No tool call found"},
		{apis: responses, old: `"type":"function_call_output"`, new: `"role":"user","content":"So"`, says: "No tool output found"},
		{apis: responses, old: "max_output_tokens", new: "max_tokens", says: "Unknown parameter: 'max_tokens'"},
	} {
		for _, api := range c.apis {
			s := fakeapi.Start(t, api, fakeapi.Script(fakeapi.Reply{Text: "fine"}), c.opts)
			answer := text(t, post(t, s, api, strings.Replace(second(t, api), c.old, c.new, 1)))
			if refusals := s.Refusals(); len(refusals) != 1 || !strings.Contains(refusals[0].Message, c.says) {
				t.Errorf("%s, with %.40s: got %.200s, want %q", api, cmp.Or(c.new, c.old), answer, c.says)
			}
		}
	}
}
