package modeltest

import (
	"encoding/base64"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// Tools holds one tool, named add, for requests that must offer some.
var Tools = []sdk.Tool{{Name: "add", InputSchema: []byte(`{"type":"object"}`)}}

// Image is a GIF of one pixel, and ImageBase64 is its content as it is sent.
var (
	Image       = sdk.Attachment{MediaType: "image/gif", Data: []byte("GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;")}
	ImageBase64 = base64.StdEncoding.EncodeToString(Image.Data)
)

// User returns a user's message with this text.
func User(text string) model.Message {
	return model.Message{Message: sdk.Message{Role: sdk.RoleUser, Text: text}}
}

// Step returns the messages that a reply adds to a conversation: the assistant's message, and then the same
// result for each of its calls.
func Step(reply *model.Reply, result *sdk.Result) []model.Message {
	step := []model.Message{{Message: sdk.Message{Role: sdk.RoleAssistant, Text: reply.Text}, Native: reply.Native}}
	for _, c := range reply.Calls {
		step[0].Calls = append(step[0].Calls, sdk.Call{ID: c.ID, Name: c.Name, Arguments: []byte(c.Arguments)})
		step = append(step, model.Message{Message: sdk.Message{Role: sdk.RoleTool, CallID: c.ID, Result: result}})
	}
	return step
}

// Next returns the request that would follow if the model gave this reply to the prompt "Hi", and each of its
// calls had this result.
func Next(reply *model.Reply, result *sdk.Result) *model.Request {
	return &model.Request{Tools: Tools, Messages: append([]model.Message{User("Hi")}, Step(reply, result)...)}
}

// TestAnyHistory checks that the provider makes a valid request of any conversation, however awkward. native
// is the native data of one of the provider's own replies.
func (a API) TestAnyHistory(t *testing.T, native *model.Native) {
	text := rapid.SampledFrom([]string{"", " \n", "é", "some text"})
	natives := rapid.SampledFrom([]*model.Native{nil, native, {Provider: a.Name, Data: []byte(`[]`)}, {Provider: "other", Data: native.Data}})
	requests := rapid.Custom(func(t *rapid.T) *model.Request {
		req := &model.Request{System: text.Draw(t, "system"), Messages: []model.Message{User(text.Draw(t, "prompt"))}}
		if rapid.Bool().Draw(t, "tools") {
			req.Tools = Tools
		}
		for i := range rapid.IntRange(0, 6).Draw(t, "steps") {
			if rapid.Bool().Draw(t, "user") {
				req.Messages = append(req.Messages, User(text.Draw(t, "text")))
				continue
			}
			reply := &model.Reply{Text: text.Draw(t, "text"), Native: natives.Draw(t, "native")}
			for j := range rapid.IntRange(0, 3).Draw(t, "calls") {
				reply.Calls = append(reply.Calls, model.Call{
					ID:        fmt.Sprintf("functions.add:%d:%d", i, j),
					Name:      rapid.SampledFrom([]string{"add", "", "no such"}).Draw(t, "name"),
					Arguments: rapid.SampledFrom([]string{"", `{"a":1}`, `{"a`, `[]`}).Draw(t, "arguments"),
				})
			}
			result := &sdk.Result{Content: text.Draw(t, "result"), Attachments: rapid.SliceOfN(rapid.Just(Image), 0, 2).Draw(t, "images")}
			req.Messages = append(req.Messages, Step(reply, result)...)
		}
		return req
	})
	for seed := range 150 {
		req := requests.Example(seed)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			a.Exchange(t, req, a.Hello)
			Equal(t, req, requests.Example(seed))
		})
	}
}
