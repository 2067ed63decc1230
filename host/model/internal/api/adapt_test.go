package api

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk"
)

var schemas = map[string]string{
	`{"type":"object","properties":{"z":{},"a":{"anyOf":[{}]}}}`: `{"type":"object","properties":{"z":{},"a":{"anyOf":[{}]}}}`,

	``:                  `{"properties":{},"type":"object"}`,
	`{"type":"object"}`: `{"properties":{},"type":"object"}`,
	`{"$ref":"#/$defs/a","$defs":{"a":{"$ref":"#/$defs/a","properties":{"n":{"const":9007199254740993}}}}}`: `{"$defs":{"a":{"$ref":"#/$defs/a","properties":{"n":{"const":9007199254740993}}}},"properties":{"n":{"const":9007199254740993}},"type":"object"}`,

	`{"oneOf":[true,{"properties":{"k":{"const":1},"a":{}},"required":["a"]},{"properties":{"k":{"const":2},"a":{ }}}]}`: `{"properties":{"a":{},"k":{"anyOf":[{"const":1},{"const":2}]}},"type":"object"}`,
	`{"required":["b"],"allOf":[{"properties":{"a":{}},"required":["a","b"]}],"anyOf":[{"required":["c"]}]}`:             `{"properties":{"a":{}},"required":["a","b"],"type":"object"}`,
}

func TestTool(t *testing.T) {
	for schema, want := range schemas {
		description, got := Tool(sdk.Tool{Description: "Adds.", InputSchema: []byte(schema)})
		if string(got) != want || strings.Contains(schema, "oneOf") != strings.Contains(description, "oneOf") {
			t.Errorf("%s:\n got %s (%q)\nwant %s", schema, got, description, want)
		}
	}
}

func FuzzTool(f *testing.F) {
	for schema := range schemas {
		f.Add([]byte(schema))
	}
	f.Fuzz(func(t *testing.T, schema []byte) {
		_, adapted := Tool(sdk.Tool{InputSchema: schema})
		if root := decode[object](adapted); string(root["type"]) != `"object"` || root["anyOf"] != nil || root["properties"] == nil {
			t.Errorf("got %s", adapted)
		}
	})
}

func TestWord(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range []string{"", "a_b", "a.b", "a:b", "é", strings.Repeat("x", 41), strings.Repeat("x", 42)} {
		word := Word(s, 40)
		if seen[word] || word == "" || len(word) > 40 || strings.ContainsAny(word, ".:é") || (word == s) != (s == "a_b") {
			t.Errorf("%q became %q", s, word)
		}
		seen[word] = true
	}
}

func TestResultSendsOnlyImagesThatAPIsTake(t *testing.T) {
	picture := func(height int) []byte {
		var b bytes.Buffer
		if err := png.Encode(&b, image.NewGray(image.Rect(0, 0, 1, height))); err != nil {
			t.Fatal(err)
		}
		return b.Bytes()
	}
	res := &sdk.Result{}
	for _, data := range [][]byte{picture(8000), picture(8001), picture(1)[:12], append(picture(1), make([]byte, 4<<20)...), []byte("<svg/>")} {
		res.Attachments = append(res.Attachments, sdk.Attachment{MediaType: "image/jpeg", Data: data})
	}
	if text, images := Result(res, true); len(images) != 1 || images[0].MediaType != "image/png" || strings.Count(text, "cannot be shown") != 4 {
		t.Errorf("got %d images and %q", len(images), text)
	}
}
