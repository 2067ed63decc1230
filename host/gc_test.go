package host_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gittest"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

func stateToRead(t *testing.T, site *hosttest.Site) *host.State {
	t.Helper()
	state, err := host.OpenState(site.File, &site.Options)
	check(t, err)
	t.Cleanup(func() { check(t, state.Close()) })
	return state
}

// lockVersion locks a new version of package a, and returns its blobs.
func lockVersion(t *testing.T, site *hosttest.Site, version string) []manifest.Digest {
	t.Helper()
	spec := hosttest.Package("a", "echo")
	spec.Version = version
	site.Declare("a", spec, nil)
	site.Install("a", spec)
	site.Lock()
	lock, err := composition.LoadLock(site.Path("frockhost.lock"))
	check(t, err)
	digests := []manifest.Digest{lock.Packages[0].Manifest}
	for _, artifact := range lock.Packages[0].Artifacts {
		digests = append(digests, artifact)
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

func TestGCSparesTheBlobsThatAreNeeded(t *testing.T) {
	site := hosttest.New(t, onlyA)
	lockVersion(t, site, "1.0.0")
	cut := site.Open()
	generation := cut.Run(nil).GenerationID()
	check(t, cut.Close())
	db, err := pebblestore.Open(site.Path(".frockhost"), pebblestore.Options{})
	check(t, err)
	defer db.Close()
	logEvent := func(data journal.Data) {
		w, err := journal.Open(t.Context(), db, db.Locks(), journal.Session{ID: "cut"})
		check(t, err)
		w.Append(data)
		check(t, w.Close())
	}
	logEvent(journal.ToolRequested{CallID: "c", Generation: generation})
	logEvent(journal.ToolStarted{CallID: "c"})

	live := lockVersion(t, site, "2.0.0")
	running := site.Open()
	lockVersion(t, site, "3.0.0") // This version becomes the last good code.
	check(t, site.Open().Close())
	unused := lockVersion(t, site, "4.0.0")
	lockVersion(t, site, "5.0.0") // This version stays in the lock.

	state := stateToRead(t, site)
	collect := func(opts host.GCOptions) *host.GCReport {
		t.Helper()
		report, err := state.GC(t.Context(), &opts)
		check(t, err)
		return report
	}
	wantGone := func(report *host.GCReport, want []manifest.Digest) {
		t.Helper()
		if !slices.Equal(report.Blobs, want) {
			t.Errorf("removed %v, want %v", report.Blobs, want)
		}
	}
	wantGone(collect(host.GCOptions{}), nil) // Nothing is removed, because every blob is less than an hour old.

	folder, err := blobs.Open(site.Path(".frockhost/blobs"))
	check(t, err)
	all, err := folder.List()
	check(t, err)
	names, err := os.ReadDir(site.Path(".frockhost/blobs/sha256"))
	check(t, err)
	for _, name := range names {
		check(t, os.Chtimes(site.Path(".frockhost/blobs/sha256/"+name.Name()), time.Time{}, time.Now().Add(-2*time.Hour)))
	}

	lock := site.Read("frockhost.lock")
	site.Write("frockhost.lock", []byte("{"))
	if _, err := state.GC(t.Context(), nil); err == nil {
		t.Error("GC goes on without knowing what the lock needs")
	}
	site.Write("frockhost.lock", lock)

	wantGone(collect(host.GCOptions{DryRun: true}), unused)
	report := collect(host.GCOptions{OlderThan: time.Nanosecond})
	wantGone(report, unused)
	if len(report.Sessions) > 0 || !slices.Equal(report.Unfinished, []string{"cut"}) {
		t.Errorf("an unfinished session is not kept: %+v", report)
	}
	check(t, running.Close())
	wantGone(collect(host.GCOptions{}), live)
	logEvent(journal.ToolCompleted{CallID: "c"})
	if report := collect(host.GCOptions{}); len(report.Blobs) != 2 {
		t.Errorf("once the session has finished, GC removes %v", report.Blobs)
	}
	if left, err := folder.List(); len(all) != 10 || len(left) != 4 || err != nil {
		t.Errorf("%d of %d blobs are left: %v", len(left), len(all), err)
	}
}

func TestGCRemovesHistoryOnlyWhenOldEnough(t *testing.T) {
	site := hosttest.New(t, onlyA, hosttest.Package("a", "echo", pre))
	h := site.Start()
	closed, open := h.Run(nil), h.Run(nil)
	closed.Call("echo", args{Pre: steps{"a": {Do: "fail", Text: "no"}}}).Fails(sdk.KindHookFailed)
	open.Call("echo", "{}").OK()
	check(t, closed.Close())

	state := stateToRead(t, site)
	for _, tc := range []struct {
		opts     host.GCOptions
		sessions []string
	}{
		{host.GCOptions{}, []string{}},
		{host.GCOptions{OlderThan: time.Hour}, []string{}},
		{host.GCOptions{OlderThan: time.Nanosecond, DryRun: true}, []string{closed.SessionID()}},
		{host.GCOptions{OlderThan: time.Nanosecond}, []string{closed.SessionID()}},
		{host.GCOptions{OlderThan: time.Nanosecond}, []string{}},
	} {
		report, err := state.GC(t.Context(), &tc.opts)
		check(t, err)
		if !reflect.DeepEqual(report.Sessions, tc.sessions) || report.Failures != len(tc.sessions) {
			t.Errorf("with %+v, GC removes %+v", tc.opts, report)
		}
	}
}

func TestSessionsAreListedFoundAndFollowed(t *testing.T) {
	site := hosttest.New(t, onlyA, hosttest.Package("a", "echo"))
	h, state := site.Start(), stateToRead(t, site)
	var (
		session *host.Session
		run     *hosttest.Run
		err     error
	)
	for _, id := range []string{"work", "work-2", "alpha"} {
		session, err = h.OpenSession(t.Context(), &host.SessionOptions{ID: id})
		check(t, err)
		run = h.Run(&host.RunOptions{Session: session})
		run.Call("echo", "{}").OK()
		if id != "alpha" {
			check(t, errors.Join(run.Close(), session.Close()))
		}
	}
	var ids []string
	for s, err := range state.Sessions(t.Context()) {
		check(t, err)
		ids = append(ids, s.ID)
		if s.Events != 3 || s.Open != (s.ID == "alpha") || s.Updated.Before(s.Created) {
			t.Errorf("got %+v", s)
		}
	}
	if !slices.Equal(ids, []string{"work", "work-2", "alpha"}) {
		t.Errorf("the sessions are %v", ids)
	}
	for name, want := range map[string]string{"work": "work", "work-": "work-2", "last": "alpha", "wo": "2 sessions start", "x": "no such", "": "no such"} {
		s, err := state.FindSession(t.Context(), name)
		if s.ID != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("FindSession(%q) = %q, %v, want %q", name, s.ID, err, want)
		}
	}

	var seqs []uint64
	for e, err := range state.Log(t.Context(), "alpha", &host.LogOptions{After: 2, Follow: true}) {
		check(t, err)
		seqs = append(seqs, e.Seq)
		switch e.Seq {
		case 3:
			run.Call("echo", "{}").OK()
		case 6:
			check(t, h.Close()) // Closing the host closes the session, which must end the log that is being followed.
		}
	}
	if !slices.Equal(seqs, []uint64{3, 4, 5, 6}) {
		t.Errorf("followed %v", seqs)
	}
}

func TestGCListsAndKeepsTheWorktreesThatNobodyRuns(t *testing.T) {
	site := hosttest.New(t, "packages: []")
	repo := gittest.Init(t, site.Dir)
	repo.Commit()
	tree, err := worktree.Open(t.Context(), worktree.Site{Within: site.Dir, Home: site.Path(".frockhost/worktrees")}, "child", nil)
	check(t, err)
	gittest.Write(t, tree.Dir, "work", "unsaved")
	h, state := site.Start(), stateToRead(t, site)
	lists := func(want int) {
		t.Helper()
		report, err := state.GC(t.Context(), &host.GCOptions{OlderThan: 1})
		check(t, err)
		if len(report.Worktrees) != want {
			t.Fatalf("gc lists %q, want %d", report.Worktrees, want)
		}
		for _, dir := range report.Worktrees {
			_, err := os.Stat(filepath.Join(dir, "work"))
			check(t, err)
		}
	}
	session, err := h.OpenSession(t.Context(), &host.SessionOptions{ID: "child"})
	check(t, err)
	log := (*run.Session)(session).Journal()
	log.Append(journal.RunStarted{Prompt: "work"})
	check(t, log.Sync(t.Context()))
	lists(0)
	check(t, session.Close())
	lists(1)
	repo.Git("worktree", "remove", "--force", tree.Dir)
	lists(0)
}
