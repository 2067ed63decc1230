package main

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk/sdktest"
)

const rules = `{"deny": [
	{"tool": "delete_*"},
	{"tool": "*_file", "argument": "path", "pattern": "(^|/)\\.env$", "reason": "it holds secrets"},
	{"pattern": "rm\\s+-rf"}
]}`

func TestRules(t *testing.T) {
	h := sdktest.New(t, newPlugin(), &sdktest.Options{Config: rules})
	const (
		allowed = ""
		secrets = "it holds secrets"
		removal = `an argument matches rm\s+-rf`
	)
	for _, tc := range []struct{ name, tool, args, want string }{
		{"by name", "delete_all", `{}`, "this tool is not allowed"},
		{"another name", "undelete_all", `{}`, allowed},
		{"by argument", "read_file", `{"path": "app/.env"}`, secrets},
		{"another value", "read_file", `{"path": "app/.envoy"}`, allowed},
		{"another argument", "write_file", `{"path": "notes", "content": ".env"}`, allowed},
		{"another tool", "search", `{"path": ".env"}`, allowed},
		{"escapes", "read_file", `{"p\u0061th": "app\/\u002eenv"}`, secrets},
		{"another case", "read_file", `{"PATH": ".env"}`, secrets},
		{"nested", "edit_file", `{"edits": [{"path": ["a", ".env"]}]}`, secrets},
		{"any argument", "run", `{"script": "ls\nrm\t-rf x"}`, removal},
		{"a key", "run", `{"aliases": {"rm -rf x": true}}`, removal},
		{"the first rule wins", "read_file", `{"path": ".env", "then": "rm -rf x"}`, secrets},
		{"a huge number", "run", `{"n": 1e999}`, allowed},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ev, err := h.PreExecute(tc.tool, tc.args)
			if err != nil {
				t.Fatal(err)
			}
			if ev.Denied != (tc.want != allowed) || ev.Reason != tc.want {
				t.Errorf("denied = %t with reason %q, want reason %q", ev.Denied, ev.Reason, tc.want)
			}
		})
	}
}

func TestUnreadableArgumentsFail(t *testing.T) {
	h := sdktest.New(t, newPlugin(), &sdktest.Options{Config: rules})
	if ev, err := h.PreExecute("run", `{"script": `); err == nil {
		t.Errorf("got %+v, want a failure", ev)
	}
}

func TestBadRuleFailsTheStart(t *testing.T) {
	for config, want := range map[string]string{
		`{"deny": [{"tool": "a"}, {"pattern": "("}]}`: "deny rule 2: error parsing regexp",
		`{"deny": [{"tool": "a["}]}`:                  `deny rule 1: tool "a["`,
	} {
		_, err := sdktest.Start(t, newPlugin(), &sdktest.Options{Config: config})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}
