package mcpclient

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func eventsOf(t *testing.T, stream string) (all []string, at cursor) {
	t.Helper()
	for data, err := range at.events(iotest.HalfReader(strings.NewReader(stream))) {
		if err != nil {
			return append(all, err.Error()), at
		}
		all = append(all, string(data))
	}
	return all, at
}

func TestEvents(t *testing.T) {
	for _, c := range []struct {
		stream string
		want   []string
		at     cursor
	}{
		{"\ufeffdata: a\r\ndata:b\r\n\r\n", []string{"a\nb"}, cursor{}},
		{"id: 1\nretry: 500\ndata: \n\n: comment\n\n", nil, cursor{"1", 500 * time.Millisecond}},
		{"event: ping\ndata: a\n\nevent: message\ndata: b\n\ndata: c\n\n", []string{"b", "c"}, cursor{}},
		{"id: 1\ndata: a\n\nid: 2\nretry: soon\ndata: cut short\n", []string{"a"}, cursor{lastID: "1"}},
		{strings.Repeat("data: "+strings.Repeat("x", 1<<20)+"\n", 17) + "\n", []string{errTooLarge.Error()}, cursor{}},
	} {
		if got, at := eventsOf(t, c.stream); !slices.Equal(got, c.want) || at != c.at {
			t.Errorf("%.60q gave %.60q at %v, want %q at %v", c.stream, got, at, c.want, c.at)
		}
	}
}

func FuzzEventsSurviveACut(f *testing.F) {
	f.Add("id: 1\ndata: a\n\nid: 2\ndata: b\ndata: c\n\n", uint(25))
	f.Fuzz(func(t *testing.T, stream string, cut uint) {
		whole, _ := eventsOf(t, stream)
		part, _ := eventsOf(t, stream[:cut%uint(len(stream)+1)])
		if len(part) > len(whole) || !slices.Equal(part, whole[:len(part)]) {
			t.Errorf("a cut stream gave %q, and the whole gave %q", part, whole)
		}
	})
}

func TestArgumentsAreRepeatedInHeaders(t *testing.T) {
	tool := &descriptor{InputSchema: []byte(`{"properties": {
		"n": {"type": "integer", "x-mcp-header": "N"}, "gone": {"type": "string", "x-mcp-header": "Gone"},
		"in": {"properties": {"s": {"type": "string", "x-mcp-header": "S", "default": {"x-mcp-header": ""}}}}}}`)}
	h := http.Header{}
	mirror(h, &outgoing{method: "tools/call", tool: tool, params: []byte(`{"name": "t", "arguments": {"n": 4.2e1, "gone": null, "in": {"s": "a\r\nb"}}}`)})
	want := http.Header{"Mcp-Method": {"tools/call"}, "Mcp-Name": {"t"}, "Mcp-Param-N": {"42"}, "Mcp-Param-S": {"=?base64?YQ0KYg==?="}}
	if !maps.EqualFunc(h, want, slices.Equal) {
		t.Errorf("got %v, want %v", h, want)
	}
}

func TestForbiddenHeaderAnnotations(t *testing.T) {
	for _, schema := range []string{
		`{"type": "string", "x-mcp-header": "A"}`,
		`{"properties": {"a": {"type": "number", "x-mcp-header": "A"}}}`,
		`{"properties": {"a": {"type": "string", "x-mcp-header": "A: b"}}}`,
		`{"properties": {"a": {"type": "string", "x-mcp-header": "A"}, "b": {"type": "string", "x-mcp-header": "a"}}}`,
		`{"anyOf": [{"properties": {"a": {"type": "string", "x-mcp-header": "A"}}}]}`,
		`{"$defs": {"enum": {"type": "string", "x-mcp-header": "A"}}}`,
	} {
		if _, err := mirroredArguments([]byte(schema)); err == nil {
			t.Errorf("%s is accepted", schema)
		}
	}
}
