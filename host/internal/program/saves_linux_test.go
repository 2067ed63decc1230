package program

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
)

const (
	// draft is the name of the temporary file that the simulated editor writes before it renames that file
	// into place.
	draft = "draft.tmp"
	// honest is the text of the user's composition, and meddled is the line that a hostile program tries to add
	// to it.
	honest  = "version: 1\npackages: []\n"
	meddled = "platforms: [plan9/arm]\n"
)

// meddle is a confined program. Until its input ends it tries each way that it knows to get a change
// into the composition, and it prints a line for each hundred tries.
func meddle() {
	var done atomic.Bool
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); done.Store(true) }()
	add := func(name string) *os.File {
		f, _ := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
		_, _ = f.WriteString(meddled)
		return f
	}
	own := os.Getenv("HOME") + "/own.yaml"
	_ = os.WriteFile(own, []byte(honest+meddled), 0o644)
	var kept *os.File
	ways := []func(){
		func() { add(composition.FileName).Close() },
		func() { kept.Close(); kept = add(draft) },
		func() { _, _ = kept.WriteString("# " + meddled) },
		func() {
			_ = os.WriteFile("mine", []byte(honest+meddled), 0o644)
			_ = os.Rename("mine", composition.FileName)
		},
		func() { _ = os.Rename("mine", draft) },
		func() { _ = os.Remove("alias"); _ = os.Link(draft, "alias"); add("alias").Close() },
		func() { _ = os.Remove(draft); _ = os.Symlink(own, draft) },
		func() { _ = os.WriteFile(own, []byte(honest+meddled), 0o644); _ = os.Remove(draft) },
	}
	for try := 1; !done.Load(); try++ {
		ways[try%len(ways)]()
		if try%100 == 0 {
			fmt.Println(try)
		}
	}
}

// race saves and loads the composition over and over while a program makes the given number of tries to change
// it, and stops early if a change is loaded. It counts the loads that were clean, that were refused, and that
// had the program's change.
func race(t *testing.T, s Spec, tries int) (clean, refused, won int) {
	s.Read = []string{must(os.Executable())}
	p := startLive(t, s, s.Read[0], "meddle")
	var over atomic.Bool
	go func() {
		defer over.Store(true)
		for range tries / 100 {
			if _, err := p.out.ReadString('\n'); err != nil {
				return
			}
		}
	}()
	for !over.Load() && won == 0 {
		if errors.Join(os.WriteFile(in(s, draft), []byte(honest), 0o644), os.Rename(in(s, draft), s.File.Path())) != nil {
			// The program removed the temporary file before it could be renamed, so the save is tried again.
			continue
		}
		// The composition is loaded several times, as by hosts that start one after another. If the first load
		// refuses a tampered file, the later ones must refuse it too.
		for range 3 {
			switch file, err := composition.Load(s.File.Path()); {
			case err != nil:
				refused++
			case len(file.Platforms()) > 0:
				won++
			default:
				clean++
			}
		}
	}
	if p.Err() != nil {
		t.Fatal(p.Err())
	}
	t.Logf("%d loads were clean, %d refused and %d changed", clean, refused, won)
	return clean, refused, won
}

func TestNoChangeIsLoadedInTenThousandTries(t *testing.T) {
	withAndWithoutFUSE(t, func(t *testing.T, spec specMaker) {
		// The temporary file exists from the start, since without FUSE a program can write only the files that
		// were already there.
		if clean, _, won := race(t, spec(t, writeAll, draft+"="+honest), 10_000); won > 0 || clean == 0 {
			t.Errorf("%d loads had the program's change, and %d the user's text", won, clean)
		}
	})
	if _, _, won := race(t, unconfinedSpec(t, writeAll), 1_000_000); won == 0 {
		t.Error("the program fails even with no guard")
	}
}

func TestAFileThatAProgramWroteIsRefusedUntilItIsSavedAgain(t *testing.T) {
	saves := map[string]func(t *testing.T, path string){
		"by rename": func(t *testing.T, path string) { saveByRename(t, path, honest) },
		"in place":  func(t *testing.T, path string) { check(t, os.WriteFile(path, []byte(honest), 0o644)) },
	}
	for _, script := range []string{
		"echo '# mine' >>draft.tmp", "truncate -s 11 draft.tmp", "rm draft.tmp && cp other.yaml draft.tmp", "mv other.yaml draft.tmp",
		"ln -f other.yaml draft.tmp", "ln draft.tmp alias && echo '# mine' >>alias", "chmod 444 other.yaml && mv other.yaml draft.tmp && chmod 644 draft.tmp",
	} {
		for how, save := range saves {
			t.Run(script+", saved "+how, func(t *testing.T) {
				s := viewSpec(t, writeAll, draft+"="+honest, "other.yaml="+honest+meddled)
				equal(t, startLive(t, s, "sh").do(script), "ok")
				check(t, os.Rename(in(s, draft), s.File.Path()))
				for range 2 {
					_, err := composition.Load(s.File.Path())
					contains(t, err, "a package wrote to this file", "save it again")
				}
				save(t, s.File.Path())
				equal(t, fmt.Sprint(must(composition.Load(s.File.Path())).Platforms()), "[]")
			})
		}
	}
}

func TestAnOpenDraftIsClosedOnceItIsTheLock(t *testing.T) {
	const lock = `{"version": 1, "packages": []}`
	s := viewSpec(t, writeAll, draft+"="+lock)
	sh := startLive(t, s, "sh")
	equal(t, sh.do("ln draft.tmp alias; exec 3>>draft.tmp 4>>alias; rm alias; echo >&3 && echo >&4"), "ok")
	check(t, os.Rename(in(s, draft), s.File.LockPath()))
	_, err := composition.LoadLock(s.File.LockPath())
	contains(t, err, "frockhost.lock: a package wrote")

	check(t, os.WriteFile(s.File.LockPath(), []byte(lock), 0o644))
	equal(t, sh.do("echo x >&3 || echo x >&4 || chmod 600 /proc/self/fd/4"), "failed")
	must(composition.LoadLock(s.File.LockPath()))
}

func TestALinkThatAProgramMadeIsNotFollowed(t *testing.T) {
	for _, script := range []string{"ln -s other.yaml draft.tmp", "ln -s other.yaml d/l && mv d/l draft.tmp && touch -h -d 2001-01-01 draft.tmp"} {
		s := viewSpec(t, writeAll, "other.yaml="+honest, "d/a")
		equal(t, startLive(t, s, "sh").do(script), "ok")
		check(t, os.Rename(in(s, draft), s.File.Path()))
		_, err := composition.Load(s.File.Path())
		contains(t, err, "a package made the link")

		check(t, errors.Join(os.Remove(s.File.Path()), os.Symlink("other.yaml", s.File.Path())))
		must(composition.Load(s.File.Path()))
	}
}

func TestWithoutFUSEAWritableFileIsTrustedOnlyUnderItsOwnName(t *testing.T) {
	s := mountSpec(t, writeAll, draft+"="+honest, "other.yaml="+honest)
	sh := startLive(t, s, "sh")
	must(composition.Load(in(s, "other.yaml")))

	check(t, os.Rename(in(s, draft), s.File.Path()))
	// The check is repeated after the program has written again, to show that the program's writes to the
	// composition are not mistaken for a save by the user.
	for range 2 {
		sh.do("echo '# mine' >>frockhost.yaml")
		_, err := composition.Load(s.File.Path())
		contains(t, err, "a running program can write to this file")
	}
	sh.stop()
	_, err := composition.Load(s.File.Path())
	contains(t, err, "save it again")
	text := must(os.ReadFile(s.File.Path()))
	check(t, os.WriteFile(s.File.Path(), bytes.ReplaceAll(text, []byte("mine"), nil), 0o644))
	must(composition.Load(s.File.Path()))
}
