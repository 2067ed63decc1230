//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"os"
	"testing"
)

func TestProgramFiles(t *testing.T) {
	eachSystem(t, func(t *testing.T, s system) {
		for script, write := range map[string]bool{"cat a": false, "ls .": false, "echo x >a": true, "rm a": true} {
			p := shell(t, folder(t, "a"), script)
			if write {
				p.Roots = []Root{{p.Dir, false}}
			}
			fails(t, s, p)
			p.Roots = []Root{{p.Dir, write}}
			succeeds(t, s, p)
		}
		for _, script := range []string{"chmod 600 a", "touch -c -d 2001-01-01 a", "ln a ~/b"} {
			p := shell(t, folder(t, "a"), script)
			p.Roots = []Root{{p.Dir, false}}
			fails(t, s, p)
			p.Mode = Off
			succeeds(t, s, p)
		}
		p := shell(t, "/", "ls /etc")
		fails(t, s, p)
		p.Read = []string{"/etc"}
		succeeds(t, s, p)
	})
}

func TestProgramMakesNoSetIDFile(t *testing.T) {
	s := isolating(t)
	for _, script := range []string{"touch ~/a; chmod %s755 ~/a", tool(t, "node") + ` -e 'fs.openSync(process.env.HOME + "/a", "w", 0o%s755)'`} {
		succeeds(t, s, shell(t, "/", fmt.Sprintf(script, "0")))
		fails(t, s, shell(t, "/", fmt.Sprintf(script, "4")))
	}
}

func TestProtectedPaths(t *testing.T) {
	s := isolating(t)
	program := func(script string) Program {
		dir := folder(t, "a", "open/a", "lock", ".git/config", "deep/er/source", "state/log", "state/home/h", "state/tree/t", "secret", "real/file")
		check(t, os.Symlink("real", dir+"/link"))
		p := shell(t, dir, script)
		p.Roots = []Root{{dir, true}, {dir + "/.git", true}}
		p.Own, p.Read = append(p.Own, dir+"/state/home"), []string{dir + "/state/tree"}
		for _, name := range []string{"lock", ".git", "deep/er/source", "link/file", "absent", "not/yet"} {
			p.Protected = append(p.Protected, Protected{Path: dir + "/" + name})
		}
		for _, name := range []string{"state", "state/log", "secret", "no-secret"} {
			p.Protected = append(p.Protected, Protected{Path: dir + "/" + name, Hidden: true})
		}
		return p
	}
	for _, script := range []string{
		"echo x >lock", "rm lock", "mv a lock", "chmod 600 lock", "ln lock b", "echo x >.git/config", "mkdir .git/hooks", "mv .git b",
		"mv deep b", "mv deep/er deep/b", "rm link", "echo x >real/file", "echo x >absent", "mv a absent", "mkdir -p not/yet",
		"cat secret", "ln secret b", "cat state/log", "ls state | grep log", "mv state b", "echo x >state/tree/t", "echo x >no-secret",
	} {
		p := program(script)
		fails(t, s, p)
		p = program(script)
		p.Protected = nil
		succeeds(t, s, p)
	}
	succeeds(t, s, program("cat lock .git/config state/tree/t && echo x >a && echo x >open/b && mv open/b open/c && echo x >state/home/h && ! test -e absent"))
}

func TestRootBelowAHiddenPath(t *testing.T) {
	s := isolating(t)
	for script, check := range map[string]func(*testing.T, system, Program){
		"echo x >a && cat .git": func(t *testing.T, s system, p Program) { succeeds(t, s, p) },
		"rm .git || cat ../log": fails,
	} {
		dir := folder(t, "state/log", "state/work/a", "state/work/.git")
		p := shell(t, dir+"/state/work", script)
		p.Protected = []Protected{{dir + "/state", true}, {p.Dir + "/.git", false}}
		for _, p.Roots = range [][]Root{{{p.Dir, true}}, {{p.Dir, true}, {dir, false}}} {
			check(t, s, p)
		}
	}
}

func TestAFolderThatLeadsToAProtectedPathIsFrozen(t *testing.T) {
	for _, files := range [][]string{{"lock"}, nil} {
		p := shell(t, folder(t, append(files, "a", "sub/b")...), `echo ready; read go; cat lock; echo
			for f in lock new a sub/b sub/new; do (echo x >>$f) 2>/dev/null && echo $f; done; ls -A | wc -l`)
		p.Roots, p.Protected = []Root{{p.Dir, true}}, []Protected{{Path: p.Dir + "/lock"}, {Path: p.Dir + "/not/yet"}}
		run := open(t, isolating(t), p)
		run.expect(t, "ready")
		check(t, os.WriteFile(p.Dir+"/draft", []byte("saved"), 0o644))
		check(t, os.Rename(p.Dir+"/draft", p.Dir+"/lock"))
		fmt.Fprintln(run.in)
		if output, _ := run.finish(t); output != "saved\na\nsub/b\nsub/new\n3" {
			t.Errorf("with %v, got %q", files, output)
		}
	}
}
