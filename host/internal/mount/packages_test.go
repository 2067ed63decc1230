package mount

import (
	"slices"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

func TestGrantsOfProgramsInWords(t *testing.T) {
	file, err := composition.Parse(composition.FileName, []byte(`version: 1
packages:
  - source: builtin:command
    grants:
      http: [{host: example.com}, {host: a.test, headers: {Key: k}}, {host: "*", methods: [GET]}, {host: "*:8443"}]
      tcp: ["db:5432"]
      env: {PLAIN: hunter2, DSN: "${secret:user}:${secret:password}@db"}
      commands: {shell: {argv: [sh, -c, "echo a"], args: true}}
secrets: {user: {env: U}, password: {env: P}}`))
	if err != nil {
		t.Fatal(err)
	}
	got := grantsInWords(&composition.Package{Member: file.Members()[0], Manifest: &manifest.Manifest{}}, file.Dir())
	want := []string{
		"send any request to example.com",
		"send GET, HEAD to a.test, with Key added",
		"send GET to any public host",
		"send any request to port 8443 of any public host",
		"connect to db:5432",
		`run shell (sh -c "echo a") with any further arguments`,
		"get the variable DSN, which holds the secret user and the secret password",
		"get the variable PLAIN",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
