package search

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk"
)

func TestUnwrap(t *testing.T) {
	for envelope, want := range map[string]string{
		`{"name":"put","arguments":{"n":9223372036854775807}}`: `put {"n":9223372036854775807}`,
		`{"arguments":"{\"n\":1}","name":"put"}`:               `put {"n":1}`,
		`{"name":"put","arguments":null}`:                      `put `,
		`{"name":"put"}`:                                       `put `,
		`{"name":"put","arguments":[1]}`:                       `put [1]`,
		`{"name":"call_tool","arguments":{"name":"put"}}`:      `call_tool {"name":"put"}`,
	} {
		if name, arguments := Unwrap("call_tool", []byte(envelope)); name+" "+string(arguments) != want {
			t.Errorf("%s stands for %s %s, want %s", envelope, name, arguments, want)
		}
	}
	for envelope, why := range map[string]string{
		``:                            "name no tool",
		`{"arguments":{}}`:            "name no tool",
		`{"name":1}`:                  "not a valid JSON object",
		`{"name":"put","argu`:         "not a valid JSON object",
		`{"name":"get","name":"put"}`: "not a valid JSON object",
		`{"name":"put","n":1}`:        "besides name and arguments",
	} {
		name, arguments := Unwrap("call_tool", []byte(envelope))
		if err := Malformed(arguments); name != "call_tool" || !strings.Contains(err.Error(), why) {
			t.Errorf("%s stands for %s, or else %v; want %q", envelope, name, err, why)
		}
	}
	if name, _ := Unwrap("greet", []byte(`{"name":"put"}`)); name != "greet" {
		t.Errorf("a call to greet stands for %s", name)
	}
}

func TestRank(t *testing.T) {
	tool := func(name, description, schema string) Candidate {
		return Candidate{Tool: sdk.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema)}}
	}
	candidates := []Candidate{
		tool("spam", strings.Repeat("invoice send ", 200), `{}`),
		tool("sendInvoice", "Sends an invoice to a customer.", `{"type":"object"}`),
		tool("purchase", "Pays for goods.", `{"properties":{"currency":{"enum":["euro"],"type":"string"},"type":{"description":"wholesale"}}}`),
		tool("fetch", "Gets a URL.", `{}`),
		tool("view", "Shows a PDF file.", `{}`),
		tool("tenki", "天気を調べる", `{}`),
		tool("do", "", `{}`),
		{Tool: sdk.Tool{Name: "ask"}, Package: "pg", About: "For PostgreSQL."},
	}
	for query, want := range map[string]string{
		"sending invoices to customers": "sendInvoice",
		"buy":                           "purchase",
		"currencies":                    "purchase",
		"in euros":                      "purchase",
		"wholesale":                     "purchase",
		"https://example.com/invoice":   "fetch",
		"invoice.pdf":                   "view",
		"明日の天気":                         "tenki",
		" do ":                          "do",
		"postgresql":                    "ask",
		"enum of the":                   "",
		"":                              "",
	} {
		got := append(Rank(candidates, query), Candidate{})[0].Name
		if got != want {
			t.Errorf("%q finds %q first, want %q", query, got, want)
		}
	}
	if got := Rank(nil, "anything"); len(got) != 0 {
		t.Errorf("no tools gave %v", got)
	}
}

func TestTheThesaurusIsSorted(t *testing.T) {
	if lines := thesaurus(); len(lines) < 10_000 || !slices.IsSorted(lines) {
		t.Errorf("its %d lines are too few, or out of order", len(lines))
	}
}
