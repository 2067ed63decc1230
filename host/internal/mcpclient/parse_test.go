package mcpclient

import (
	"bufio"
	"context"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

func TestEveryToolGetsANameOfItsOwn(t *testing.T) {
	long := strings.Repeat("x", 100)
	var all []descriptor
	for _, name := range []string{"a.b", "a_b", "a/b", "c.d", "3d", "", "é", long, long + "y"} {
		all = append(all, descriptor{Name: name})
	}
	c := catalogOf(all)
	if len(c.listed) != len(all) || c.listed["a_b"].Name != "a_b" || c.listed["c_d"].Name != "c.d" || c.listed["tool_3d"].Name != "3d" {
		t.Errorf("the names are %v", c.listed)
	}
	slices.Reverse(all)
	for name, own := range catalogOf(all).listed {
		if !manifest.ValidToolName(name) || c.listed[name].Name != own.Name {
			t.Errorf("%q is named %q, which is invalid or depends on the order", own.Name, name)
		}
	}
}

func TestASchemaGainsOnlyItsType(t *testing.T) {
	for given, want := range map[string]string{
		`null`:                         `{"type":"object"}`,
		`{ }`:                          `{"type":"object"}`,
		`{"maximum":9007199254740993}`: `{"type":"object","maximum":9007199254740993}`,
		`{"type":"string"}`:            `{"type":"string"}`,
		`[]`:                           `[]`,
	} {
		if got := string(objectSchema(jsontext.Value(given))); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

func TestALongLineIsCutToItsEnds(t *testing.T) {
	filler := strings.Repeat("x", maxLine)
	in := bufio.NewReader(strings.NewReader(filler + "\r\n" + `{"jsonrpc":"2.0","id":4,"result":"` + filler + "\"}\n"))
	if line, cut, _ := readLine(in); cut || len(line) != maxLine+2 {
		t.Errorf("a line at the limit has %d bytes, cut: %t", len(line), cut)
	}
	ends, cut, _ := readLine(in)
	if !cut || len(ends) != 2*edge {
		t.Fatalf("a line over the limit has %d bytes, cut: %t", len(ends), cut)
	}
	c, answered := newRPC(newStdio(), func([]byte) {}, nil), make(chan answer, 1)
	c.pending[4] = answered
	c.oversized(ends)
	if len(answered) == 0 || wire.CodeOf((<-answered).err) != wire.CodeTooLarge {
		t.Error("its call did not fail as too large")
	}
}

func TestAListIsBounded(t *testing.T) {
	for n, ok := range map[int]bool{maxElements: true, maxElements + 1: false} {
		var l list[block]
		if err := json.Unmarshal([]byte("["+strings.Repeat("{},", n-1)+"{}]"), &l); (err == nil) != ok {
			t.Errorf("%d elements: %v", n, err)
		}
	}
}

func FuzzServerOutput(f *testing.F) {
	f.Add(`x{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"image","data":"AA=="}],"structuredContent":{"a":1}}}`)
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a.b","inputSchema":{"a":1}}]}}` + "\n" + `{"jsonrpc":"2.0","id":"a","method":"ping"}`)
	f.Fuzz(func(t *testing.T, output string) {
		a, answered := newAdapter(context.Background(), Pin{}, newStdio(), func([]byte) {}), make(chan answer, 1)
		defer a.conn.Close(nil)
		a.rpc.pending[1] = answered
		a.rpc.readLines(strings.NewReader(output))
		if len(answered) == 0 {
			return
		}
		var both struct {
			result
			Tools list[descriptor] `json:"tools"`
		}
		if json.Unmarshal((<-answered).result, &both, lenient) != nil {
			return
		}
		if res, err := both.convert(); err == nil && res.GetIsJson() && !jsontext.Value(res.GetContent()).IsValid(lenient) {
			t.Errorf("%q is not JSON", res.GetContent())
		}
		for _, tool := range catalogOf(both.Tools).tools {
			if !manifest.ValidToolName(tool.Name) || !jsontext.Value(tool.InputSchema).IsValid(lenient) {
				t.Errorf("a manifest cannot hold %q with %s", tool.Name, tool.InputSchema)
			}
		}
	})
}
