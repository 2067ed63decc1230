package program

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/gittest"
)

func TestAViewRefusesWhatTheBindingRefuses(t *testing.T) {
	const grants = `workspace: [{path: ., access: write, exclude: ["*.pem", conf/key, "**/deep/token"], include: [/public/.env]}]`
	files := []string{
		"a", "frockhost.lock", "key.txt", ".env", "id.pem", "conf/key", "open/key", "x/deep/token", "api/.env",
		".git/config", "sub/.git/config", ".vscode/notes", ".frockhost/db",
	}
	for _, script := range []string{
		"echo x >>frockhost.yaml", "truncate -s0 frockhost.lock", "rm frockhost.lock", "mv a frockhost.lock", "mv frockhost.lock b",
		"chmod 600 frockhost.yaml", "touch frockhost.yaml", "ln frockhost.yaml b", "ln -s frockhost.yaml b && echo x >>b", "test -w frockhost.yaml",
		"echo x >.mcp.json", "ln -s a .mcp.json", "ln a .mcp.json", "mkfifo .mcp.json", "echo x >.MCP.json", "mkdir .codex",
		"mkdir .claude && echo x >.claude/settings.team.json", "mv open .cursor", "ln -s open .gemini", "mv .vscode b", "echo x >.vscode/tasks.json",
		"echo x >.git/config", "mv .git b", "echo x >sub/.git/config", "mv sub b", "mkdir open/.git", "echo x >open/.git", "mv conf open/.git",
		"cat key.txt", "cat .env", "cat api/.env", "cat id.pem", "cat .frockhost/db", "ln -s .env b && cat b", "ln .env b", "mv .env b",
		"echo x >.env.local", "mv a b.pem", "ls -A | grep -e env -e pem -e key.txt -e '^.frockhost'",
		"mv conf b", "mv x/deep x/b", "mv api public", "mkdir y && mv a y/token && mv y deep",
	} {
		for want, spec := range map[bool]specMaker{false: viewSpec, true: unconfinedSpec} {
			if p, _ := run(t, spec(t, grants, files...), "sh", "-c", script); (exitCode(p) == 0) != want {
				t.Errorf("%s: succeeds is %v, want %v", script, !want, want)
			}
		}
	}
}

func TestOrdinaryWorkIsTheSameThroughAView(t *testing.T) {
	const script = `set -e; exec 2>&1
		echo one >new; echo two >>new; cp -p new copy; cat copy; truncate -s2 copy; cat copy; echo
		mkdir -p d/e .vscode .claude/agents; echo x >.vscode/extensions.json; mv new d/e/; mv d/e d/f; ln d/f/new hard; ln -s d/f/new soft
		echo three >>hard; cat soft; readlink soft; mv api moved; sed -i s/a/b/ a; cat a; stat -c '%h %s %F' hard soft
		chmod 640 copy; touch -d 2001-02-03T04:05:06.7Z copy; stat -c '%a %Y' copy; chown "$(id -u)" copy; touch .
		printf '#!/bin/sh\necho ran\n' >run; chmod +x run; ./run; cp /bin/echo ./say; ./say said
		(umask 222; echo locked >ro); cat ro; mv ro ro2; rm -f ro2
		exec 3<>gone; rm gone; echo still >&3; cat /proc/self/fd/3; stat -L -c %s /proc/self/fd/3
		mkfifo pipe; echo piped >pipe & cat pipe; wait
		mkdir many; (cd many; seq 700 | xargs touch); ls many | wc -l; rm -r many
		head -c 3000000 /dev/zero | tr '\0' z >big; cksum <big; fallocate -l 4096 room; wc -c <room
		tar cf ~/t.tar d soft; mkdir out; tar xf ~/t.tar -C out; mv out/soft soft2; mv inner/f outer; cat outer
		! rmdir d; ! cat missing; ! mkdir d; find . -name '.frockhost*' -prune -o ! -name .env -print | sort`
	const grants = "workspace: [{path: ., access: write}, {path: inner}]"
	_, want := run(t, unconfinedSpec(t, grants, "a", "api/.env", "inner/f"), "sh", "-c", script)
	p, got := run(t, viewSpec(t, grants, "a", "api/.env", "inner/f"), "sh", "-c", script)
	equal(t, got, want)
	equal(t, fmt.Sprint(exitCode(p)), "0")
}

func TestAViewShowsChangesAtOnceAndHidesWhatAppearsLater(t *testing.T) {
	s := viewSpec(t, `workspace: [{path: ., access: write, exclude: ["*.pem"]}]`, "a=old", "d/b", "key.txt")
	sh := startLive(t, s, "sh")
	equal(t, sh.do("exec 3<a; cat a d/b; cat later .env"), "oldd/b failed")

	write(t, s.File.Dir(), "later=here", ".env", "d/.env.local", "new/id.pem", "d/b=rewritten")
	saveByRename(t, in(s, "a"), "much-longer")
	saveByRename(t, in(s, "key.txt"), "rotated")
	equal(t, sh.do("wc -c <a; stat -c %s a; cat later; echo; cat d/b; echo; cat <&3"), "11 11 here rewritten old ok")
	equal(t, sh.do("cat .env d/.env.local new/id.pem key.txt"), "failed")
	equal(t, sh.do("ls -A . d new"), ".: a d frockhost.yaml later new d: b new: ok")

	check(t, os.RemoveAll(in(s, "d")))
	check(t, os.Symlink("new", in(s, "d")))
	check(t, os.Remove(in(s, "later")))
	equal(t, sh.do("! test -e later && echo again >later && echo x >d/c && ls new"), "c ok")
}

func TestNothingAppearsInTheFolder(t *testing.T) {
	withAndWithoutFUSE(t, func(t *testing.T, spec specMaker) {
		s := spec(t, writeAll, "a")
		sh := startLive(t, s, "sh")
		equal(t, sh.do("echo x >>a"), "ok")
		equal(t, fmt.Sprint(must(os.ReadDir(s.File.Dir()))), "[- a - frockhost.yaml]")

		write(t, s.File.Dir(), ".git/config", ".vscode/tasks.json")
		equal(t, sh.do("cat .git/config; (echo x >.git/config) || (echo x >.vscode/tasks.json)"), ".git/config failed")
	})
}

func TestAReplacedRepositoryIsSeenAndGuarded(t *testing.T) {
	s := viewSpec(t, writeAll, ".git/HEAD=first")
	sh := startLive(t, s, "sh")
	equal(t, sh.do("cat .git/HEAD"), "first ok")
	check(t, os.Rename(in(s, ".git"), in(s, "old")))
	write(t, s.File.Dir(), ".git/HEAD=second")
	equal(t, sh.do("until grep -q second .git/HEAD; do :; done; (echo x >.git/HEAD)"), "failed")
}

func TestGitDoesNotTakeAHiddenFileForDeleted(t *testing.T) {
	s := viewSpec(t, "workspace: [{path: ., exclude: [private]}]", "a", ".env.production=password", "private/d/key=password")
	// The files are given old times, since git reads a file again if it is as new as the index.
	for _, name := range []string{"a", ".env.production", "private/d/key"} {
		check(t, os.Chtimes(in(s, name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	gittest.Init(t, s.File.Dir()).Commit()
	write(t, s.File.Dir(), ".env")
	sh := startLive(t, s, "sh")
	equal(t, sh.do("git status --short && git --no-pager diff"), "ok")
	equal(t, sh.do("cat .env.production || cat private/d/key || test -e .env"), "failed")
}

func TestADirectGrantOpensNothingThatAnOuterOneExcludes(t *testing.T) {
	const grants = `workspace: [{path: ., exclude: ["*.pem"]}, {path: data, direct: true}]`
	equal(t, access(t, viewSpec(t, grants, "data/db"), "data/db"), "r:data/db")
	s := viewSpec(t, grants, "data/deep/key.pem")
	s.Argv = []string{"sh"}
	if err := Check(s); err == nil || !strings.Contains(err.Error(), "data/deep/key.pem") {
		t.Errorf("got %v, want a refusal that names the file", err)
	}
}

func TestAnExcludeHoldsInsideGit(t *testing.T) {
	s := viewSpec(t, "workspace: [{path: ., exclude: [.git/config]}]", ".git/config", ".git/HEAD")
	equal(t, access(t, s, ".git/config", ".git/HEAD"), "r:.git/HEAD")
}

func TestOverlappingGrantsDecideTogether(t *testing.T) {
	files := []string{"a", ".env", "out/a", "out/b.pem", "out/.env", "private/a", "private/shared/a"}
	s := viewSpec(t, `workspace: [{path: ., exclude: ["*.pem", private]}, {path: out, access: write, include: [.env]}, {path: private/shared}]`, files...)
	equal(t, access(t, s, files...), "r:a r:out/a w:out/a r:out/.env w:out/.env r:private/shared/a")
}

func TestAHardLinkOpensNothing(t *testing.T) {
	withAndWithoutFUSE(t, func(t *testing.T, spec specMaker) {
		s := spec(t, `workspace: [{path: ., access: write, exclude: ["*.pem"]}]`, "a", "key.txt", "d/.env", "d/id.pem", ".frockhost/db")
		var links []string
		for i, name := range []string{"a", "key.txt", "d/.env", "d/id.pem", ".frockhost/db", "frockhost.yaml"} {
			links = append(links, fmt.Sprint(i))
			check(t, os.Link(in(s, name), in(s, links[i])))
		}
		equal(t, access(t, s, links...), "r:0 w:0 r:5")
	})

	t.Run("made later", func(t *testing.T) {
		s := viewSpec(t, writeAll, "a", ".env", "sub/.git/hooks/pre-commit=hook")
		sh := startLive(t, s, "sh")
		equal(t, sh.do("ln a b && cat b"), "a ok")
		check(t, os.Link(in(s, ".env"), in(s, "settings")))
		check(t, os.Link(in(s, "sub/.git/hooks/pre-commit"), in(s, "script")))
		equal(t, sh.do("cat settings"), "failed")
		equal(t, sh.do("cat script; (echo x >>script)"), "hook failed")
	})
}

func TestANamedPipeDoesNotLeadOutOfAView(t *testing.T) {
	for want, spec := range map[string]specMaker{"": viewSpec, "sent\n": unconfinedSpec} {
		s := spec(t, writeAll)
		check(t, syscall.Mkfifo(in(s, "pipe"), 0o600))
		outside := must(syscall.Open(in(s, "pipe"), syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0))
		defer syscall.Close(outside)
		p, _ := run(t, s, "sh", "-c", "exec 3<>pipe; echo sent >&3")
		got := make([]byte, 16)
		n, _ := syscall.Read(outside, got)
		equal(t, fmt.Sprint(exitCode(p), string(got[:max(n, 0)])), "0"+want)
	}
}

func TestAViewLendsNoneOfRootsPowers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the host is not root")
	}
	s := viewSpec(t, writeAll, "theirs/private", "theirs/public", "ours")
	for _, name := range []string{"theirs", "theirs/private", "theirs/public"} {
		check(t, os.Chown(in(s, name), 4242, 4242))
	}
	check(t, os.Chmod(in(s, "theirs/private"), 0o600))
	// Group 4242 does not exist in the program's user namespace.
	check(t, os.Chown(in(s, "ours"), 0, 4242))
	equal(t, access(t, s, "theirs/private", "theirs/public", "theirs/new", "ours"), "r:theirs/public r:ours w:ours")
	equal(t, startLive(t, s, "sh").do("chmod 666 theirs/public || rm -f theirs/public"), "failed")
}

// The test runs other view tests again in a user namespace, under a user id that is not root's and with no
// capabilities.
func TestAViewWorksForAnOrdinaryUser(t *testing.T) {
	viewSpec(t, "")
	const ordinary = 1000
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.v", "-test.run", "^TestOrdinaryWork|^TestAFileThatAProgramWrote")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: ordinary, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: ordinary, HostID: os.Getegid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), "--- SKIP") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestADirectGrant(t *testing.T) {
	for grant, want := range map[string]string{
		"path: ., access: write":                 "frockhost.yaml, which is the composition",
		"path: .":                                "the host's state",
		"path: data, exclude: [a]":               "has an exclude",
		"path: repository, access: write":        "repository/.git",
		"path: nested, access: write":            "nested/in/.git",
		"path: editor, access: write":            "editor/.claude/settings.team.json",
		"path: app":                              "app/.env",
		"path: app, include: [.env]":             "",
		"path: repository":                       "",
		"path: data, access: write":              "",
		"path: data, access: write, exclude: []": "",
	} {
		s := newSpec(t, "workspace: [{"+grant+", direct: true}]", "data/a", "repository/.git/HEAD", "nested/in/.git/HEAD", "editor/.claude/settings.team.json", "app/.env")
		s.Argv = []string{"sh"}
		if err := Check(s); want == "" {
			check(t, err)
		} else {
			contains(t, err, "cannot be direct", want, "remove direct")
		}
	}
	withAndWithoutFUSE(t, func(t *testing.T, spec specMaker) {
		s := spec(t, "workspace: [{path: ., access: write}, {path: data, access: write, direct: true}]", "data/a")
		equal(t, access(t, s, "data/a", "data/new", "frockhost.yaml"), "r:data/a w:data/a w:data/new r:frockhost.yaml")
	})
}

func TestWithoutFUSEAGrantGivesLessOrIsRefused(t *testing.T) {
	const files = "a sub/a sub/new new sub/repo/a sub/repo/new sub/repo/.git/HEAD plain/a plain/new plain/.mcp.json .mcp.json .frockhost/db"
	existing := []string{"a", "sub/a", "sub/repo/a", "sub/repo/.git/HEAD", "plain/a", ".frockhost/db"}
	for grants, want := range map[string]string{
		writeAll: "r:a w:a r:sub/a w:sub/a r:sub/repo/a w:sub/repo/a r:sub/repo/.git/HEAD r:plain/a w:plain/a w:plain/new w:plain/.mcp.json",
		"workspace: [{path: plain, access: write}]": "r:plain/a w:plain/a w:plain/new w:plain/.mcp.json",
	} {
		equal(t, access(t, mountSpec(t, grants, existing...), strings.Fields(files)...), want)
	}

	for _, tt := range []struct{ grant, hidden, want string }{
		{"path: sub, exclude: [b]", "sub/b", "has an exclude"},
		{"path: sub", "sub/deep/.env", "sub/deep/.env, which is hidden"},
		{"path: .", "key.txt", "key.txt, which is a secret's file"},
	} {
		s := mountSpec(t, "workspace: [{"+tt.grant+"}]", "sub/a", tt.hidden)
		s.Argv, s.OneCall = []string{"sh"}, false
		contains(t, Check(s), tt.want, "it is turned off", "/dev/fuse")
		s.OneCall = true
		equal(t, access(t, s, "sub/a", tt.hidden), "r:sub/a")
	}

	p, out := run(t, mountSpec(t, writeAll), "sh", "-c", "exec 2>&1; echo x >new")
	contains(t, adviceOn(t, p, out), "without FUSE", "/dev/fuse")
}

func TestSQLiteIsToldToUseADirectGrant(t *testing.T) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip(err)
	}
	sqlite := func(s Spec, journal string) (*Process, string) {
		return run(t, s, "sh", "-c", `sqlite3 data/app.db "pragma journal_mode=$0; create table t(n); insert into t values (7); select n from t" 2>&1`, journal)
	}
	p, out := sqlite(viewSpec(t, writeAll, "data/keep"), "delete")
	equal(t, out+adviceOn(t, p, out), "delete\n7")

	s := viewSpec(t, writeAll, "data/keep")
	p, out = sqlite(s, "wal")
	contains(t, out, "disk I/O error")
	contains(t, adviceOn(t, p, out), "direct: true", in(s, "data"))

	_, out = sqlite(viewSpec(t, "workspace: [{path: ., access: write}, {path: data, access: write, direct: true}]", "data/keep"), "wal")
	equal(t, out, "wal\n7")
}
