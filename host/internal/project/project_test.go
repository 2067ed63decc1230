package project

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestKeysAreThoseOfTheFirstRelease(t *testing.T) {
	const want = "notes@b893e703b4c16fba5cfbb5ff22d458a6"
	if got := (Owner{Composition: "../frockhost.yaml", Source: "./notes", PackageID: "notes"}).Key(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Three projects with the same code share a state folder. They are moved, renamed and locked again at random,
// and often several times between two uses.
func TestDataSurvivesChangesInAnyOrder(t *testing.T) {
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 0))
		w, top := newWorld(t, "top/state"), "top"
		w.needsBirthTimes()
		dirs, names, data := []string{"a", "b", "c"}, []string{"x", "x", "x"}, make([]use, 3)
		at := func(i int) string { return top + "/" + dirs[i] + "/" + names[i] }
		for i := range data {
			data[i] = w.start(at(i))
		}
		for step := range 30 {
			i, fresh := rng.IntN(3), fmt.Sprint("n", step)
			was := at(i)
			switch rng.IntN(7) {
			case 0:
				w.move(top+"/"+dirs[i], top+"/"+fresh)
				dirs[i] = fresh
			case 1:
				w.move(w.state, top+"/"+fresh)
				w.state = top + "/" + fresh
			case 2:
				w.move(top, fresh)
				top, w.state = fresh, fresh+strings.TrimPrefix(w.state, top)
			case 3:
				names[i] = fresh
				w.rename(was, at(i))
			case 4:
				id := w.request(was).Lock.Project
				w.remove(was + ".lock")
				if got := w.lock(was); got != id {
					t.Errorf("seed %d, step %d: the id became %s", seed, step, got)
				}
				// A move that is found while the lock file is missing causes one warning. Opening the project here
				// uses that warning up, so that later checks can expect none.
				w.open(was)
			case 5:
				w.write(top+"/"+dirs[i]+"/notes/code", fresh)
				w.lock(was)
			default:
				w.has(was, data[i])
			}
		}
		for i := range data {
			w.has(at(i), data[i])
		}
	}
}

func TestACopyStartsEmptyAndIsTold(t *testing.T) {
	w := newWorld(t, "state")
	a := w.start("a/x")
	w.copy("a", "b")
	b := w.lacks("b/x", a, 1)
	// The original project still exists and uses its data, so the copy is warned only once that it starts empty.
	w.has("b/x", b)
	w.has("a/x", a)

	w.remove("a")
	w.lacks("b/x", a, 1)
	key := w.lacks("b/x", a, 1).doubts[0].Key
	w.adopt(b, key)
	w.has("b/x", a)
	w.adopt(w.open("b/x"), key)
	w.has("b/x", b)
}

func TestAdoptingFromAProjectInUseTellsIt(t *testing.T) {
	w := newWorld(t, "state")
	a := w.start("a/x")
	w.copy("a", "b")
	b := w.open("b/x")
	w.adopt(b, b.doubts[0].Key)
	w.has("b/x", a)
	w.lacks("a/x", a, 1)
}

func TestDecliningEndsTheWarningsAndKeepsTheOffer(t *testing.T) {
	w := newWorld(t, "state")
	a := w.start("a/x")
	w.copy("a", "b")
	b := w.open("b/x")
	w.remove("a")
	w.check(b.project.Decline(t.Context(), b.review))
	w.has("b/x", b)
	if _, err := b.project.Adopt(t.Context(), b.review, "other"); !errors.Is(err, ErrNoOffer) {
		t.Errorf("an unknown key gave %v", err)
	}
	w.adopt(b, b.doubts[0].Key)
	w.has("b/x", a)
}

func TestAMoveToAnotherDiskKeepsTheData(t *testing.T) {
	w := newWorld(t, "state")
	a := w.start("a/x")
	w.copy("a", "b")
	w.remove("a")
	w.has("b/x", a)
}

func TestACopyWithItsOwnStateKeepsTheData(t *testing.T) {
	w := newWorld(t, "a/.frockhost")
	a := w.start("a/x")
	w.copy("a", "b")
	w.has("a/x", a)
	w.state = "b/.frockhost"
	w.rename("b/x", "b/y")
	w.remove("b/y.lock")
	w.lock("b/y")
	w.takes("b/y", a)
}

func TestACloneTakesNothingFromARenamedOriginal(t *testing.T) {
	w := newWorld(t, "state")
	a := w.start("a/x")
	w.copy("a", "b")
	w.rename("a/x", "a/y")
	w.lacks("b/x", a, 1)
	w.has("a/y", a)
}

func TestAThirdCloneDoesNotInheritFromADeletedSecond(t *testing.T) {
	w := newWorld(t, "state")
	w.start("a/x")
	w.copy("a", "b")
	b := w.open("b/x")
	w.remove("b")
	w.copy("a", "c")
	w.lacks("c/x", b, 2)
}

func TestAStateFolderThatMovesBesideACloneStaysTheOriginals(t *testing.T) {
	w := newWorld(t, "one/state")
	a := w.start("one/a/x")
	w.copy("one/a", "two/a")
	w.move("one/state", "two/state")
	w.state = "two/state"
	w.lacks("two/a/x", a, 1)
	w.has("one/a/x", a)
}

func TestANewProjectAtAnOldPathTakesNothing(t *testing.T) {
	w := newWorld(t, "state")
	w.needsBirthTimes()
	a := w.start("a/x")
	w.move("a", "moved")
	w.compose("a/x", "./notes")
	w.lock("a/x")
	w.lacks("a/x", a, 1)
	w.has("moved/x", a)
}

func TestProjectsThatSwapPlacesKeepTheirOwn(t *testing.T) {
	w := newWorld(t, "state")
	a, b := w.start("a/x"), w.start("b/x")
	w.move("a", "t")
	w.move("b", "a")
	w.move("t", "b")
	w.has("a/x", b)
	w.has("b/x", a)
}

func TestALockFromSomeoneElseKeepsTheData(t *testing.T) {
	w := newWorld(t, "state")
	w.needsBirthTimes()
	a := w.start("a/x")
	w.copy("a", "b")
	w.setID("a/x", "z")
	w.lacks("b/x", a, 1)
	w.has("a/x", a)
}

func TestCompositionsInOneFolderShareAllButSchedules(t *testing.T) {
	for _, copyLock := range []bool{false, true} {
		w := newWorld(t, "state")
		x := w.start("a/x")
		w.move("a", "b") // After this move, a new composition is the first to be used in the folder.
		w.compose("b/y", "./notes")
		if copyLock {
			w.check(w.request("b/x").Lock.Save(w.path("b/y.lock")))
		}
		w.lock("b/y")
		y := w.shares("b/y", x)
		w.has("b/x", x)

		w.move("b", "c")
		w.rename("c/x", "c/z")
		w.has("c/z", x)
		w.has("c/y", y)
	}
}

func TestANewCompositionUnderARenamedOnesNameLeavesItsSchedules(t *testing.T) {
	for _, order := range [][]string{{"a/x", "a/y"}, {"a/y", "a/x"}} {
		w := newWorld(t, "a/.frockhost")
		old := w.start("a/x")
		w.rename("a/x", "a/y")
		w.compose("a/x", "./notes")
		for _, name := range order {
			w.lock(name)
		}
		w.has("a/y", old)
		if got := w.open("a/x"); got.Key() != old.Key() || got.Composition == old.Composition {
			t.Errorf("locked as %v, the new one has %v beside %v", order, got.Owner, old.Owner)
		}
	}
}

func TestWithoutALockNothingIsRecorded(t *testing.T) {
	w := newWorld(t, "state")
	a := w.start("a/x")
	w.copy("a", "b")
	w.remove("a")
	w.move("b/x.lock", "aside")
	r := w.request("b/x")
	r.OnlyKnown = true
	if _, err := Bind(t.Context(), r); !errors.Is(err, ErrUnknown) {
		t.Errorf("got %v", err)
	}
	w.move("aside", "b/x.lock")
	w.has("b/x", a)
}

func TestDataOfTheFirstReleaseFollowsItsCode(t *testing.T) {
	w := newWorld(t, "state")
	a, b, c := w.startEarlier("a/x", "one"), w.startEarlier("b/x", "two"), w.startEarlier("c/x", "three")
	w.mkdir("disk")
	w.move("state", "disk/state")
	w.state = "disk/state"
	w.move("b", "moved")
	w.rename("c/x", "c/y")
	w.takes("a/x", a)
	w.lock("moved/x")
	w.takes("moved/x", b)
	w.takes("c/y", c)
}

func TestTheSameCodeWithOtherSettingsTakesNothing(t *testing.T) {
	for _, first := range []string{"b/x", "b/sibling"} {
		w := newWorld(t, "state")
		a := w.startEarlier("a/x", "same")
		w.copy("a", "b")
		for _, name := range []string{"b/x", "b/sibling"} {
			w.write(name+".yaml", "version: 1\npackages: [{source: ./notes, config: {for: b}, grants: {store: true}}]")
			w.setID(name, "")
		}
		w.move("a", "moved")
		w.lacks(first, a, 1)
		w.takes("moved/x", a)
	}
}

func TestAMoveThatNoIDProvesCanBeUndone(t *testing.T) {
	w := newWorld(t, "state")
	a := w.startEarlier("a/x", "same")
	w.copy("a", "twin")
	w.move("a", "moved")
	key := w.takes("twin/x", a)
	w.lock("twin/x")
	w.adopt(w.open("twin/x"), key)
	twin := w.lacks("twin/x", a, 0)
	w.takes("moved/x", a)
	w.adopt(twin, key)
	w.has("twin/x", a)
}

func TestAProjectKeepsTheStateThatItCarries(t *testing.T) {
	for _, moved := range []bool{true, false} {
		w := newWorld(t, "a/.frockhost")
		a := w.start("a/x")
		if moved { // In this case the project moves, and a fresh clone takes its old place.
			w.move("a", "b")
			w.copy("b", "a")
		} else {
			w.copy("a", "b")
		}
		w.remove("a/.frockhost")
		w.state = "b/.frockhost"
		w.has("b/x", a)
	}
}

func TestAPackageThatMayHaveMovedIsNotDropped(t *testing.T) {
	w := newWorld(t, "state")
	w.start("a/sibling")
	w.compose("a/x", "./other")
	w.write("a/other/frock.json", "")
	w.lock("a/x")
	movedTo := func(want string) {
		t.Helper()
		x := w.open("a/x")
		dropped, err := x.project.Dropped(t.Context(), x.review.File, nil)
		if err != nil || len(dropped) != 1 || dropped[0].Source != "./notes" || dropped[0].MovedTo != want {
			t.Errorf("got %+v and %v, want ./notes moved to %q", dropped, err, want)
		}
	}
	decline := func(name string) {
		u := w.open(name)
		w.check(u.project.Decline(t.Context(), u.review))
	}
	decline("a/x")
	w.move("a/notes", "a/n2")
	w.compose("a/sibling", "./n2")
	// The package's folder has moved, and the other composition in the project has not been locked since.
	movedTo("./n2")

	w.write("a/n2/code", "changed")
	w.lock("a/sibling")
	w.open("a/sibling")
	// The other composition has now been offered the moved package's data, and has neither adopted nor declined
	// it.
	movedTo("./n2")
	decline("a/sibling")
	movedTo("")
}

func TestDataOfTheFirstReleaseIsNotHandedOnByAGuess(t *testing.T) {
	w := newWorld(t, "state")
	a, b := w.startEarlier("a/x", "same"), w.startEarlier("b/x", "same")
	// The index cannot tell this move of project b from deleting b and copying project a, so it must not guess
	// whose data to hand over.
	w.move("b", "moved")
	moved := w.lacks("moved/x", b, 2)
	w.has("a/x", a)
	w.adopt(moved, w.lacks("moved/x", b, 1).doubts[0].Key)
	w.has("moved/x", b)
}

func TestALockWithNoIDKeepsItsDataInANewDeployment(t *testing.T) {
	w := newWorld(t, "state")
	a := w.startEarlier("a/x", "one")
	w.has("a/x", a)
	w.remove("a")
	w.startEarlier("a/x", "two")
	w.has("a/x", a)
}

func TestDataOfTheFirstReleaseIsFoundThroughALinkedStateFolder(t *testing.T) {
	w := newWorld(t, "a/.frockhost")
	a := w.startEarlier("a/x", "one")
	w.move("a/.frockhost", "disk")
	if err := os.Symlink(w.path("disk"), w.path("a/.frockhost")); err != nil {
		t.Skip(err)
	}
	// Release 0.1.0 resolved the links in a composition's path to name its packages' data, but not to name its
	// record of past generations.
	a.Composition = "../a/x.yaml"
	w.has("a/x", a)
}

func TestAStoreThatNoHistoryAccountsForIsOffered(t *testing.T) {
	for _, inHistory := range []bool{false, true} {
		w := newWorld(t, "state")
		a, b := w.startEarlier("a/x", "one"), w.startEarlier("b/x", "two")
		lost := use{Owner: Owner{Composition: "../gone/x.yaml", Source: "./notes", PackageID: "notes"}}
		w.stores = []string{lost.Key(), b.Key()}
		// A project that only ever ran unlocked code leaves no record of past generations.
		if !inHistory {
			clear(w.earlier)
		}
		w.has("b/x", b)
		empty := w.lacks("a/x", lost, 1)
		for _, want := range []use{lost, a} {
			w.adopt(empty, empty.doubts[0].Key)
			if got := w.open("a/x"); got.Key() != want.Key() || len(got.doubts) > 0 {
				t.Errorf("got %v and the doubts %+v, want %v", got.Owner, got.doubts, want.Owner)
			}
		}
	}
}

func TestDataFollowsAPackageOnlyWhenItHasMoved(t *testing.T) {
	w := newWorld(t, "state")
	first := w.start("a/x")
	w.move("a/notes", "a/moved")
	w.compose("a/x", "./moved")
	w.has("a/x", first)

	// This is a second package with the same id and code, in the folder that the first has left.
	w.compose("a/x", "./notes")
	second := w.lacks("a/x", first, 1)
	w.compose("a/x", "./moved")
	w.has("a/x", first)

	w.remove("a/moved")
	w.write("a/other/code", "other")
	w.compose("a/x", "./other")
	other := w.lacks("a/x", first, 2)
	w.lacks("a/x", second, 1)
	w.adopt(other, other.doubts[0].Key)
	w.has("a/x", first)
}

func TestAFolderWhoseNameIsNotText(t *testing.T) {
	name := "caf\xe9 \"\\"
	if runtime.GOOS != "linux" {
		name = "café"
	}
	w := newWorld(t, "state")
	a := w.startEarlier(name+"/x", "one")
	w.has(name+"/x", a)
	w.has(name+"/x", a)
}

func TestProjectsThatStartAtOnceAllGetTheirOwn(t *testing.T) {
	w := newWorld(t, "state")
	requests, projects := make([]Request, 12), make([]*Project, 12)
	for i := range requests {
		w.compose(fmt.Sprint(i/2, "/x"), "./notes")
		w.setID(fmt.Sprint(i/2, "/x"), fmt.Sprint(i/2))
		requests[i] = w.request(fmt.Sprint(i/2, "/x"))
	}
	var wg sync.WaitGroup
	for i, r := range requests {
		wg.Go(func() { projects[i], _ = Bind(t.Context(), r) })
	}
	wg.Wait()
	for i, p := range projects {
		if again := w.open(fmt.Sprint(i/2, "/x")).project; p == nil || p.key != again.key || p.Name != again.Name {
			t.Errorf("host %d got %+v, and later %+v", i, p, again)
		}
	}
}

func TestDamageToOneCopyOfTheIndexLosesNothing(t *testing.T) {
	w := newWorld(t, "state")
	a := w.start("a/x")
	state := w.path("state")
	whole, err := os.ReadFile(absolute(state, mainFile))
	w.check(err)
	for _, name := range []string{mainFile, spareFile} {
		for at := range whole {
			flipped := slices.Clone(whole)
			flipped[at] ^= 1 << (at % 8)
			for _, content := range [][]byte{flipped, whole[:at]} {
				w.check(os.WriteFile(absolute(state, name), content, 0o600))
				if damage := Check(state); len(damage) != 1 || damage[0].File != name {
					t.Fatalf("%s at %d: got %v", name, at, damage)
				}
			}
		}
		_, setAside, err := Repair(t.Context(), state)
		if err != nil || setAside != "" || len(Check(state)) > 0 {
			t.Errorf("repairing %s gave %q and %v, and left %v", name, setAside, err, Check(state))
		}
		w.write("state/"+name, strings.Replace(string(whole), "../a", "../c", 1))
		w.has("a/x", a)
	}
}

func TestAnIndexWithNoWholeCopyIsRefusedUntilARepair(t *testing.T) {
	w := newWorld(t, "state")
	a := w.start("a/x")
	w.earlier[a.history] = w.lastRun(a.review.File)
	w.write("state/"+mainFile, "{")
	w.remove("state/" + spareFile)
	if _, err := Bind(t.Context(), w.request("a/x")); !strings.Contains(fmt.Sprint(err), "state repair") {
		t.Errorf("got %v", err)
	}
	damage, setAside, err := Repair(t.Context(), w.path("state"))
	if err != nil || len(damage) != 2 || !exists(absolute(setAside, "index.json")) {
		t.Errorf("got %v, %q and %v", damage, setAside, err)
	}
	w.has("a/x", a)
}

func TestANewerIndexIsRefused(t *testing.T) {
	w := newWorld(t, "state")
	w.start("a/x")
	w.check(save(w.path("state"), []byte(`{"version": 2, "compositions": 7}`)))
	if _, err := Bind(t.Context(), w.request("a/x")); !strings.Contains(fmt.Sprint(err), "upgrade frockhost") {
		t.Errorf("got %v", err)
	}
}

func TestDataOfTheFirstReleaseIsFoundWhereNoIndexCanBeSaved(t *testing.T) {
	w := newWorld(t, "state")
	a := w.startEarlier("a/x", "one")
	w.write("state/"+indexFolder, "a file, in which not even root can save anything")
	w.has("a/x", a)

	w.compose("b/x", "./notes")
	if _, err := Bind(t.Context(), w.request("b/x")); !strings.Contains(fmt.Sprint(err), "is a file") {
		t.Errorf("a new project gave %v", err)
	}
}
