package manage

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/manifest"
)

func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDefaultIDsSayWhatAServerIs(t *testing.T) {
	for name, want := range map[string]string{
		"@modelcontextprotocol/server-filesystem": "filesystem", "@modelcontextprotocol/server-brave-search": "brave-search",
		"@playwright/mcp": "playwright", "@upstash/context7-mcp": "context7", "mcp_server_git": "git", "awslabs.core-mcp-server": "awslabs-core",
		"@21st-dev/mcp": "server-21st-dev", "mcp": "server", strings.Repeat("a", 63) + "-b": strings.Repeat("a", 63),
		"https://mcp.linear.app/mcp": "linear", "https://api.shop.co.uk/v1/mcp": "shop", "http://localhost:3000/notes/mcp": "notes",
		"http://127.0.0.1:3000/mcp": "remote",
	} {
		got := idFromPackage(name)
		if u, _ := url.Parse(name); u.Host != "" {
			got = idFromAddress(u)
		}
		if got != want || !manifest.ValidID(got) {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
}

func TestMistakenSourcesGetAdvice(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"@scope/name@2":                                  "frockhost add npm:@scope/name@2",
		"mcp-server-git==1.0":                            "npm:mcp-server-git@1.0, pypi:mcp-server-git==1.0",
		"docker://mcp/git":                               "runs no container image",
		"npx -y server":                                  "npm:NAME",
		"https://github.com/team/plugins":                "git+https://github.com/team/plugins\n",
		"https://github.com/team/plugins/tree/v1/a/b":    "git+https://github.com/team/plugins//a/b?ref=v1",
		"gitlab.com/team/sub/plugins/-/tree/main":        "git+https://gitlab.com/team/sub/plugins?ref=main",
		"git@example.com:team/plugins.git":               "git+ssh://git@example.com/team/plugins.git",
		"https://www.npmjs.com/package/@scope/name/v/2":  "npm:@scope/name@2",
		"https://pypi.org/project/name/":                 "pypi:name",
		"registry.example.com/team/guard:1":              "oci://registry.example.com/team/guard:1",
		"./absent":                                       "there is no folder or file ./absent",
		"postgres://ada:tulip@db/shop":                   "postgres://ada:***@db/shop",
		"https://ada:tulip@github.com/team/plugins":      "git+https://github.com/team/plugins",
		"$ python3 server.py":                            "python3 runs other code",
		"$ node --require ./hook.js server.js":           "not clear what to pin",
		"$ /usr/bin/node --enable-source-maps absent.js": "there is no file absent.js",
	} {
		r := Request{Source: line}
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			r = Request{Command: strings.Fields(command)}
		}
		// Offline keeps a source that is not recognised as a mistake from reaching the network.
		_, err := Project{File: composition.FileName, Options: &host.Options{Offline: true}}.Add(t.Context(), r)
		if _, ok := errors.AsType[UsageError](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "tulip") {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	if entries, _ := os.ReadDir("."); len(entries) > 0 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestEachCredentialGetsAVariableThatMeansNothingElse(t *testing.T) {
	t.Setenv("SET_TOKEN", "another")
	t.Setenv("SAME_TOKEN", "same")
	file, err := composition.Parse("f.yaml", []byte("version: 1\nsecrets: {theirs: {env: THEIR_TOKEN}, db_password: {file: x}}"))
	if err != nil {
		t.Fatal(err)
	}
	given := Settings{Needs: edit.Needs{
		Args: []string{"--password", "one", "postgres://ada:two@db", "mysql://ada:one@db"},
		Env:  map[string]string{"SET_TOKEN": "three", "SAME_TOKEN": "same", "THEIR_TOKEN": "four", "MODE": "fast"},
	}}
	got := given.WithoutCredentials(Naming{ID: "db", Declared: file.Secrets()})
	want := edit.Needs{
		Args: []string{"--password", "${secret:db_password_2}", "postgres://ada:${secret:db_password_3}@db", "mysql://ada:${secret:db_password_2}@db"},
		Env: map[string]string{
			"SET_TOKEN": "${secret:db_set_token}", "SAME_TOKEN": "${secret:same_token}", "THEIR_TOKEN": "${secret:db_their_token}", "MODE": "fast",
		},
	}
	if !reflect.DeepEqual(got.Needs, want) || given.Args[1] != "one" {
		t.Errorf("got %+v", got.Needs)
	}
	restore := got.lendValues()
	secret := composition.Secret{Env: "DB_PASSWORD_3"}
	lent, inherited := secret.FromEnv(), os.Getenv(secret.Env)
	restore()
	if lent != "two" || inherited != "" || secret.FromEnv() != "" {
		t.Errorf("a host read %q, npm would have inherited %q, and %q is left", lent, inherited, secret.FromEnv())
	}
}

func TestACopyHasWhatNodeNeedsAndNothingElseOfAWorkingCopy(t *testing.T) {
	t.Chdir(t.TempDir())
	const store = "node_modules/.pnpm/a@1/node_modules/"
	needed := map[string]string{
		"app/package.json":       `{"name": "app", "files": ["dist", "data/*", "!*.key"]}`,
		"app/dist/main.js":       `import "a/deep.js"; import "node:fs"; import "absent"; require("../lib/b"); import("shared")`,
		"app/lib/b.js":           "",
		"app/data/words.txt":     "",
		"shared/package.json":    `{"name": "shared"}`,
		"shared/index.js":        "",
		store + "a/package.json": `{"name": "a", "dependencies": {"c": "1"}, "optionalDependencies": {"absent": "1"}}`,
		store + "a/deep.js":      "",
		store + "c/package.json": `{"name": "c", "dependencies": {"a": "1"}}`,
	}
	writeFiles(t, needed)
	writeFiles(t, map[string]string{
		"app/token.json": "", "app/dist/.env.local": "", "app/data/own.key": "", "shared/token.json": "", "node_modules/unused/package.json": "{}",
	})
	if err := errors.Join(os.Symlink(".pnpm/a@1/node_modules/a", "node_modules/a"), os.Symlink("../shared", "node_modules/shared")); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	if err := nodeFiles(realPath("app/dist/main.js")).copyTo(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	var got []string
	err := filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if _, broken := os.Stat(path); err == nil && broken == nil && !d.IsDir() {
			got = append(got, filepath.ToSlash(path[len(dir)+1:]))
		}
		return err
	})
	want := slices.AppendSeq([]string{".gitattributes", ".gitignore", "node_modules/a", "node_modules/shared"}, maps.Keys(needed))
	slices.Sort(got)
	slices.Sort(want)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the copy has %q, want %q: %v", got, want, err)
	}
}

func TestAFailedChangePutsAReplacedFolderBack(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{"servers/a/file": "old"})
	p := Project{File: composition.FileName, Options: &host.Options{}}
	for _, tt := range []struct {
		outcome error
		want    string
	}{{errors.New("failed"), "old"}, {nil, "new"}} {
		err := p.Change(t.Context(), func(c *Change) error {
			staged, err := c.stage("server")
			return errors.Join(err, c.Write(filepath.Join(staged, "file"), []byte("new")), c.replace("servers/a", staged), tt.outcome)
		})
		got, _ := os.ReadFile("servers/a/file")
		entries, _ := os.ReadDir("servers")
		if !errors.Is(err, tt.outcome) || string(got) != tt.want || len(entries) != 1 || exists(".frockhost") != (err == nil) {
			t.Errorf("after %v, the file holds %q and the folder %v", err, got, entries)
		}
	}
}

func TestAFailedChangeKeepsTheStateOfAHostThatStartedMeanwhile(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{composition.FileName: "version: 1\n"})
	failed := errors.New("failed")
	err := Project{File: composition.FileName, Options: &host.Options{}}.Change(t.Context(), func(*Change) error {
		h, err := host.Open(t.Context(), composition.FileName, nil)
		if err != nil {
			return err
		}
		return cmp.Or(h.Close(), failed)
	})
	if !errors.Is(err, failed) || !exists(".frockhost/store") {
		t.Errorf("after %v, the database exists: %t", err, exists(".frockhost/store"))
	}
}
