package pipeline

import (
	"testing"

	"github.com/frockhost/frockhost/sdk"
)

func TestHooksAreShownWhatTheContentLeavesOut(t *testing.T) {
	image := []sdk.Attachment{{MediaType: "image/png", Data: []byte{0xff, 0xff, 0xff}}}
	for _, tt := range []struct {
		name, original string
		attachments    []sdk.Attachment
		want           string
	}{
		{"text and structure", `{"content": [{"type": "text", "text": "a"}], "structuredContent": {"b": 1}, "isError": false}`, nil, ""},
		{"_meta", `{"content": [], "_meta": {"n": 9223372036854775807}}`, nil, `{"content":[],"_meta":{"n":9223372036854775807}}`},
		{"a block's annotations", `{"content":[{"type":"text","text":"a","annotations":{}}]}`, nil, `{"content":[{"type":"text","text":"a","annotations":{}}]}`},
		{"an unknown block", `{"content":[{"type":"note","text":"a"}]}`, nil, `{"content":[{"type":"note","text":"a"}]}`},
		{"a repeated member", `{"content":[{"type":"text","text":"a","text":"b"}]}`, nil, `{"content":[{"type":"text","text":"a","text":"b"}]}`},
		{"a name in capitals", `{"Content":[]}`, nil, `{"Content":[]}`},
		{"needless escapes", `{"_meta":"\u006b\u0065y"}`, nil, `{"_meta":"key"}`},
		{"an attachment", `{"content":[{"type":"image","data":"\/\/\/\/"}]}`, image, `{"content":[{"type":"image","data":""}]}`},
		{"data that is no attachment", `{"content":[{"type":"image","data":"AAAA"}]}`, image, `{"content":[{"type":"image","data":"AAAA"}]}`},
		{"a broken document", `{"_meta":"a`, nil, `{"_meta":"a`},
	} {
		if got := unshown(&sdk.Result{MCP: []byte(tt.original), Attachments: tt.attachments}); string(got) != tt.want {
			t.Errorf("%s: hooks are shown %s, want %s", tt.name, got, tt.want)
		}
	}
}
