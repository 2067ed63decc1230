package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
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
		if err == nil && v.With("name").Mask(got) != "[secret:name]" {
			t.Errorf("%q was read and is not masked", got)
		}
	}
}

func TestWhichValuesArePlain(t *testing.T) {
	for value, want := range map[string]bool{
		"ollama": true, "not-needed": true, "пароль": true, "12345678901": true, "a1!": true, "elevenchars": true,
		"twelve-chars": false, "123456789012": false, "hunter2": false, "no_key": false, "12-34": false, "two words": false,
	} {
		if IsPlain(value) != want {
			t.Errorf("IsPlain(%q) = %v", value, !want)
		}
	}
}

func TestMaskedNameKnowsOnlyTheVaultsNames(t *testing.T) {
	v := vaultOf("api", "tok-123456", "unset", "")
	for text, want := range map[string]string{
		`{"a":"x [secret:api] y"}`:                       "api",
		`{"a":"\u005bsecret:unset]"}`:                    "unset",
		`{"a":"\"\\u005bsecret:api]"}`:                   "api",
		"http://h/?k=%5Bsecret%3Aapi%5D":                 "api",
		"[secret:other] [secret] [secret:api tok-123456": "",
	} {
		if got := v.MaskedName([]byte(text)); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestOnlyTheLatestValuesAreKept(t *testing.T) {
	var v Vault
	v.Remember("other", "other-0")
	for _, value := range []string{"token-1", "token-2", "token-3"} {
		v.RememberLatest("login", value, 2)
	}
	if got, want := v.Mask("other-0 token-1 token-2 token-3"), "[secret:other] token-1 [secret:login] [secret:login]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
