package secret

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/composition"
)

func TestRead(t *testing.T) {
	file := func(content string) composition.Secret {
		path := filepath.Join(t.TempDir(), "clé privée")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return composition.Secret{File: path}
	}
	t.Setenv("FROCK_TEST_SET", "from-env\n")
	t.Setenv("FROCK_TEST_EMPTY", "")
	for _, tc := range []struct {
		from       composition.Secret
		want, fail string
	}{
		{from: composition.Secret{Env: "FROCK_TEST_SET"}, want: "from-env"},
		{from: file("\ufefffrom a file\r\n"), want: "from a file"},
		{from: composition.Secret{Env: "FROCK_TEST_EMPTY"}, fail: "FROCK_TEST_EMPTY is not set"},
		{from: file("\n"), fail: "is empty"},
		{from: file(strings.Repeat("x", maxSize+1)), fail: "over the limit"},
		{from: composition.Secret{File: filepath.Join(t.TempDir(), "absent")}, fail: "absent"},
	} {
		var v Vault
		got, err := v.Read("name", tc.from)
		if got != tc.want || (err != nil) != (tc.fail != "") || err != nil && !strings.Contains(err.Error(), tc.fail) {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
		if err == nil && v.Mask(got) != Masked {
			t.Errorf("%q was read and is not masked", got)
		}
	}
}

func TestMaskKnowsEncodings(t *testing.T) {
	const value = `a/b <"é">&+?~~~`
	encoded, _ := json.Marshal(value)
	var v Vault
	v.Remember(value)
	for text, want := range map[string]string{
		"x" + value + value:      "x[secret][secret]",
		string(encoded):          `"[secret]"`,
		strconv.Quote(value):     `"[secret]"`,
		html.EscapeString(value): Masked,
		url.QueryEscape(value):   Masked,
		url.PathEscape(value):    Masked,
		"nothing to hide":        "nothing to hide",

		base64.RawURLEncoding.EncodeToString([]byte(value)): Masked,
		base64.RawStdEncoding.EncodeToString([]byte(value)): Masked,
	} {
		if got := v.Mask(text); got != want || v.Holds([]byte(text)) != (text != want) {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestMaskOfSeveralValues(t *testing.T) {
	var v Vault
	for _, value := range []string{"token", "token-and-more", "abc", "-----BEGIN KEY-----\nMIIBVQIBADANBgkqhkiG\n-----END KEY-----"} {
		v.Remember(value)
	}
	const want = "[secret] [secret] abc [secret] -----END KEY-----"
	if got := v.Mask("token-and-more token abc MIIBVQIBADANBgkqhkiG -----END KEY-----"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
