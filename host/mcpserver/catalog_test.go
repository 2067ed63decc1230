package mcpserver

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/frockhost/frockhost/internal/schema"
)

func FuzzSpellOutBooleans(f *testing.F) {
	f.Add(`{"properties":{"a":true, "b" : false,"c":{"default":true},"":true},"additionalProperties":false}`)
	f.Add(`{"\u0070roperties":{"properties":true},"$defs":{"properties":{"a":true}}}`)
	f.Fuzz(func(t *testing.T, raw string) {
		decode := func(data []byte) (root map[string]any) {
			dec := json.NewDecoder(bytes.NewReader(data))
			dec.UseNumber()
			if dec.Decode(&root) != nil {
				return nil
			}
			return root
		}
		got, want := spellOutBooleans([]byte(raw)), decode([]byte(raw))
		properties, ok := want["properties"].(map[string]any)
		if _, err := schema.Parse([]byte(raw)); err != nil || !ok {
			return
		}
		for name, property := range properties {
			switch property {
			case true:
				properties[name] = map[string]any{}
			case false:
				properties[name] = map[string]any{"not": map[string]any{}}
			}
		}
		if !reflect.DeepEqual(decode(got), want) {
			t.Errorf("%s became %s", raw, got)
		}
	})
}
