package api_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/anthropic"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	"github.com/frockhost/frockhost/host/model/internal/api"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/sdk"
)

// A client is a provider in front of a strict fake. It keeps mends as the host does.
type client struct {
	provider model.Provider
	mends    model.Mends
	// seen is the last request that passed the fake's own rules.
	seen *model.Request
}

// connect starts a fake whose model answers with play, or says "ok" if play gives no reply.
func connect(t testing.TB, which fakeapi.API, opts fakeapi.Options, play func(*model.Request) fakeapi.Reply) *client {
	c := &client{}
	s := fakeapi.Start(t, which, fakeapi.ScriptFunc(func(req *model.Request) (reply fakeapi.Reply) {
		c.seen = req
		if play != nil {
			reply = play(req)
		}
		if reply.Err == nil {
			reply.Text = cmp.Or(reply.Text, "ok")
		}
		return reply
	}), opts)
	factory, config := openai.New, model.Config{Name: "m", BaseURL: s.URL, API: string(which)}
	if which == fakeapi.Anthropic {
		factory, config.API = anthropic.New, ""
	}
	var err error
	c.provider, err = factory(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// ask sends req until it is accepted, which must take exactly so many refusals.
func (c *client) ask(t testing.TB, req *model.Request, refusals int) *model.Reply {
	t.Helper()
	for ; ; refusals-- {
		req.Mends = c.mends
		reply, err := c.provider.Stream(t.Context(), req, func(model.Delta) {})
		failure, _ := errors.AsType[*model.Error](err)
		switch {
		case err == nil && refusals == 0:
			return reply
		case failure == nil || refusals == 0 || failure.Mend.Name == "" || slices.Contains(c.mends, failure.Mend):
			t.Fatalf("with %d refusals to come and the mends %v: %v", refusals, c.mends, err)
		}
		c.mends = append(c.mends, failure.Mend)
	}
}

func imagesIn(req *model.Request) (images [][]byte) {
	for _, m := range req.Messages {
		if m.Result != nil {
			for _, a := range m.Result.Attachments {
				images = append(images, a.Data)
			}
		}
	}
	return images
}

func (c *client) sees(t *testing.T, want ...[]byte) {
	t.Helper()
	if got := imagesIn(c.seen); !reflect.DeepEqual(got, want) {
		t.Errorf("the model saw %d images, and not the %d expected", len(got), len(want))
	}
}

func forEachAPI(t *testing.T, test func(*testing.T, fakeapi.API)) {
	for _, which := range fakeapi.All {
		t.Run(string(which), func(t *testing.T) { test(t, which) })
	}
}

var one, two, unreadable = api.Encoded("png", 1, 1), api.Encoded("png", 2, 2), api.Encoded("png", 3, 3)

// refusing returns a model that fails with e whenever it is sent the image named unreadable.
func refusing(e fakeapi.Error) func(*model.Request) fakeapi.Reply {
	return func(req *model.Request) fakeapi.Reply {
		if slices.ContainsFunc(imagesIn(req), func(data []byte) bool { return slices.Equal(data, unreadable) }) {
			return fakeapi.Reply{Err: &e}
		}
		return fakeapi.Reply{}
	}
}

func TestAnImageThatIsRefusedIsLeftOutAloneAndForGood(t *testing.T) {
	forEachAPI(t, func(t *testing.T, which fakeapi.API) {
		for _, e := range []fakeapi.Error{
			{Message: "Could not process image"},
			{Message: "You uploaded an unsupported image. Please make sure your image has one of the following formats"},
			{Message: "This model does not support image format png"},
			{Status: 500, Type: "server_error", Message: "Failed to load image or audio file"},
		} {
			c := connect(t, which, fakeapi.Options{}, refusing(e))
			c.ask(t, api.Showing([][]byte{one}, [][]byte{one, unreadable}), 1)
			c.sees(t, one, one)
			c.ask(t, api.Showing([][]byte{one}, [][]byte{one, unreadable}, [][]byte{unreadable, two}), 0)
			c.sees(t, one, one, two)
		}
	})
}

func TestImagesThatAreRefusedTogetherCanBeFetchedAgain(t *testing.T) {
	forEachAPI(t, func(t *testing.T, which fakeapi.API) {
		c := connect(t, which, fakeapi.Options{}, refusing(fakeapi.Error{Message: "Could not process image"}))
		c.ask(t, api.Showing([][]byte{one}, [][]byte{unreadable, two}), 1)
		c.sees(t, one)
		c.ask(t, api.Showing([][]byte{one}, [][]byte{unreadable, two}, [][]byte{two}), 0)
		c.sees(t, one, two)
	})
}

func TestARefusalThatNamesAPlaceCostsOnlyTheImageThere(t *testing.T) {
	for which, e := range map[fakeapi.API]fakeapi.Error{
		fakeapi.Anthropic: {Message: "messages.2.content.1.tool_result.content.1.image.source.base64.data: not valid"},
		fakeapi.Chat:      {Message: "Invalid image.", Param: "messages[5].content[3].image_url.url"},
		fakeapi.Responses: {Message: "Invalid 'input[5].output[1].image_url'."},
	} {
		c := connect(t, which, fakeapi.Options{}, refusing(e))
		c.ask(t, api.Showing([][]byte{one, unreadable, two}), 1)
		c.sees(t, one, two)
	}
}

func TestOneRefusalTeachesHowManyImagesAServerTakes(t *testing.T) {
	forEachAPI(t, func(t *testing.T, which fakeapi.API) {
		for _, opts := range []fakeapi.Options{{Blind: true}, {MaxImages: 1}, {MaxImages: 3}} {
			c := connect(t, which, opts, nil)
			c.ask(t, api.Showing([][]byte{one, one, one, one, two}), 1)
			if got := imagesIn(c.seen); len(got) != opts.MaxImages || len(got) > 0 && !slices.Equal(got[len(got)-1], two) {
				t.Errorf("%+v: the model saw %d images", opts, len(got))
			}
			c.ask(t, api.Showing([][]byte{one, one, one, one, two}, [][]byte{two, unreadable}), 0)
		}
	})
}

func TestARequestThatIsTooLargeForAProxyLosesItsHeavyImages(t *testing.T) {
	heavy := slices.Concat(one, make([]byte, 50_000))
	forEachAPI(t, func(t *testing.T, which fakeapi.API) {
		c := connect(t, which, fakeapi.Options{}, func(req *model.Request) fakeapi.Reply {
			if len(slices.Concat(imagesIn(req)...)) > 40_000 {
				return fakeapi.Reply{Err: &fakeapi.Error{Status: 413, Message: "Request Entity Too Large"}}
			}
			return fakeapi.Reply{}
		})
		c.ask(t, api.Showing([][]byte{heavy}), 1)
		c.ask(t, api.Showing([][]byte{heavy}, [][]byte{two}), 0)
		c.sees(t, two)
	})
}

func TestAFailureThatOnlyMentionsImagesOrSchemasIsNotMended(t *testing.T) {
	for _, e := range []fakeapi.Error{
		{Status: 429, Type: "rate_limit_error", Message: "Rate limit reached on input-images per min: Limit 5"},
		{Status: 404, Type: "not_found_error", Message: "model: image-reader"},
		{Message: "tools.0.custom.new_field: Extra inputs are not permitted"},
	} {
		c := connect(t, fakeapi.Anthropic, fakeapi.Options{}, refusing(e))
		_, err := c.provider.Stream(t.Context(), api.Showing([][]byte{unreadable}), func(model.Delta) {})
		if failure, ok := errors.AsType[*model.Error](err); !ok || failure.Mend.Name != "" {
			t.Errorf("%s: got %#v", e.Message, err)
		}
	}
}

func TestOnlyAnthropicGetsNoImageWithAnError(t *testing.T) {
	forEachAPI(t, func(t *testing.T, which fakeapi.API) {
		c, req := connect(t, which, fakeapi.Options{}, nil), api.Showing([][]byte{one})
		req.Messages[2].Result.IsError = true
		c.ask(t, req, 0)
		if n := len(imagesIn(c.seen)); n == 0 != (which == fakeapi.Anthropic) {
			t.Errorf("the model saw %d images", n)
		}
	})
}

func offering(schemas ...string) *model.Request {
	req := api.Showing()
	req.Tools = nil
	for i, s := range schemas {
		req.Tools = append(req.Tools, sdk.Tool{Name: fmt.Sprint("t", i), InputSchema: []byte(s)})
	}
	return req
}

func TestRenamedArgumentsAreMappedBackAndForward(t *testing.T) {
	const written, meant = `{"n":9007199254740993,"_filter":{"_filter":1}}`, `{"n":9007199254740993,"$filter":{"_filter":1}}`
	c := connect(t, fakeapi.Anthropic, fakeapi.Options{}, func(*model.Request) fakeapi.Reply {
		return fakeapi.Reply{Calls: []model.Call{{Name: "t0", Arguments: written}}}
	})
	req := offering(`{"type":"object","properties":{"$filter":{}}}`)
	call := c.ask(t, req, 0).Calls[0]
	req.Messages = append(req.Messages,
		model.Message{Message: sdk.Message{Role: sdk.RoleAssistant, Calls: []sdk.Call{{ID: call.ID, Name: call.Name, Arguments: []byte(call.Arguments)}}}},
		model.Message{Message: sdk.Message{Role: sdk.RoleTool, CallID: call.ID}})
	c.ask(t, req, 0)
	if kept, sent := req.Messages[1].Calls[0].Arguments, c.seen.Messages[1].Calls[0].Arguments; string(kept) != meant || string(sent) != written {
		t.Errorf("the host has %s, and the model is sent %s", kept, sent)
	}
}

func TestAToolThatIsRefusedGetsThePlainestSchemaAndIsThenLeftOut(t *testing.T) {
	const good, odd = `{"type":"object","properties":{"a":{"minimum":1}}}`, `{"type":"object","properties":{"when":{"type":"string","format":"odd"}}}`
	const plain = `{"type":"object","properties":{"when":{"type":"string"}}}`
	for which, e := range map[fakeapi.API]fakeapi.Error{
		fakeapi.Anthropic: {Message: "tools.1.custom.input_schema: JSON schema is invalid"},
		fakeapi.Chat:      {Message: "Invalid schema for function 't1': no"},
		fakeapi.Responses: {Message: "Invalid JSON schema.", Param: "tools[1].parameters"},
	} {
		for i, hated := range []string{"odd", "when"} {
			c := connect(t, which, fakeapi.Options{}, func(req *model.Request) fakeapi.Reply {
				if len(req.Tools) > 1 && strings.Contains(string(req.Tools[1].InputSchema), hated) {
					return fakeapi.Reply{Err: &e}
				}
				return fakeapi.Reply{}
			})
			c.ask(t, offering(good, odd), i+1)
			c.ask(t, offering(good, odd), 0)
			got := c.seen.Tools
			if len(got) != 2-i || string(got[0].InputSchema) != good || i == 0 && (string(got[1].InputSchema) != plain || !strings.Contains(got[1].Description, "odd")) {
				t.Errorf("%s refuses %q, and got %+v", which, hated, got)
			}
			c.ask(t, offering(good, good), 0)
			if got := c.seen.Tools; len(got) != 2 || string(got[1].InputSchema) != good {
				t.Errorf("%s: the tool was mended, and the model got %+v", which, got)
			}
		}
	}
}

func TestARefusalThatNamesNoToolMakesEverySchemaPlain(t *testing.T) {
	c := connect(t, fakeapi.Chat, fakeapi.Options{}, func(req *model.Request) fakeapi.Reply {
		if slices.ContainsFunc(req.Tools, func(t sdk.Tool) bool { return strings.Contains(string(t.InputSchema), "odd") }) {
			return fakeapi.Reply{Err: &fakeapi.Error{Status: 500, Type: "server_error", Message: "JSON schema conversion failed"}}
		}
		return fakeapi.Reply{}
	})
	c.ask(t, offering(`{"properties":{"a":{"format":"odd"}}}`, `{"properties":{"b":{"title":"odd"}}}`), 1)
}

// drawSchema draws a subschema that mixes the keywords of every draft.
func drawSchema(t *rapid.T, depth int) any {
	from := func(values ...any) any { return rapid.SampledFrom(values).Draw(t, "value") }
	sub := func() any { return drawSchema(t, depth-1) }
	named := func(names ...any) any {
		return map[string]any{from(names...).(string): sub(), from(names...).(string): sub()}
	}
	if depth == 0 {
		return from(true, map[string]any{}, map[string]any{"type": "array"}, map[string]any{"pattern": "(?!a)b"}, map[string]any{"$ref": "#"})
	}
	s := map[string]any{}
	for range rapid.IntRange(1, 4).Draw(t, "keywords") {
		switch k := from("type", "properties", "properties", "items", "prefixItems", "additionalItems", "anyOf", "allOf", "not", "if", "pattern",
			"patternProperties", "dependencies", "exclusiveMinimum", "nullable", "required", "$ref", "id", "deprecated", "additionalProperties").(string); k {
		case "type":
			s[k] = from("array", "object", []any{"array", "null"})
		case "properties", "dependencies":
			s[k] = named("a", "_a", "$a", "", "a b", "items", "é", strings.Repeat("n", 70))
		case "patternProperties":
			s[k] = named("^a", "^(?!a)")
		case "items":
			s[k] = from(sub(), []any{sub(), false}, false)
		case "prefixItems", "anyOf", "allOf":
			s[k] = []any{sub(), sub()}
		case "pattern":
			s[k] = from("^a$", "(?<=a)b", `\p{L}`)
		case "exclusiveMinimum":
			s[k], s["minimum"] = from(true, 3), 1
		case "nullable", "deprecated":
			s[k] = from(true, true, "yes")
		case "required":
			s[k] = []any{from("a", "$a")}
		case "$ref":
			s[k] = from("#/definitions/d", "#/definitions/e/items/0")
		case "id":
			s[k] = "#here"
		default:
			s[k] = sub()
		}
	}
	return s
}

var schemas = rapid.Custom(func(t *rapid.T) []byte {
	root := drawSchema(t, 2).(map[string]any)
	root["type"] = "object"
	root["definitions"] = map[string]any{"d": drawSchema(t, 1), "e": map[string]any{"items": []any{map[string]any{"type": "array"}}}}
	if draft := rapid.SampledFrom([]string{"", "04", "07", "07"}).Draw(t, "draft"); draft != "" {
		root["$schema"] = "http://json-schema.org/draft-" + draft + "/schema#"
	}
	raw, _ := json.Marshal(root)
	return raw
})

// FuzzEveryAPITakesASchemaThatTheHostTakes is also a seeded property test, since its corpus is drawn.
func FuzzEveryAPITakesASchemaThatTheHostTakes(f *testing.F) {
	for seed, found := 0, 0; found < 100; seed++ {
		raw := schemas.Example(seed)
		if _, err := schema.CompileForServer(raw); err == nil {
			f.Add(raw)
			found++
		}
	}
	var clients []*client
	for _, which := range fakeapi.All {
		clients = append(clients, connect(f, which, fakeapi.Options{}, nil))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if _, err := schema.CompileForServer(raw); err != nil {
			return
		}
		for _, c := range clients {
			c.ask(t, offering(string(raw)), 0)
		}
		// The fakes do not follow references, and the host's compiler does.
		sent := clients[0].seen.Tools[0].InputSchema
		if _, err := schema.Compile(sent); err != nil && strings.Contains(err.Error(), "invalid schema") {
			t.Errorf("%s became %s: %v", raw, sent, err)
		}
	})
}
