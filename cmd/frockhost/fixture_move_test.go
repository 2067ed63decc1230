//go:build unix

package main

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/statedir"
)

// A moving is a project that an earlier release wrote, and that a test moves and renames. It tracks the current
// file name and state folder, which a command must be given in order to find the project.
type moving struct {
	fixture
	name  string // name is the composition's file name, without its extension.
	state string // state is the state folder's absolute path. It is empty while that folder is in the project.
}

func (m *moving) flags(args ...string) []string {
	if m.state != "" {
		args = append(args, "--state", m.state)
	}
	return append(args, "-f", m.name+".yaml")
}

func (m *moving) stateDir() string {
	if m.state != "" {
		return m.state
	}
	return m.path(statedir.DefaultName)
}

// restoreSources writes the packages' source files back, since a release's fixture keeps their code only as
// blobs.
func (m *moving) restoreSources() {
	for _, name := range []string{"notes/index.js", "greeter/server.sh"} {
		writeFile(m.t, m.path(name), readFile(m.t, filepath.Join(releasedFolder, "project", name)))
	}
}

var moves = map[string]func(*moving){
	"lock": func(m *moving) { m.run(0, m.flags("lock")...) },
	"project": func(m *moving) {
		to := filepath.Join(m.t.TempDir(), "deeper")
		m.check(os.Rename(m.dir, to))
		m.dir = to
	},
	"state": func(m *moving) {
		to := filepath.Join(m.t.TempDir(), "state")
		m.check(os.Rename(m.stateDir(), to))
		m.state = to
	},
	"name": func(m *moving) {
		m.check(os.Rename(m.path(m.name+".yaml"), m.path("prod.yaml")))
		m.check(os.Rename(m.path(m.name+".lock"), m.path("prod.lock")))
		m.name = "prod"
	},
}

// TestReleasedDataSurvivesMoves checks that a released project keeps its data through moves and renames. Each
// kind of move comes first once, before today's binary has seen the project, and the others follow in a seeded
// order.
func TestReleasedDataSurvivesMoves(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 0))
	for _, folder := range releases(t) {
		orders := [][]string{{"state", "project", "name", "lock"}}
		for i := range orders[0] {
			rest := slices.Delete(slices.Clone(orders[0]), i, i+1)
			rng.Shuffle(len(rest), func(a, b int) { rest[a], rest[b] = rest[b], rest[a] })
			orders = append(orders, append([]string{orders[0][i]}, rest...))
		}
		for i, order := range orders {
			t.Run(filepath.Base(folder)+"/"+strings.Join(order, "-"), func(t *testing.T) {
				t.Parallel()
				m := &moving{fixture: openFixture(t, folder), name: "frockhost"}
				m.restoreSources()
				for _, move := range order {
					moves[move](m)
					if i > 0 { // In the first sequence of moves, the project is not used until all are made.
						m.expect(m.run(0, m.flags("call", "recall", `{"topic": "menu"}`)...), fixtureMenu)
					}
				}
				m.expect(m.run(0, m.flags("call", "recall", `{"topic": "menu"}`)...), fixtureMenu)
				m.serveUntil("overdue", m.flags()...)
			})
		}
	}
}

func TestAReleasedLockVerifiesAsItIsAndGainsOnlyAnID(t *testing.T) {
	t.Parallel()
	m := &moving{fixture: openFixture(t, filepath.Join(releasedFolder, "0.1.0")), name: "frockhost"}
	m.restoreSources()
	before := readFile(t, m.path("frockhost.lock"))
	m.run(0, "verify")
	m.run(0, "tools")
	if readFile(t, m.path("frockhost.lock")) != before {
		t.Error("the lock was changed")
	}
	m.expect(m.run(0, "lock"), "the project has an id now")
	head := regexp.MustCompile(`"version": 2,\n  "project": "[a-z0-9]+",`)
	if after := readFile(t, m.path("frockhost.lock")); head.ReplaceAllString(after, `"version": 1,`) != before || after == before {
		t.Errorf("the lock became:\n%s", after)
	}
	m.expect(m.run(0, "lock"), "up to date")
}

func TestACopyOfAReleasedProjectGetsItsDataOnlyByAdoptingIt(t *testing.T) {
	t.Parallel()
	original := &moving{fixture: openFixture(t, filepath.Join(releasedFolder, "0.1.0")), name: "frockhost"}
	other := &moving{fixture: openFixture(t, filepath.Join(releasedFolder, "0.1.0")), name: "frockhost", state: original.stateDir()}
	recall := []string{"call", "recall", `{"topic": "menu"}`}
	out, _ := other.command(other.flags(recall...)...).CombinedOutput()
	offer := regexp.MustCompile(`frockhost adopt (\w+)`).FindSubmatch(out)
	if offer == nil || bytes.Contains(out, []byte(fixtureMenu)) {
		t.Fatalf("the copy said:\n%s", out)
	}
	original.expect(original.run(0, recall...), fixtureMenu)

	other.expect(other.run(0, other.flags("adopt")...), string(offer[1]))
	other.run(1, other.flags("adopt", "unknown")...)
	other.run(0, other.flags("adopt", string(offer[1]))...)
	other.expect(other.run(0, other.flags(recall...)...), fixtureMenu)
}

func TestOnlyTheSameSettingsTakeAReleasedProjectsDataToANewPlace(t *testing.T) {
	t.Parallel()
	original := &moving{fixture: openFixture(t, filepath.Join(releasedFolder, "0.1.0")), name: "frockhost"}
	moves["state"](original)
	moves["project"](original)
	other := &moving{fixture: openFixture(t, filepath.Join(releasedFolder, "0.1.0")), name: "frockhost", state: original.state}
	writeFile(t, other.path("frockhost.yaml"), strings.Replace(readFile(t, other.path("frockhost.yaml")), "Zoë", "Bo", 1))
	recall := func(m *moving) string {
		out, _ := m.command(m.flags("call", "recall", `{"topic": "menu"}`)...).CombinedOutput()
		return string(out)
	}
	if out := recall(other); strings.Contains(out, fixtureMenu) || !strings.Contains(out, "frockhost adopt") {
		t.Errorf("the other project said:\n%s", out)
	}
	out := recall(original)
	undo := regexp.MustCompile(`another project, run: frockhost adopt (\w+)`).FindStringSubmatch(out)
	if undo == nil || !strings.Contains(out, fixtureMenu) {
		t.Fatalf("the moved project said:\n%s", out)
	}
	original.expect(original.run(0, original.flags("adopt", undo[1])...), "gave the data back")
	if out := recall(original); strings.Contains(out, fixtureMenu) {
		t.Errorf("after the undo it said:\n%s", out)
	}
}

func TestCheckAndRepairCoverTheIndexOfOwners(t *testing.T) {
	t.Parallel()
	f := openFixture(t, filepath.Join(releasedFolder, "0.1.0"))
	f.run(0, "tools")
	writeFile(t, f.path(statedir.DefaultName+"/owners/index.json"), "{")
	f.expect(f.run(1, "state", "check"), "damaged: owners/index.json")
	f.expect(f.run(0, "state", "repair"), "nothing is lost")
	f.run(0, "state", "check")
}

func TestGCRemovesTheDataOfAPackageThatAReleaseHad(t *testing.T) {
	t.Parallel()
	f := openFixture(t, filepath.Join(releasedFolder, "0.1.0"))
	listed := readFile(t, f.path("frockhost.yaml"))
	writeFile(t, f.path("frockhost.yaml"), "version: 1\npackages: [{source: ./greeter}]")
	f.expect(f.run(0, "gc", "--dropped"), "removed the data of notes from ./notes")
	if left := append(f.json("schedules"), f.json("notifications")...); len(left) > 0 {
		t.Errorf("these are left:\n%s", left)
	}
	writeFile(t, f.path("frockhost.yaml"), listed)
	f.run(1, "call", "recall", `{"topic": "menu"}`)
}
