package sdk_test

import (
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

type awkward struct {
	Bytes  []byte           `json:"bytes"`
	Number json.Number      `json:"number"`
	Raw    json.RawMessage  `json:"raw"`
	Time   time.Time        `json:"time"`
	Addr   netip.Addr       `json:"addr"`
	Any    any              `json:"any"`
	Point  *point           `json:"point"`
	List   []point          `json:"list"`
	Map    map[string]int   `json:"map"`
	Maps   []map[string]any `json:"maps"`
}

var filled = awkward{
	Bytes: []byte{1}, Number: "9007199254740993", Raw: json.RawMessage(`[{}]`), Time: time.Unix(1, 0).UTC(),
	Addr: netip.IPv6Loopback(), Any: "a", Point: &point{1}, List: []point{{2}}, Map: map[string]int{"a": 1},
	Maps: []map[string]any{{"a": 1}},
}

func onlyTool(t *testing.T, p *sdk.Plugin) manifest.Tool {
	t.Helper()
	report, err := manifest.ParseReport(describe(t, p))
	if err != nil {
		t.Fatal(err)
	}
	return report.Tools[0]
}

// validate uses the host's validator, which is not the library that infers the schemas.
func validate(t *testing.T, raw json.RawMessage, document string) error {
	t.Helper()
	s, err := schema.Compile(raw)
	if err != nil {
		t.Fatalf("%v: %s", err, raw)
	}
	v, err := schema.Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	return s.Validate(v)
}

func TestOutputsMeetTheirSchemas(t *testing.T) {
	for name, p := range map[string]*sdk.Plugin{
		"zero":         returning(awkward{}, nil),
		"filled":       returning(filled, nil),
		"nil pointer":  returning[*awkward](nil, nil),
		"nil map":      returning[map[string]point](nil, nil),
		"nil slice":    returning[[]point](nil, nil),
		"a nested nil": returning([]map[string]int{nil}, nil),
	} {
		t.Run(name, func(t *testing.T) {
			content := sdktest.New(t, p, nil).Call("tool", nil).Content
			if err := validate(t, onlyTool(t, p).OutputSchema, content); err != nil {
				t.Errorf("%s: %v", content, err)
			}
		})
	}
}

func TestInputSchemaAdmitsWhatDecodes(t *testing.T) {
	p := withTool(identity[awkward])
	args, err := json.Marshal(filled)
	if err != nil {
		t.Fatal(err)
	}
	input := onlyTool(t, p).InputSchema
	if err := validate(t, input, string(args)); err != nil {
		t.Error(err)
	}
	if validate(t, input, `{}`) == nil {
		t.Error("no field is required")
	}
	if got := sdktest.New(t, p, nil).Call("tool", filled); got.Content != string(args) {
		t.Errorf("got %+v, want %s", got, args)
	}
}

func TestFreeFormOutputsHaveNoSchema(t *testing.T) {
	for _, p := range []*sdk.Plugin{
		returning("", nil), returning(&sdk.Result{}, nil), returning(json.RawMessage(`1`), nil), returning[any](1, nil),
	} {
		if got := onlyTool(t, p).OutputSchema; got != nil {
			t.Errorf("got the schema %s", got)
		}
	}
}
