package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/internal/composition"
)

// vaultOf returns a vault with the given secrets, as names and values in turn.
func vaultOf(pairs ...string) *Vault {
	v := new(Vault)
	for i := 0; i < len(pairs); i += 2 {
		v.Remember(pairs[i], pairs[i+1])
	}
	return v
}

func checkMasks(t *testing.T, m Masker, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := m.Mask(text); got != want || m.Mask(got) != got || m.Holds([]byte(text)) != (text != want) {
			t.Errorf("%s became %s and then %s, want %s", text, got, m.Mask(got), want)
		}
	}
}

func TestMaskKnowsEncodings(t *testing.T) {
	const value, mask = `a/b <"é😀">&+?~~~`, "[secret:k]"
	encoded, _ := json.Marshal(value)
	twice, _ := json.Marshal("in " + string(encoded))
	checkMasks(t, vaultOf("k", value).With(), map[string]string{
		"x" + value + value:      "x" + mask + mask,
		string(encoded):          `"` + mask + `"`,
		string(twice):            `"in \"` + mask + `\""`,
		strconv.Quote(value):     `"` + mask + `"`,
		html.EscapeString(value): mask,
		url.QueryEscape(value):   mask,
		url.PathEscape(value):    mask,
		`nothing \u00e9\\ \u12`:  `nothing \u00e9\\ \u12`,

		`data: \t\u0061\/b <\"\u00E9\ud83d\ude00\">&+?~~~\n`: `data: \t` + mask + `\n`,
		base64.RawURLEncoding.EncodeToString([]byte(value)):  mask,
		base64.RawStdEncoding.EncodeToString([]byte(value)):  mask,
	})
}

func TestAValueInsideBase64IsMaskedAtEveryOffset(t *testing.T) {
	v := vaultOf("k", "ghp_0123456789abcdefghij")
	for _, user := range []string{"a", "ab", "abc"} {
		got := v.Mask(base64.StdEncoding.EncodeToString([]byte(user + ":ghp_0123456789abcdefghij\n")))
		if !strings.Contains(got, "[secret:k]") || len(got) > len("[secret:k]")+12 {
			t.Errorf("for the user %s: %s", user, got)
		}
	}
}

func TestAKeyFilesSettingsAreOrdinaryTextAndItsKeysAreNot(t *testing.T) {
	v := vaultOf("sa", `{
  "type": "service_account",
  "private_key_id": "3f9a1c77b2e04d5a8c6e",
  "private_key": "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG\n-----END KEY-----\n",
  "auth_uri": "https://accounts.example.com/o/oauth2/auth"
}`, "env", "export REGION=europe-central\nDB_PASSWORD='correct horse battery'\n")
	unchanged := `{"type": "service_account", "auth_uri": "https://accounts.example.com/o/oauth2/auth"} export REGION=europe-central`
	checkMasks(t, v.With(), map[string]string{
		unchanged:                  unchanged,
		"id 3f9a1c77b2e04d5a8c6e":  "id [secret:sa]",
		"MIIEvQIBADANBgkqhkiG\n":   "[secret:sa]\n",
		"is correct horse battery": "is [secret:env]",
	})
}

func TestMaskOfSeveralValues(t *testing.T) {
	v := vaultOf("short", "token1", "long", "token1-and-more", "next", "more_4u", "same", "token1",
		"pem", "-----BEGIN KEY-----\nMIIBVQIBADANBgkqhkiG\n9w0BAQ==\n-----END KEY-----")
	checkMasks(t, v.With(), map[string]string{
		"token1-and-more token1 token1-and-mor": "[secret:long] [secret:short] [secret:short]-and-mor",
		"token1-and-more_4u.":                   "[secret:long].",
		"token oken1":                           "token oken1",

		"  MIIBVQIBADANBgkqhkiG\n  9w0BAQ==\n  -----END KEY-----":                      "  [secret:pem]\n  [secret:pem]\n  -----END KEY-----",
		"-----BEGIN KEY-----\r\nMIIBVQIBADANBgkqhkiG\r\n9w0BAQ==\r\n-----END KEY-----": "[secret:pem]",
	})
}

func TestAPlainValueIsMaskedOnlyWhereItWasGiven(t *testing.T) {
	v := vaultOf("db", "postgres", "pin", "42", "postgres", "secret", "api", "tok-123456")
	const text = "postgresql 42 1420 secret tok-123456"
	checkMasks(t, v.With(), map[string]string{text: "postgresql 42 1420 secret [secret:api]"})
	given := v.For(composition.Grants{Secrets: []string{"db", "postgres"}, Env: map[string]string{"P": "x${secret:pin}"}})
	checkMasks(t, given, map[string]string{
		text:           "[secret:db]ql [secret:pin] 1420 [secret:postgres] [secret:api]",
		"\xff 42 \xfe": "\xff 42 \xfe",
	})
	checkMasks(t, given.Except([]byte("image: postgres")), map[string]string{"postgres 42": "postgres [secret:pin]"})
	headers := composition.Grants{HTTP: []composition.HTTPGrant{{Headers: map[string]string{"A": "${secret:db}"}}}}
	checkMasks(t, v.For(headers), map[string]string{"postgres": "postgres"})
}

func TestMaskKeepsJSONValid(t *testing.T) {
	v := vaultOf("pin", "123456789012", "n", "n0-escape", "slash", `ends-in-1\`, "doc", `{"id":7,"on":true}`)
	checkMasks(t, v.With(), map[string]string{
		`{ "a": 123456789012, "b": -9123456789012.5 }`:       `{ "a": "[secret:pin]", "b": "-9[secret:pin].5" }`,
		`{"n0-escape":1,"\u006e0-escape":{"n0-escape":2}}`:   `{"[secret:n]":1,"[secret:n]#2":{"[secret:n]":2}}`,
		`{"n0-escape":1,"[secret:n]":2,"[secret:n]#2":3}`:    `{"[secret:n]":1,"[secret:n]#2":2,"[secret:n]#2#2":3}`,
		`{"n0-escape":1,"\u005bsecret:n]":2}`:                `{"[secret:n]":1,"\u005bsecret:n]#2":2}`,
		`["\u00e9\n0-escape\/"]`:                             `["\u00e9[secret:n]\/"]`,
		`["ends-in-1\"", "ends-in-1\\"]`:                     `["[secret:slash]", "[secret:slash]"]`,
		`{"file":"{\"pin\": 123456789012}"}`:                 `{"file":"{\"pin\": \"[secret:pin]\"}"}`,
		`[{"id":7,"on":true}]`:                               `[{"[secret:doc]":"[secret:doc]","[secret:doc]#2":true}]`,
		"\ufeff{\"a\":123456789012}\n{\"b\":123456789012}\n": "\ufeff{\"a\":\"[secret:pin]\"}\n{\"b\":\"[secret:pin]\"}\n",
		`[not JSON] 123456789012`:                            `[not JSON] [secret:pin]`,
		`123456789012`:                                       `[secret:pin]`,
	})
	if got := v.With().MaskJSON("123456789012"); got != `"[secret:pin]"` {
		t.Errorf("a bare number became %s", got)
	}
}

// The secrets are drawn from a small alphabet that is full of JSON syntax, so that they overlap each other and
// the JSON around them.
func TestMaskingAnyDocumentLeavesValidJSONWithNoValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.StringOfN(rapid.RuneFrom([]rune("nu01\\\"/<é\n,:")), 0, 6, -1)
		value := "Z" + piece.Draw(t, "value") + "0_Z"
		v := vaultOf("k", value, "other", "n"+piece.Draw(t, "other")+"1_Q")
		text := func() string { return piece.Draw(t, "before") + value + piece.Draw(t, "after") }
		inner, _ := json.Marshal([]string{text()})
		doc, _ := json.Marshal(map[string]any{text(): text(), text(): []any{1, string(inner), piece.Draw(t, "plain")}})
		got := v.Mask(string(doc))
		if !jsontext.Value(got).IsValid() || strings.Contains(got, "Z") {
			t.Fatalf("%s became %s", doc, got)
		}
	})
}

func FuzzMask(f *testing.F) {
	f.Add(`n0"\`, `{"\n0\"\\":[1e5,"\ud83d\ude00\ud83d"]}`, uint(3))
	f.Add("1e5", `[1e5,"[1e5]"]`, uint(2))
	f.Fuzz(func(t *testing.T, value, text string, cut uint) {
		m := vaultOf("k", value).With("k")
		if got := m.MaskJSON(text); jsontext.Value(text).IsValid() && !jsontext.Value(got).IsValid() {
			t.Errorf("%s became %s", text, got)
		}
		m.Excerpt(text, int(cut%uint(len(text)+1)), len(text))
	})
}

func TestNoExcerptShowsPartOfAValue(t *testing.T) {
	const value = "ABC-123/XYZ"
	m := vaultOf("k", value).With()
	for _, text := range []string{"one " + value + " two", `one \u0041BC-123\/XYZ two`} {
		for from := range len(text) {
			for to := from + 1; to <= len(text); to++ {
				got := m.Excerpt(text, from, to)
				touched := to > len("one ") && from < len(text)-len(" two")
				if strings.ContainsAny(got, value+`\`) || strings.Contains(got, "[secret:k]") != touched {
					t.Fatalf("%q became %q", text[from:to], got)
				}
			}
		}
	}
}

func TestAStreamMasksAValueInAnyPieces(t *testing.T) {
	const text, want = "a tok-123456tok-123456 tok-12 b tok-1", "a [secret:k][secret:k] tok-12 b tok-1"
	m := vaultOf("k", "tok-123456").With()
	for size := 1; size <= len(text); size++ {
		s, got := Stream{Masker: m}, ""
		for at := 0; at < len(text); at += size {
			got += s.Next(text[at:min(at+size, len(text))])
		}
		if rest := s.Flush(); got+rest != want || rest != "tok-1" {
			t.Errorf("in pieces of %d: %q and then %q", size, got, rest)
		}
	}
}

func TestMaskingWithNoSecretsAllocatesNothing(t *testing.T) {
	v, data := new(Vault), []byte(strings.Repeat(`{"a":"\u0062"}`, 100))
	text := string(data)
	if n := testing.AllocsPerRun(10, func() { _, _, _ = v.Mask(text), v.Holds(data), v.MaskedName(data) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkMask(b *testing.B) {
	text := strings.Repeat("func (s *service) skip(ctx context.Context) error { return errors.New(\"no task\") }\n", 1<<13)
	for _, secrets := range []int{0, 1, 100} {
		v := new(Vault)
		for i := range secrets {
			v.Remember(strconv.Itoa(i), fmt.Sprintf("sk-%016x", uint64(i+1)*0x9e3779b97f4a7c15))
		}
		b.Run(strconv.Itoa(secrets), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				v.Mask(text)
			}
		})
	}
}

func TestAValueInAHostNameIsMaskedThoughItHasLostItsCase(t *testing.T) {
	checkMasks(t, vaultOf("k", "glpat-7F3a9C51e2D8").With(), map[string]string{"glpat-7f3a9c51e2d8.example.com": "[secret:k].example.com"})
}
