package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
)

// lockedExample locks a copy of examples/frockhost.yaml, which keeps the checkout clean.
func lockedExample(t *testing.T) string {
	t.Helper()
	if sandbox := host.ProbeSandbox(host.SandboxRequired); !sandbox.Enforced {
		t.Skip(sandbox.Reason)
	}
	examples, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	original, err := os.ReadFile(filepath.Join(examples, "frockhost.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	moved := regexp.MustCompile(`\./plugins/\S+`).ReplaceAllStringFunc(string(original), func(source string) string {
		return strconv.Quote(filepath.Join(examples, source))
	})
	file := filepath.Join(t.TempDir(), "frockhost.yaml")
	if err := os.WriteFile(file, []byte(moved), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := host.Lock(t.Context(), file, nil); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestCall(t *testing.T) {
	file := lockedExample(t)
	for _, tc := range []struct{ tool, args, want string }{
		{"count_words", `{"text": "to be or not to be"}`, `"words":6`},
		{"count_words", `{"text": "confidential"}`, "governance_denied: "},
		{"app_settings", `{}`, `{"user":"app","password":"[REDACTED]"}`},
		{"app_settings", `{"all": true}`, "recoverable: "},
	} {
		var out strings.Builder
		if err := call(t.Context(), &out, file, tc.tool, json.RawMessage(tc.args)); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(out.String(), tc.want) {
			t.Errorf("%s %s: got %s, want %s", tc.tool, tc.args, &out, tc.want)
		}
	}
}
