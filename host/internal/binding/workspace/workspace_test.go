package workspace_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/sdk"
)

func TestRootsAndAccess(t *testing.T) {
	s := site(t, "{path: ./in}, {path: ./out, access: write}, {path: ../gone}", "in/a", "in/d/b", "out/c")
	run := s.Start().Run(nil)
	expect(t, run, "fstest", "ok", "d/b")
	expect(t, run, "read", "in/a", "a", "@1/a")
	expect(t, run, "read", "denied", "../out/c", "d/../a", "", "a\x00", "@4/c", "@0")
	expect(t, run, "read", "out/c", "@2/c")
	expect(t, run, "read", "missing", "c", "x/y")
	expect(t, run, "read", "unavailable", "@3/c")
	expect(t, run, "write", "denied", "a", "fresh", "../out/c")
	expect(t, run, "remove", "denied", "a")
	run.Call("peek", op{Do: "write", Path: "@2/c"}).Is("denied")
	run.Call("peek", op{Do: "remove", Path: "@2/c"}).Is("denied")
	run.Call("peek", op{Do: "read", Path: "@2/c"}).Is("out/c")
	expect(t, run, "write", "ok", "@2/c", "@2/x/y/z")
	expect(t, run, "read", "new", "@2/c", "@2/x/y/z")
	expect(t, run, "remove", "ok", "@2/x/y/z", "@2/x/y")
	expect(t, run, "large", "true", "@2/large")
	expect(t, run, "list", "c;large;x;", "@2")
}

func TestDigests(t *testing.T) {
	run := site(t, "{path: ./w, access: write}", "w/a").Start().Run(nil)
	was := sdk.DigestOf([]byte("w/a"))
	run.Call("probe", op{"write", "a", sdk.NoFile}).Is("conflict")
	run.Call("probe", op{"write", "d/b", was}).Is("conflict")
	run.Call("probe", op{"write", "a", was}).Is("ok")
	run.Call("probe", op{"write", "a", was}).Is("conflict")
	run.Call("probe", op{"remove", "a", was}).Is("conflict")
	run.Call("probe", op{"remove", "a", sdk.DigestOf([]byte("new"))}).Is("ok")
	run.Call("probe", op{"write", "b", sdk.NoFile}).Is("ok")
	expect(t, run, "list", "b;", ".")
}

func TestExclude(t *testing.T) {
	s := site(t, `{path: ./w, access: write, exclude: ["*.env", "private/**", "/top", "café/"]}, {path: .}`,
		"w/a.env", "w/d/B.ENV", "w/private/x", "w/top", "w/d/top", "w/d/cafe\u0301/x")
	run := s.Start().Run(nil)
	for _, name := range []string{"a.env", "d/B.ENV", "private/x", "top", "d/cafe\u0301/x"} {
		for _, do := range []string{"read", "stat", "write", "remove"} {
			expect(t, run, do, "denied", name)
		}
		expect(t, run, "read", "w/"+name, "@2/w/"+name)
	}
	expect(t, run, "write", "denied", "fresh/c.env", "c.env.")
	expect(t, run, "list", "d;", ".")
	expect(t, run, "list", "top;", "d")
}

func TestProtectedPaths(t *testing.T) {
	const rest = `
packages:
  - {source: 'builtin:probe', grants: {workspace: [{path: ., access: write}, {path: ./sub/.git, access: write}, {path: ./.frockhost}]}}
`
	s := hosttest.New(t, rest+"  - source: ./a\nsecrets: {k: {file: keys/k}, later: {file: not/yet}}", hosttest.Package("a", "echo"))
	for _, name := range []string{"keys/k", "sub/.git/config", "linked/.git", "gitdata/HEAD"} {
		s.Write(name, []byte("old"))
	}
	s.Write(".git", []byte("gitdir: gitdata\r\n"))
	must(t, os.Link(s.Path("keys/k"), s.Path("alias")))
	run := s.Start().Run(nil)
	hidden := []string{"keys/k", "KEYS/K", "alias", "not/yet", ".frockhost", ".frockhost/.gitignore", "@3/.gitignore"}
	fixed := []string{"frockhost.yaml", "frockhost.lock", "a/frock.json", ".git", "gitdata/HEAD", "sub/.git/config", "linked/.git", "@2/config"}
	fresh := []string{"a/new.go", "A/new.go", "Frockhost.Yaml", "x/.GIT/hooks/y", "x/.g\u200cit", "not", "keys"}
	for _, do := range []string{"read", "stat", "list"} {
		expect(t, run, do, "denied", hidden...)
	}
	expect(t, run, "stat", "ok", fixed...)
	expect(t, run, "write", "denied", slices.Concat(hidden, fixed, fresh)...)
	expect(t, run, "remove", "denied", slices.Concat(hidden, fixed, fresh)...)
	expect(t, run, "list", "", "keys")
	expect(t, run, "write", "ok", "keys/other", ".gitignore", "ab/x", "frockhost.yaml.bak", "sub/x")

	s.Compose(rest)
	run = s.Start().Run(nil)
	expect(t, run, "read", "old", "keys/k", "alias")
	expect(t, run, "write", "ok", "keys/k", "not/yet", "a/new.go")
}

func TestReloadHidesANewSecret(t *testing.T) {
	s := site(t, "{path: .}", "k")
	h := s.Start()
	run := h.Run(nil)
	expect(t, run, "read", "k", "k")
	s.Write(composition.FileName, append(s.Read(composition.FileName), "secrets: {k: {file: k}}\n"...))
	must(t, h.Reload(t.Context()))
	expect(t, run, "read", "denied", "k")
}

func TestWhatStartsTheHostIsProtected(t *testing.T) {
	s := site(t, "{path: ., access: write}", "token")
	s.Options.StateDir, s.Options.SecretFiles = t.TempDir(), []string{s.Path("token")}
	run := s.Start().Run(nil)
	expect(t, run, "read", "denied", "token")
	expect(t, run, "write", "denied", "token", ".mcp.json", ".cursor/mcp.json", ".frockhost/x")
	expect(t, run, "write", "ok", ".cursor/rules")
}

func TestReloadOfOtherSettingsFailsNoWrite(t *testing.T) {
	s := site(t, "{path: ., access: write}", "k")
	h, plain := s.Start(), s.Read(composition.FileName)
	run, done := h.Run(nil), make(chan struct{})
	go func() {
		defer close(done)
		for range 100 {
			expect(t, run, "write", "ok", "x")
		}
	}()
	for i := range 20 {
		s.Write(composition.FileName, fmt.Appendf(slices.Clone(plain), "secrets: {k: {file: k%d}}\n", i))
		must(t, h.Reload(t.Context()))
	}
	<-done
}

func TestASecretIsMaskedBeforeItsFirstUse(t *testing.T) {
	const files = "packages: [{source: 'builtin:files', grants: {workspace: [{path: .}]}}]\n"
	t.Setenv("FROCKHOST_TEST_CANARY", "canary-value")
	s := hosttest.New(t, files+"secrets: {t: {env: FROCKHOST_TEST_CANARY}}")
	s.Write("notes", []byte("is canary-value"))
	s.Start().Run(nil).Call("read_file", `{"path":"notes"}`).Is("is [secret:t]")
	s.Compose(files)
	s.Open().Run(nil).Call("read_file", `{"path":"notes"}`).Is("is canary-value")
}

func TestPackageAtTheRoot(t *testing.T) {
	spec := hosttest.Package("a", "echo")
	s := hosttest.New(t, "packages: [{source: .}, {source: 'builtin:files', grants: {workspace: [{path: ., access: write}]}}]")
	s.Declare(".", spec, nil)
	s.Install(".", spec)
	s.Start().Run(nil).Call("write_file", `{"path":"x.go","content":""}`).Fails(sdk.KindRecoverable, "a folder of its own")
}

func TestWhatAGoPackageIsBuiltFrom(t *testing.T) {
	s := hosttest.New(t, "packages: [{source: ./plugins/p}]")
	s.Write("go.mod", []byte("module example.com/m\nreplace example.com/sdk => ./third/sdk\n"))
	s.Write("plugins/p/main.go", []byte(`package main; import "example.com/m/lib"`))
	s.Write("lib/lib.go", []byte(`package lib; import ("fmt"; "example.com/m/deep")`))
	s.Write("app/app.go", []byte(`package app`))
	file, err := composition.Load(s.File)
	must(t, err)
	var got []string
	for _, p := range fsgrant.Protected(file, "") {
		if _, name, ok := strings.Cut(strings.ReplaceAll(p.Path, `\`, "/"), "café au lait"); ok && !strings.HasPrefix(name, "/.") {
			got = append(got, name)
		}
	}
	slices.Sort(got)
	want := "/*.code-workspace /deep /frockhost.lock /frockhost.manifests /frockhost.yaml /go.mod /go.sum /lib /plugins/go.mod /plugins/p /plugins/p/go.mod /third/sdk /vendor"
	if got := strings.Join(slices.Compact(got), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSearchTenThousandFiles(t *testing.T) {
	s := hosttest.New(t, "packages: [{source: 'builtin:files', limits: {deadline: 5m, cpu: 5m}, grants: {workspace: [{path: ./w}]}}]")
	filler := strings.Repeat("some hay on a line\n", 100)
	s.Write("hay", []byte(filler))
	for i := range 10_000 {
		// This one folder has more files than fit in one page of a list.
		dir := s.Path("w/flat")
		if i >= 8500 {
			dir = s.Path(fmt.Sprintf("w/src/%d", i/10))
		}
		must(t, os.MkdirAll(dir, 0o755))
		// Most of the files are hard links, which are much quicker to make than files and no quicker to search.
		name := fmt.Sprintf("%s/%04d", dir, i)
		if i == 0 || i == 8499 || i == 9999 || os.Link(s.Path("hay"), name) != nil {
			must(t, os.WriteFile(name, fmt.Appendf(nil, "%sneedle %d\n", filler, i), 0o644))
		}
	}
	run, began := s.Start().Run(nil), time.Now()
	defer func() { t.Logf("the search took %v", time.Since(began)) }()
	run.Call("search_files", `{"pattern":"(?i)NEEDLE (0|8499|9999)$"}`).
		Is("flat/0000:101:needle 0\nflat/8499:101:needle 8499\nsrc/999/9999:101:needle 9999")
}
