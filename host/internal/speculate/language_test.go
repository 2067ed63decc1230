package speculate

import (
	"testing"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/sdk"
)

func TestTheLanguageIsKnownOnlyWhenNoMoreTextCanChangeIt(t *testing.T) {
	const (
		none    = `{"properties":{"code":{}}}`
		one     = `{"properties":{"language":{"enum":["py"],"default":"py"}}}`
		both    = `{"properties":{"language":{"enum":["js","py"],"default":"js"}}}`
		unknown = "unknown"
	)
	for _, c := range []struct{ schema, arguments, want string }{
		{none, `{"code":"a`, ""},
		{one, `{"code":"a`, "py"},
		{one, `{"language":"js"`, unknown},
		{both, `{"code":"a"`, unknown},
		{both, `{"code":"a"}`, "js"},
		{both, `{"code":"a","language":"py`, unknown},
		{both, `{"code":"a","language":"py"`, "py"},
		{both, `{"code":"a","x":{}`, unknown},
		{both, `{"language":"python","code":"a"}`, unknown},
		{both, `{"language":"","code":"a"}`, unknown},
	} {
		m, known := languagesOf(&pipeline.Tool{Tool: sdk.Tool{InputSchema: []byte(c.schema)}}).manner(decodeIn(t, c.arguments))
		if !known {
			m.Language = unknown
		}
		if m.Language != c.want {
			t.Errorf("%s with the schema %s: the language is %q, want %q", c.arguments, c.schema, m.Language, c.want)
		}
	}
}
