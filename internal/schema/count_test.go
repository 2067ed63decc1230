package schema

import (
	"testing"

	"github.com/go-json-experiment/json"
)

func count(v any) int {
	n := 1
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			n += count(element)
		}
	case map[string]any:
		for _, member := range v {
			n += count(member)
		}
	}
	return n
}

func FuzzExceeds(f *testing.F) {
	for _, seed := range []string{`0`, `[ ]`, `[[[]]]`, `{"a,":[1, {}, "\",[", "\\"], "b":{"c":null}}`, `["\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var v any
		if json.Unmarshal(data, &v) != nil {
			ExceedsValues(data, len(data)/2) // Invalid JSON has no right count, but must not cause a panic.
		} else if n := count(v); ExceedsValues(data, n) || !ExceedsValues(data, n-1) {
			t.Errorf("%s is not counted as %d values", data, n)
		}
	})
}
