package project

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A world is a temporary folder with projects in it, and one state folder that all of them use. Each
// composition lists the package notes, whose code is the content of the file "code" in its folder.
type world struct {
	t     *testing.T
	root  string
	state string
	// earlier stands for what the database says of each composition's last run, in a state folder that release
	// 0.1.0 wrote.
	earlier map[string]LastRun
	stores  []string
}

func newWorld(t *testing.T, state string) *world {
	return &world{t: t, root: resolved(t.TempDir()), state: state, earlier: map[string]LastRun{}}
}

func (w *world) path(name string) string { return filepath.Join(w.root, filepath.FromSlash(name)) }

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// mkdir makes a folder, and waits for the file system's clock to move on, so that the next folder has a later
// birth time, as it would between a user's commands.
func (w *world) mkdir(name string) {
	w.check(os.MkdirAll(w.path(name), 0o700))
	for born, now := birthOf(w.path(name)), int64(0); born != 0 && now <= born; {
		w.check(os.Mkdir(w.path("clock"), 0o700))
		now = birthOf(w.path("clock"))
		w.check(os.Remove(w.path("clock")))
	}
}

func (w *world) needsBirthTimes() {
	if birthOf(w.root) == 0 {
		w.t.Skip("this file system does not say when a folder was made")
	}
}

func (w *world) write(name, content string) {
	w.mkdir(filepath.Dir(name))
	w.check(os.WriteFile(w.path(name), []byte(content), 0o600))
}

func (w *world) move(from, to string) { w.t.Helper(); w.check(os.Rename(w.path(from), w.path(to))) }
func (w *world) remove(name string)   { w.t.Helper(); w.check(os.RemoveAll(w.path(name))) }

func (w *world) copy(from, to string) {
	w.mkdir(to)
	w.check(os.CopyFS(w.path(to), os.DirFS(w.path(from))))
}

// rename moves a composition and its lock. Compositions are named without their extension.
func (w *world) rename(from, to string) {
	w.move(from+".yaml", to+".yaml")
	w.move(from+".lock", to+".lock")
}

// compose writes a composition that lists one package at source, and makes that package's folder if it is
// missing.
func (w *world) compose(name, source string) {
	w.write(name+".yaml", "version: 1\npackages: [{source: "+source+", grants: {store: true, schedule: true}}]")
	if code := filepath.Join(filepath.Dir(name), source, "code"); !exists(w.path(code)) {
		w.write(code, "first")
	}
}

func (w *world) request(name string) Request {
	w.t.Helper()
	w.mkdir(w.state)
	file, err := composition.Load(w.path(name + ".yaml"))
	w.check(err)
	lock, _ := composition.LoadLock(file.LockPath())
	return Request{StateDir: w.path(w.state), File: file, Lock: lock, Earlier: func(context.Context) (Earlier, error) {
		return Earlier{w.earlier, w.stores}, nil
	}, Generations: func(string) []manifest.Digest { return []manifest.Digest{w.lastRun(file).Generation} }}
}

// lastRun returns what the database would record of a composition's last run. The generation's id is a digest of
// the composition's text and its code.
func (w *world) lastRun(file *composition.File) LastRun {
	text, err := os.ReadFile(file.Path())
	w.check(err)
	return LastRun{manifest.Sum(append(text, codeOf(w.pins(file))...)), w.pins(file)}
}

func (w *world) pins(file *composition.File) (pins []composition.Pin) {
	for _, m := range file.Members() {
		code, err := os.ReadFile(filepath.Join(m.Dir, "code"))
		w.check(err)
		pins = append(pins, composition.Pin{
			Source: m.Source, ID: "notes", Version: "1.0.0", Manifest: manifest.Sum(nil),
			Artifacts: map[string]manifest.Digest{runtime.GOOS + "/" + runtime.GOARCH: manifest.Sum(code)},
		})
	}
	return pins
}

// lock does what the lock command does, and returns the lock's id.
func (w *world) lock(name string) string {
	w.t.Helper()
	r := w.request(name)
	r.NeedID = true
	p, err := Bind(w.t.Context(), r)
	w.check(err)
	w.check((&composition.Lock{Project: p.ID, Packages: w.pins(r.File)}).Save(r.File.LockPath()))
	return p.ID
}

// setID writes a composition's lock with a project id made from id, as if someone else had locked it. An empty
// id gives a lock like those of release 0.1.0.
func (w *world) setID(name, id string) {
	file := w.request(name).File
	w.check((&composition.Lock{Project: strings.Repeat(id, 16), Packages: w.pins(file)}).Save(file.LockPath()))
}

// start makes a project, locks it and opens it.
func (w *world) start(name string) use {
	w.t.Helper()
	w.compose(name, "./notes")
	w.lock(name)
	return w.open(name)
}

// startEarlier makes a project as release 0.1.0 left it, and returns the owner of its data.
func (w *world) startEarlier(name, code string) use {
	w.write(filepath.Dir(name)+"/notes/code", code)
	w.compose(name, "./notes")
	w.setID(name, "")
	file := w.request(name).File
	history := relative(w.path(w.state), file.Path())
	w.earlier[history] = w.lastRun(file)
	return use{Owner: Owner{Composition: history, Source: "./notes", PackageID: "notes"}, history: history}
}

// A use is what a host learns when it opens a composition: the names under which its data is stored, and the
// warnings about other data that may be its own.
type use struct {
	Owner
	history string
	doubts  []Offer

	project *Project
	review  Review
}

func (w *world) open(name string) use {
	w.t.Helper()
	r := w.request(name)
	p, err := Bind(w.t.Context(), r)
	w.check(err)
	review := Review{File: r.File, Lock: r.Lock, Packages: Pinned(w.pins(r.File))}
	owners, err := p.Own(w.t.Context(), r.File, review.Packages)
	w.check(err)
	doubts, err := p.Doubts(w.t.Context(), review, true)
	w.check(err)
	return use{owners[review.Packages[0].Source], p.History, doubts, p, review}
}

// has asserts that a composition gets all of want's data, with no warning.
func (w *world) has(name string, want use) {
	w.t.Helper()
	if got := w.open(name); got.Owner != want.Owner || got.history != want.history || len(got.doubts) > 0 {
		w.t.Errorf("%s has %v and the doubts %+v, want %v", name, got.Owner, got.doubts, want.Owner)
	}
}

// takes asserts that a composition gets all of want's data, with one warning that the data was handed over after a
// presumed move. It returns the key that Project.Adopt takes to undo that.
func (w *world) takes(name string, want use) string {
	w.t.Helper()
	got := w.open(name)
	if len(got.doubts) != 1 || !got.doubts[0].Taken {
		w.t.Fatalf("%s has %v and the doubts %+v, want word of a move", name, got.Owner, got.doubts)
	}
	w.has(name, want)
	return got.doubts[0].Key
}

// lacks asserts that a composition gets none of other's data, and gets the given number of warnings.
func (w *world) lacks(name string, other use, warnings int) use {
	w.t.Helper()
	got := w.open(name)
	if got.Key() == other.Key() || got.Owner == other.Owner || len(got.doubts) != warnings {
		w.t.Fatalf("%s has %v and the doubts %+v, want %d and not %v", name, got.Owner, got.doubts, warnings, other.Owner)
	}
	return got
}

// shares asserts that a composition gets other's store and homes, and not its schedules or history.
func (w *world) shares(name string, other use) use {
	w.t.Helper()
	got := w.open(name)
	if got.Key() != other.Key() || got.Composition == other.Composition || got.history == other.history || len(got.doubts) > 0 {
		w.t.Errorf("%s has %v and the doubts %+v, want it beside %v", name, got.Owner, got.doubts, other.Owner)
	}
	return got
}

func (w *world) adopt(u use, key string) {
	w.t.Helper()
	_, err := u.project.Adopt(w.t.Context(), u.review, key)
	w.check(err)
}
