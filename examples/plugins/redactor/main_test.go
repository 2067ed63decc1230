package main

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

// Made-up secrets are put together here, so that scanners do not report this file.
var (
	filler = strings.Repeat("a1B2", 10)
	token  = "ghp_" + filler
	pem    = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + filler
)

var patterns = []string{`acme_[0-9a-f]{8}`, `sid=(?P<secret>\w+)|anonymous`, `\b4\d{15}\b`, `from.*to`, `to-\w+`, `z*`}

func redacted(t *testing.T, res sdk.Result) sdk.Result {
	t.Helper()
	h := sdktest.New(t, newPlugin(), &sdktest.Options{Config: config{Patterns: patterns}})
	got, err := h.PostExecute("read_file", nil, res)
	if err != nil {
		t.Fatal(err)
	}
	return *got
}

func TestAMaskIsNotWrittenBack(t *testing.T) {
	h := sdktest.New(t, newPlugin(), nil)
	for arguments, denied := range map[string]bool{
		`{"content":"key: [REDACTED]\n"}`:            true,
		`{"n":1e999,"a":{"\u005bREDACTED]#1":0}}`:    true,
		`{"old_text":"port: 1","new_text":"\u0032"}`: false,
		`{"content":"REDACTED"}`:                     false,
	} {
		ev, err := h.PreExecute("write_file", arguments)
		if err != nil || ev.Denied != denied || denied && !strings.Contains(ev.Reason, "Edit around it") {
			t.Errorf("%s: got %+v, %v", arguments, ev, err)
		}
	}
	search := sdk.PreExecute{ReadOnly: true, Call: sdk.Call{Arguments: []byte(`{"pattern":"[REDACTED]"}`)}}
	if err := refuseMask(t.Context(), &search); err != nil || search.Denied {
		t.Errorf("a read-only call: got %+v, %v", search, err)
	}
}

func TestKnownShapes(t *testing.T) {
	for _, secret := range []string{
		token, "github_pat_" + filler, "glpat-" + filler, "AKIA" + strings.Repeat("A1", 8),
		"AIza" + filler[:35], "npm_" + filler[:36], "sk-ant-" + filler, "sk_live_" + filler, "xoxb-" + filler,
		"eyJ" + filler + ".eyJ" + filler + "." + filler, pem + "\n-----END RSA PRIVATE KEY-----",
	} {
		if got := redacted(t, sdk.Result{Content: "use " + secret + " here"}).Content; got != "use [REDACTED] here" {
			t.Errorf("%s: got %q", secret, got)
		}
	}
}

func TestText(t *testing.T) {
	for _, tc := range []struct{ name, in, want string }{
		{"a cut-off key", "id_rsa:\n" + pem, "id_rsa:\n[REDACTED]"},
		{"a header", "Authorisation: Bearer " + filler, "Authorisation: Bearer [REDACTED]"},
		{"a URL", "postgres://app:p@ss@db:5432/app", "postgres://app:[REDACTED]@db:5432/app"},
		{"settings", "DB_PASSWORD=correct-horse\nPORT=80", "DB_PASSWORD=[REDACTED]\nPORT=80"},
		{"quotes", `api_key = "a \" b", secret: 'c d'`, `api_key = "[REDACTED]", secret: '[REDACTED]'`},
		{"cut-off JSON", `{"password": "abc", "na`, `{"password": "[REDACTED]", "na`},
		{"a configured pattern", "acme_0123abcd, acme_0123", "[REDACTED], acme_0123"},
		{"a group", "sid=abc or anonymous", "sid=[REDACTED] or [REDACTED]"},
		{"overlapping matches", "(from a to-b)", "([REDACTED])"},
	} {
		if got := redacted(t, sdk.Result{Content: tc.in}).Content; got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestJSON(t *testing.T) {
	for _, tc := range []struct{ name, in, want string }{
		{"layout", "{\"b\" : \"<" + token + ">\",\n\"a\": 1.10}", "{\"b\" : \"<[REDACTED]>\",\n\"a\": 1.10}"},
		{"escapes", `["a\n\u0067hp_` + filler + `"]`, `["a\n[REDACTED]"]`},
		{"no match across values", `["from", "to", "from a to"]`, `["from", "to", "[REDACTED]"]`},
		{"a telling key", `{"dbPassword": "x", "secret": null, "n": "y"}`, `{"dbPassword": "[REDACTED]", "secret": null, "n": "y"}`},
		{"a number", `{"card": 4000000000000002}`, `{"card": "[REDACTED]"}`},
		{"a bare number", `4000000000000002`, `"[REDACTED]"`},
		{"keys", `{"acme_00000000": 1, "acme_11111111": 2}`, `{"[REDACTED]#1": 1, "[REDACTED]#2": 2}`},
		{"JSON in a string", `{"body": "{\"apiKey\": \"x\"}"}`, `{"body": "{\"apiKey\": \"[REDACTED]\"}"}`},
	} {
		if got := redacted(t, sdk.Result{Content: tc.in, IsJSON: true}); got.Content != tc.want || !got.IsJSON {
			t.Errorf("%s: got %+v, want %s", tc.name, got, tc.want)
		}
	}
}

func TestOrdinaryContentIsKept(t *testing.T) {
	for _, content := range []string{
		"", "the secret: be kind", "if password == other {", "task-" + filler, "http://localhost:80/a@b",
		`{"max_tokens": 9007199254740993, "password": "", "s": "\u00e9"}`,
	} {
		if got := redacted(t, sdk.Result{Content: content}).Content; got != content {
			t.Errorf("got %q, want %q", got, content)
		}
	}
}

func TestErrorsAndAttachments(t *testing.T) {
	result := func(text string) sdk.Result {
		return sdk.Result{Content: text, IsError: true, ErrorKind: sdk.KindFatal, Attachments: []sdk.Attachment{
			{MediaType: "text/plain", Data: []byte(text)},
			{MediaType: "image/png", Data: []byte("\x89PNG zzz")},
		}}
	}
	if got, want := redacted(t, result(token)), result(mask); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadPatternFailsTheStart(t *testing.T) {
	_, err := sdktest.Start(t, newPlugin(), &sdktest.Options{Config: config{Patterns: []string{"a("}}})
	if err == nil || !strings.Contains(err.Error(), "`a(`") {
		t.Errorf("got %v, want an error that shows the pattern", err)
	}
}

func FuzzJSONStaysValid(f *testing.F) {
	f.Add(`{"password": -1e5, "from\"to": ["\\", "sid=\ud800", "[\"z\"]"]}`)
	r, err := newRedactor(patterns)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, doc string) {
		if json.Valid([]byte(doc)) && !json.Valid([]byte(r.maskJSON(doc))) {
			t.Errorf("%s became %s", doc, r.maskJSON(doc))
		}
	})
}
