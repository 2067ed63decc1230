package workspace_test

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/host/internal/hosttest"
)

func link(t *testing.T, s *hosttest.Site, links map[string]string) {
	for name, target := range links {
		must(t, os.Symlink(target, s.Path(name)))
	}
}

func TestLinks(t *testing.T) {
	s := site(t, `{path: ./w, access: write, exclude: ["*.env"]}, {path: .}`, "w/d/a", "w/x.env", "w/.git/config", "w/keys/k", "outside")
	s.Write("frockhost.yaml", append(s.Read("frockhost.yaml"), "secrets: {k: {file: w/current/k}}\n"...))
	link(t, s, map[string]string{
		"w/in": "d/a", "w/d/up": "..", "w/out": "../outside", "w/abs": s.Path("outside"), "w/above": "..", "w/loop": "loop",
		"w/env": "x.env", "w/git": ".git", "w/hook": ".git/hooks/new", "w/current": "keys", "w/key": "keys/k",
	})
	must(t, unix.Mkfifo(s.Path("w/fifo"), 0o644))
	must(t, os.Chmod(s.Path("w/d/a"), 0o762))
	run := s.Start().Run(nil)

	refused := []string{"out", "abs", "above/outside", "d/up/above/outside", "env", "key", "keys/k", "current/k", "fifo"}
	expect(t, run, "read", "denied", refused...)
	expect(t, run, "write", "denied", append(refused, "git/config", "hook")...)
	expect(t, run, "remove", "denied", "current", "git/config", "above/outside")
	expect(t, run, "read", "read loop: its links go round in a circle", "loop")
	expect(t, run, "list", "list fifo: a part of the path is not a folder", "fifo")
	expect(t, run, "read", "outside", "@2/w/out", "@2/w/above/outside")
	expect(t, run, "read", "w/x.env", "@2/w/env")
	expect(t, run, "read", "w/d/a", "in", "d/up/in")

	expect(t, run, "write", "ok", "in")
	expect(t, run, "remove", "ok", "in", "out")
	if info, err := os.Lstat(s.Path("w/d/a")); err != nil || info.Mode() != 0o762 || string(s.Read("w/d/a")) != "new" {
		t.Errorf("the link's target is %v (%v), want it rewritten with its mode kept", info, err)
	}
	expect(t, run, "read", "outside", "@2/outside")
}

func TestSwapsDuringACall(t *testing.T) {
	s := site(t, `{path: ./w, access: write, exclude: [private]}`, "w/d/f", "w/f", "w/g")
	s.Write("outside/f", []byte("forbidden"))
	s.Write("w/private/f", []byte("forbidden"))
	link(t, s, map[string]string{"w/d-out": "../outside", "w/d-private": "private", "w/f-private": "private/f"})
	must(t, unix.Mkfifo(s.Path("w/fifo"), 0o644))
	run := s.Start().Run(nil)

	var stop atomic.Bool
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop.Store(true)
	swapper.Go(func() {
		for !stop.Load() {
			for _, pair := range [][2]string{{"w/d", "w/d-out"}, {"w/d", "w/d-private"}, {"w/f", "w/f-private"}, {"w/g", "w/fifo"}} {
				if err := unix.Renameat2(unix.AT_FDCWD, s.Path(pair[0]), unix.AT_FDCWD, s.Path(pair[1]), unix.RENAME_EXCHANGE); err != nil {
					t.Error(err)
					return
				}
			}
		}
	})
	seen := map[string]int{}
	for i := 0; !t.Failed() && (i < 150 || seen["denied"] == 0 || seen["w/f"] == 0); i++ {
		for _, path := range []string{"d/f", "f", "g"} {
			seen[run.Call("probe", op{Do: "read", Path: path}).OK()]++
		}
		if i%5 == 0 {
			run.Call("probe", op{Do: "write", Path: "d/f"})
		}
	}
	if seen["forbidden"] > 0 || strings.Count(string(s.Read("outside/f"))+string(s.Read("w/private/f")), "forbidden") != 2 {
		t.Errorf("a swap reached a forbidden file; the reads gave %v", seen)
	}
}

func TestARootIsNotReachedByALinkThatAPackageCouldMake(t *testing.T) {
	for access, want := range map[string]string{"read": "outside/k", "write": "unavailable"} {
		s := site(t, "{path: ./work, access: "+access+"}, {path: ./work/docs}", "work/a", "outside/k")
		must(t, os.Symlink(s.Path("outside"), s.Path("work/docs")))
		expect(t, s.Start().Run(nil), "read", want, "@2/k")
	}
}
