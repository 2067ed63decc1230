package pack

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func (f *fixture) release(platforms ...string) *Release {
	f.t.Helper()
	r, err := f.Release(f.t.Context(), f.member, "", platforms)
	f.must(err)
	return r
}

func TestAPrebuiltPackageIsReleasedOnlyForThePlatformsThatItHas(t *testing.T) {
	f := execFixture(t)
	if got := f.release().Files.Platforms(); !slices.Equal(got, []string{thisPlatform}) {
		t.Errorf("one program is released for %q", got)
	}
	_, err := f.Release(t.Context(), f.member, "", []string{otherPlatform})
	f.wantProblem(err, "cannot be the one for "+otherPlatform, "${os}")

	f.edit("demo/frock.json", "bin/demo", "${os}/${arch}")
	f.edit("demo/frock.json", "1.0.0", "1.0.0+7")
	f.write("demo/"+thisPlatform, "a program")
	f.write("demo/darwin/amd64", "a program for a Mac")
	r := f.release()
	if got := r.Files.Programs; len(got) > 2 || got["darwin/amd64"].Size != 19 || got[thisPlatform].Digest != r.Artifact || r.Tag != "1.0.0_7" {
		t.Errorf("the release is %+v", r)
	}
}

// oneSecret stands for a composition that declares one secret.
type oneSecret string

func (s oneSecret) Holds(data []byte) bool { return bytes.Contains(data, []byte(s)) }

func TestAReleaseThatSeemsToHoldACredentialIsRefusedUnlessAllowed(t *testing.T) {
	const secret = "the-declared-value"
	token, key := "ghp_"+strings.Repeat("Ab3", 12), "-----BEGIN PRIVATE KEY-----\n"+strings.Repeat("MIIE", 16)
	for _, c := range []struct{ name, content, want string }{
		{".env", "A=1", "has the name"},
		{"config/.ENV.production", "A=1", "has the name"},
		{"sub/.npmrc", "", "has the name"},
		{".aws/credentials", "", "has the name"},
		{"token.json", "{}", "has the name"},
		{"tls/server.pem", key, "holds a private key"},
		{"account.json", strings.ReplaceAll(key, "\n", `\n`), "holds a private key"},
		{"config.js", `token: "` + token + `"`, "holds what looks like a token"},
		{"yarn.lock", `"https://me:pw@npm.example.com/a.tgz"`, "holds an address with a password"},
		{"node_modules/a/cache", strings.Repeat(" ", screenWindow-5) + secret, "holds the value of a secret"},
		{"frock.json", strings.Replace(serverDocument, `"main.sh"`, `"main.sh", "--token", "abc"`, 1), "has what looks like a token"},

		{".env.example", "A=1", ""},
		{".npmrc", secret, ""}, // It is no part of the server's files.
		{"node_modules/a/.env", key + token, ""},
		{"README.md", "postgres://user:password@host ghp_" + strings.Repeat("x", 36), ""},
		{"parse.js", `"-----BEGIN PRIVATE KEY-----"`, ""},
		{"frock.json", strings.Replace(serverDocument, "main.sh", "dist/main-4f9a1c7e3b2d8a60.js", 1), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, "repo", map[string]string{"demo/frock.json": serverDocument, "demo/main.sh": "true"})
			f.write("demo/"+c.name, c.content)
			r := f.release()
			if err := f.Screen(r, oneSecret(secret), nil); c.want == "" {
				f.must(err)
			} else {
				f.wantProblem(err, `"`+c.name+`" `+c.want, "--allow-file")
			}
			f.must(f.Screen(r, oneSecret(secret), []string{"./" + c.name}))
		})
	}
	f := execFixture(t)
	f.wantProblem(f.Screen(f.release(), oneSecret("a program"), nil), `"demo-`, "holds the value of a secret")
}
