package program

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/sandbox"
)

func TestWorkspaceGrants(t *testing.T) {
	files := []string{"a", "sub/b.env", "sub/.git/config", ".git/config", "private/c", "key.txt", ".frockhost/db", "frockhost.lock", "../outside"}
	for grants, want := range map[string]string{
		"":                                      "",
		"workspace: [{path: ./sub}]":            "r:sub/b.env r:sub/.git/config",
		"workspace: [{path: ., access: write}]": "r:a w:a r:sub/b.env w:sub/b.env r:sub/.git/config r:.git/config r:private/c w:private/c r:frockhost.lock",
		`workspace: [{path: ., access: write, exclude: ["*.ENV", private/]}]`: "r:a w:a r:sub/.git/config r:.git/config r:frockhost.lock",
		"workspace: [{path: .git, access: write}]":                            "r:.git/config",
	} {
		t.Run(grants, func(t *testing.T) { equal(t, access(t, newSpec(t, grants, files...), files...), want) })
	}
}

func TestExcludedFilesCannotBeMovedIntoView(t *testing.T) {
	s := viewSpec(t, "workspace: [{path: ., access: write, exclude: [conf/key, b.env]}]", "conf/key", "b.env", "open/key")
	run(t, s, "sh", "-c", "mv conf moved; mv b.env b; ln conf/key linked; mv open renamed")
	equal(t, access(t, s, "moved/key", "renamed/key"), "r:renamed/key w:renamed/key")
	_, out := run(t, s, "cat", "b", "linked")
	equal(t, out, "")
}

func TestALinkCannotBringExcludedFilesIntoView(t *testing.T) {
	s := viewSpec(t, "workspace: [{path: ., access: write, exclude: [private]}], commands: {t: {argv: [sh], read: [vendor]}}", "private/keys/k", "vendor/a")
	s.Read = s.Package.Grants.Commands[0].Read
	run(t, s, "sh", "-c", "rm -r vendor && ln -s private/keys vendor")
	s.Argv = []string{"sh"}
	if err := Check(s); !strings.Contains(fmt.Sprint(err), "by a link") {
		t.Errorf("after the swap, Check gave %v", err)
	}
}

func TestAMadeUpGitFileLocksNothingElse(t *testing.T) {
	s := newSpec(t, "workspace: [{path: ., access: write}]", "a", "HEAD", "sub/.git=gitdir: ..")
	equal(t, access(t, s, "a", "sub/.git"), "r:a w:a r:sub/.git")
}

func TestAWalkPassesTheHiddenStateFolder(t *testing.T) {
	s := newSpec(t, "workspace: [{path: .}]", "a", ".frockhost/db")
	_, out := run(t, s, "sh", "-c", "find . -name a -o -name db && echo walked")
	equal(t, out, "./a\nwalked")
}

func TestIsolation(t *testing.T) {
	const tree = ".frockhost/worktrees/1"
	s := newSpec(t, "workspace: [{path: ., access: write}]", "a", ".frockhost/db", tree+"/a", tree+"/.git", tree+"/frockhost.lock")
	s.Isolation.ReadOnly = true
	equal(t, access(t, s, "a"), "r:a")

	s.Isolation.ReadOnly = false
	s.Isolation.Tree = &worktree.Tree{Repository: s.File.Dir(), Dir: filepath.Join(s.File.Dir(), tree)}
	equal(t, access(t, s, "a", ".git", "frockhost.lock", "../../db", "../../../a"), "r:a w:a r:.git r:frockhost.lock")
	equal(t, string(must(os.ReadFile(filepath.Join(s.File.Dir(), "a")))), "a\n")

	// The folder that the program may read holds the state folder, which must stay hidden.
	s.Read = []string{s.File.Dir()}
	equal(t, access(t, s, "a", "../../db", "../../../a"), "r:a w:a r:../../../a")
}

func TestCheckExplains(t *testing.T) {
	for _, tt := range []struct{ grants, program, want string }{
		{"workspace: [{path: ., access: write}, {path: sub}]", "sh", ""},
		{"workspace: [{path: link}]", "sh", ""},
		{"workspace: [{path: ., access: write}, {path: link}]", "sh", "by a link"},
		{"workspace: [{path: ., access: write}], commands: {t: {argv: [sh], read: [link/x]}}", "sh", "by a link"},
		{"commands: {t: {argv: [sh], read: [.frockhost]}}", "sh", "the host's state"},
		{"workspace: [{path: missing}]", "sh", "grant a folder that exists"},
		{"", "no-such-program", "add its folder to the PATH"},
	} {
		s := newSpec(t, tt.grants, "sub/a")
		if err := os.Symlink(t.TempDir(), filepath.Join(s.File.Dir(), "link")); err != nil {
			t.Fatal(err)
		}
		s.Argv = []string{tt.program}
		err := Check(s)
		_, isProblem := errors.AsType[*composition.Problem](err)
		if isProblem != (tt.want != "") || !strings.Contains(fmt.Sprint(err), tt.want) {
			t.Errorf("%s: got %v, want %q", tt.grants, err, tt.want)
		}
	}
}

func TestEnvironment(t *testing.T) {
	s := newSpec(t, `env: {AUTH: "Bearer ${secret:token}"}`)
	t.Setenv("PROGRAM_TEST_TOKEN", "")
	s.Argv, s.Vault = []string{"env"}, new(secret.Vault)
	if _, err := Start(t.Context(), s); !strings.Contains(fmt.Sprint(err), "PROGRAM_TEST_TOKEN is not set") {
		t.Errorf("without the secret: %v", err)
	}
	s.Secrets = SecretsIfAtHand
	_, out := run(t, s, "printenv", "AUTH")
	equal(t, out, "Bearer frockhost-placeholder")

	t.Setenv("PROGRAM_TEST_TOKEN", "hunter2 ${secret:key}")
	_, out = run(t, s, "env")
	equal(t, strings.Split(s.Vault.Mask(out), "\n")[0], "AUTH=Bearer [secret:token]")
	var names []string
	for line := range strings.Lines(out) {
		name, _, _ := strings.Cut(line, "=")
		names = append(names, name)
	}
	equal(t, strings.Join(names, " "), "AUTH HOME PATH TMPDIR")
}

func TestPrivateFolders(t *testing.T) {
	s := newSpec(t, "")
	const script = `cat ~/a $TMPDIR/b; echo kept > ~/a && echo lost > $TMPDIR/b && mkdir -m 0 $TMPDIR/shut && exit 7`
	temp, home := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	for _, tt := range []struct{ home, want string }{{"", ""}, {"", ""}, {home, ""}, {home, "kept"}} {
		s.Home = tt.home
		p, out := run(t, s, "sh", "-c", script)
		equal(t, fmt.Sprint(exitCode(p), out), "7"+tt.want)
	}
	equal(t, fmt.Sprint(must(os.ReadDir(temp))), "[]")
}

func TestAnInterpreterInTheHomeFolderRuns(t *testing.T) {
	home := t.TempDir()
	write(t, home, "credentials", "lib/std", "bin/lang=#!/bin/sh\ncat "+home+"/lib/std "+home+"/credentials\n")
	t.Setenv("PATH", home+"/bin:"+os.Getenv("PATH"))
	s := newSpec(t, "workspace: [{path: ., access: write}]", "script=#!/usr/bin/env lang\n")
	for _, program := range []string{"lang", "./script"} {
		_, out := run(t, s, program)
		equal(t, out, "lib/std")
	}
}

func TestWhatAPackageWroteOpensNothing(t *testing.T) {
	elsewhere := t.TempDir()
	write(t, elsewhere, "bin/tool", "lib/std")
	tool := filepath.Join(elsewhere, "bin", "tool")
	s := newSpec(t, "workspace: [{path: ., access: write}]", "script=#!"+tool+"\n")
	if err := os.Symlink(tool, filepath.Join(s.File.Dir(), "link")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"script", "link"} {
		equal(t, fmt.Sprint(s.installation(filepath.Join(s.File.Dir(), name))), "[]")
	}
	equal(t, fmt.Sprint(s.installation(tool)), fmt.Sprint([]string{tool, elsewhere + "/bin", elsewhere + "/lib"}))
}

func TestOnlyTheGrantedServerIsReached(t *testing.T) {
	var hits [3]atomic.Int32
	serve := func(i int, address string) string {
		l, err := net.Listen("tcp", address)
		if err != nil {
			t.Skip(err)
		}
		server := &httptest.Server{Listener: l, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits[i].Add(1) })}}
		server.Start()
		t.Cleanup(server.Close)
		return l.Addr().String()
	}
	granted := serve(0, "127.0.0.1:0")
	samePort, otherPort := serve(1, strings.Replace(granted, "127.0.0.1", "127.0.0.2", 1)), serve(2, "127.0.0.1:0")
	argv := []string{must(os.Executable()), "fetch", "http://" + granted + "/a?key=hunter2", "http://" + samePort, "http://" + otherPort}

	s := newSpec(t, fmt.Sprintf("http: [{host: %q}]", granted))
	log := make(chan journal.BindingUsed, 10)
	s.Log = func(_ context.Context, used journal.BindingUsed) error {
		log <- used
		return nil
	}
	_, out := run(t, s, argv...)
	equal(t, out, "200 200\n403 unreachable\n403 unreachable")
	equal(t, fmt.Sprint(hits[0].Load(), hits[1].Load(), hits[2].Load(), len(log)), "2 0 0 5")
	if t.Failed() {
		return
	}
	// The request is logged alike whether or not the program uses the proxy variables.
	for range 2 {
		equal(t, fmt.Sprint(<-log), fmt.Sprint(journal.BindingUsed{Package: "pkg", Operation: "http.proxy", Target: "GET http://" + granted + "/a"}))
	}
	equal(t, (<-log).Refused, "no http grant names "+samePort)

	s.Sandbox = sandbox.Off
	_, out = run(t, s, argv...)
	equal(t, out, "200 200\n403 200\n403 200")
}

func TestLimitsCoverTheProcessTree(t *testing.T) {
	stoppedBy := func(p *Process) string {
		if limit, ok := errors.AsType[*process.LimitError](p.Err()); ok {
			return limit.Limit
		}
		return p.Err().Error()
	}
	s, self := newSpec(t, ""), must(os.Executable())
	s.Read, s.Package.Limits.Memory = []string{self}, 100<<20
	p, _ := run(t, s, self, "hold", "300ms")
	equal(t, stoppedBy(p), "the program exited with code 0")
	p, _ = run(t, s, "sh", "-c", `for i in 1 2 3; do "$0" hold 30s & done; wait`, self)
	equal(t, stoppedBy(p), "memory")

	s.CPU = 100 * time.Millisecond
	// No single child comes near the CPU limit, so only their sum can exceed it.
	p, _ = run(t, s, "sh", "-c", "while :; do sh -c :; done")
	equal(t, stoppedBy(p), "cpu")
}

func TestKillGivesItsReason(t *testing.T) {
	s := newSpec(t, "")
	s.Argv = []string{"sleep", "60"}
	p := must(Start(t.Context(), s))
	p.Kill(errors.New("first"))
	p.Kill(errors.New("second"))
	<-p.Done()
	equal(t, fmt.Sprint(p.Err(), exitCode(p)), "first -1")
}
