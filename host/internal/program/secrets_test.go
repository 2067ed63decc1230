package program

import (
	"flag"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

func expanded(t *testing.T, written, value string) (string, *secret.Vault) {
	t.Helper()
	t.Setenv("PROGRAM_TEST_SECRET", value)
	file, err := composition.Parse("f.yaml", []byte("version: 1\nsecrets: {s: {env: PROGRAM_TEST_SECRET}}"))
	if err != nil {
		t.Fatal(err)
	}
	s := Spec{File: file, Vault: new(secret.Vault)}
	got, err := s.expand(written, strings.NewReplacer("${home}", "/h"))
	if err != nil {
		t.Fatal(err)
	}
	return got, s.Vault
}

func TestASecretIsEscapedOnlyWhereAURLNeedsIt(t *testing.T) {
	for _, tt := range [][3]string{
		{"--url=pg://ada:${secret:s}@db", "p@ss/word", "--url=pg://ada:p%40ss%2Fword@db"},
		{"pg://ada:${secret:s}@db", "p%40ss", "pg://ada:p%40ss@db"},
		{"pg://ada:${secret:s}@db", "100%", "pg://ada:100%25@db"},
		{"pg://${secret:s}@db", "ada:a#b", "pg://ada:a%23b@db"},
		{"https://h/?a=1&key=${secret:s}", "a+b&c", "https://h/?a=1&key=a%2Bb%26c"},
		{"pg://${secret:s}", "ada:pw@db/shop", "pg://ada:pw@db/shop"},
		{"${secret:s}", "pg://a:b@db?x=y", "pg://a:b@db?x=y"},
		{"${home} ${secret:s}", "a@b ${home}", "/h a@b ${home}"},
	} {
		if got, _ := expanded(t, tt[0], tt[1]); got != tt[2] {
			t.Errorf("%s with %s gives %s, want %s", tt[0], tt[1], got, tt[2])
		}
	}
}

func TestAPasswordReachesTheServerAndIsMaskedInEitherSpelling(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(r *rapid.T) {
		password := rapid.StringMatching(`x[!-$&-~é]{12,20}x`).Draw(r, "password")
		for _, value := range []string{password, strings.TrimPrefix(url.UserPassword("", password).String(), ":")} {
			address, vault := expanded(t, "pg://ada:${secret:s}@db/shop", value)
			u, err := url.Parse(address)
			if err != nil {
				r.Fatal(err)
			}
			got, _ := u.User.Password()
			if got != password || vault.Mask(address+" "+got) != "pg://ada:[secret:s]@db/shop [secret:s]" {
				r.Fatalf("%s is masked as %s", address, vault.Mask(address))
			}
		}
	})
}

func TestThePlaceholderOfAnAddressCanBeParsed(t *testing.T) {
	if u, err := url.Parse(placeholderFor("db", composition.Secret{Env: "DATABASE_URL"})); err != nil || !strings.HasSuffix(u.Host, ".invalid") {
		t.Errorf("got %v, %v", u, err)
	}
}

func TestASecretThatHasLeftTheArgsIsNotGivenAgain(t *testing.T) {
	s := Spec{Args: []string{"${secret:s}"}, Secrets: Placeholders, File: new(composition.File)}
	s.Package.Manifest = new(manifest.Manifest)
	for _, granted := range [][]string{nil, {"s"}} {
		s.Package.Grants.ArgSecrets = granted
		if args, err := s.grantedArgs(strings.NewReplacer()); (err == nil) != (granted != nil) {
			t.Errorf("with the grant %q, got %q and %v", granted, args, err)
		}
	}
}
