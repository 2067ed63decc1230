//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/version"
)

var (
	recordFlag = flag.Bool("record", false, "write this version's folder in "+releasedFolder)
	recording  sync.Once
)

// releases returns the fixture folder of each release. With the flag for recording, it first records the current
// release.
func releases(t *testing.T) []string {
	if *recordFlag {
		recording.Do(func() { recordRelease(t, filepath.Join(releasedFolder, version.Host)) })
	}
	folders, _ := filepath.Glob(filepath.Join(releasedFolder, "[0-9]*"))
	if current := filepath.Join(releasedFolder, version.Host); !slices.Contains(folders, current) {
		t.Fatalf("there is no %s; write it with: go test ./cmd/frockhost -run TestReleased -record", current)
	}
	return folders
}

func recordRelease(t *testing.T, folder string) {
	f := fixture{t, t.TempDir()}
	f.check(os.CopyFS(f.dir, os.DirFS(filepath.Join(releasedFolder, "project"))))
	f.live()

	// The packages' sources are left out of the fixture, so that a test can run only what the blobs hold. So is
	// the .gitignore that would hide the state folder from git.
	kept := fixture{t, t.TempDir()}
	for name, data := range f.files(".") {
		if inState, ok := strings.CutPrefix(name, statedir.DefaultName+"/"); ok && filepath.Base(name) != ".gitignore" {
			// The state folder's index of which project owns which data records the project's path. The fixture
			// must not reveal a path on this machine, so it is replaced.
			if strings.HasPrefix(inState, "owners/") {
				data = strings.ReplaceAll(data, f.dir, "/recorded")
			}
			writeFile(t, kept.path("project/state/"+inState), data)
		} else if !ok && (!strings.Contains(name, "/") || filepath.Base(name) == "frock.json") {
			writeFile(t, kept.path("project/"+name), data)
		}
	}
	reopened := openFixture(t, kept.dir)
	writeFile(t, kept.path("outputs.txtar"), string(txtar.Format(reopened.outputs())))
	recordWire(t, kept.dir)

	// The database compresses its files, so its decoded entries are searched for this machine's names too.
	contents := kept.files(".")
	reopened.withStore(func(db store.Store) {
		for e, err := range store.All(t.Context(), db, store.Range{}) {
			f.check(err)
			contents["the entry "+e.Key] = e.Key + " " + string(e.Value)
		}
	})
	checkAnonymous(t, contents)
	f.check(os.RemoveAll(folder))
	f.check(os.CopyFS(folder, os.DirFS(kept.dir)))
}

// checkAnonymous fails if any of contents names this machine or a place on it.
func checkAnonymous(t *testing.T, contents map[string]string) {
	hostname, hostErr := os.Hostname()
	home, homeErr := os.UserHomeDir()
	checkout, err := filepath.Abs(repository)
	if err := errors.Join(hostErr, homeErr, err); err != nil {
		t.Fatal(err)
	}
	word := regexp.MustCompile(`\b` + regexp.QuoteMeta(hostname) + `\b`)
	for name, data := range contents {
		for _, folder := range []string{os.TempDir(), home, checkout} {
			folder = filepath.Clean(folder) + "/"
			if strings.Contains(data, folder) {
				t.Fatalf("%s holds the path %s", name, folder)
			}
		}
		// Binary files are skipped, since they may spell a short host name by chance.
		if utf8.ValidString(data) && word.MatchString(data) {
			t.Fatalf("%s holds the host name %s", name, hostname)
		}
	}
}

// live uses the project as a user would, until its state folder holds one record of every kind.
func (f fixture) live() {
	// A Go package's compiled program is too large for the fixture, so only its lock and manifest are kept.
	f.run(0, "init", "-f", "go.yaml")
	f.run(0, "new", "wordcount", "--lang", "go", "-f", "go.yaml")
	f.run(0, "lock", "-f", "go.yaml", "--state", f.t.TempDir())

	f.run(0, "manifest", "notes")
	f.run(0, "wrap", "greeter", "--id", "greeter", "--", "sh", "server.sh")
	f.run(0, "lock")

	// The next commands leave three generations (versions of the mounted packages) in the state folder: one
	// superseded, one failed and one active.
	f.replace("frockhost.yaml", "owner: Zoë", "owner: someone")
	f.run(0, "tools")
	f.replace("frockhost.yaml", "owner: someone", "owner: nobody")
	f.run(1, "tools")
	f.replace("frockhost.yaml", "owner: nobody", "owner: Zoë")

	f.run(0, "call", "remember", `{"topic": "menu", "text": "`+fixtureMenu+`"}`)
	f.run(1, "call", "forget", `{"topic": "menu"}`)
	f.run(1, "call", "recall", `{"topic": "diary"}`)
	f.command("call", "recall", `{"topic": "broken"}`).Run() //nolint:errcheck // The call is made only to store a hook's failure.
	f.exec(`state.count = 41`)
	f.run(0, "run", "--session", "finished", "Publish the invitation.")

	f.run(0, "call", "remind", `{"text": "in nine years", "when": {"afterMs": 283824000000, "everyMs": 86400000}}`)
	f.run(0, "call", "remind", `{"text": "on leap day", "when": {"cron": "CRON_TZ=UTC 0 9 29 2 *"}}`)
	f.run(0, "call", "remind", `{"text": "fired", "when": {"afterMs": 1}}`)
	f.serveUntil("fired")
	f.run(0, "call", "remind", `{"text": "overdue", "when": {"afterMs": 1}}`)

	// The interrupted run comes last, so that the fixture's database is as a killed process leaves it.
	run := f.command("run", "--session", "interrupted", "Publish the invitation.")
	stderr, err := run.StderrPipe()
	f.check(err)
	f.check(run.Start())
	f.await(stderr, "publishing in interrupted")
	f.check(run.Process.Kill())
	_ = run.Wait() // Wait's error only reports the kill.
}

// outputs runs each command that only reads the state, and returns an archive of their outputs, named by command
// line.
func (f fixture) outputs() *txtar.Archive {
	lines := []string{"sessions", "failures", "generations", "notifications", "schedules"}
	for line := range bytes.Lines(f.run(0, "sessions", "--json")) {
		var session struct{ ID string }
		f.check(json.Unmarshal(line, &session))
		lines = append(lines, "log "+session.ID)
	}
	archive := &txtar.Archive{Comment: fmt.Appendf(nil, "What frockhost %s printed with --json.\n", version.Host)}
	for _, line := range lines {
		archive.Files = append(archive.Files, txtar.File{Name: line, Data: f.json(line)})
	}
	return archive
}

// files returns the content of each regular file in a folder of the project, by its path from there.
func (f fixture) files(folder string) map[string]string {
	files := map[string]string{}
	f.check(fs.WalkDir(os.DirFS(f.path(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = readFile(f.t, filepath.Join(f.path(folder), name))
		}
		return err
	}))
	return files
}
