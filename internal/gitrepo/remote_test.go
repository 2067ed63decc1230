package gitrepo

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/gittest"
)

func TestEachKindOfRefLeadsToItsCommit(t *testing.T) {
	f := newFixture(t)
	first := f.commit("a", "1")
	f.Git("tag", "light")
	f.Git("tag", "-a", "-m", "Release", "v1.0.0")
	f.Git("tag", "both")
	f.Git("tag", "same")
	f.Git("branch", "same")
	f.Git("branch", "release/1")
	f.Git("update-ref", "refs/pull/7/head", first)
	second := f.commit("a", "2")
	f.Git("branch", "both")
	for ref, want := range map[string]string{
		"": second, "HEAD": second, "main": second, "refs/heads/both": second, strings.ToUpper(second): second,
		"light": first, "v1.0.0": first, "release/1": first, "refs/tags/both": first, "same": first, "refs/pull/7/head": first, first: first,
	} {
		if got, err := f.remote(ref).Resolve(t.Context()); got != want {
			t.Errorf("%q leads to %q (%v), want %s", ref, got, err, want)
		}
	}
	for ref, want := range map[string]string{
		"both":    "both a tag and a branch, with different commits\n  Write ?ref=refs/tags/both or ?ref=refs/heads/both.",
		first[:7]: "a short commit id cannot be fetched",
		"v1.0.1":  `no tag or branch v1.0.1 (did you mean "v1.0.0"?)`,
		"1":       "no tag or branch 1",
	} {
		_, err := f.remote(ref).Resolve(t.Context())
		wantError(t, err, want)
	}
	tags, err := f.remote("").Tags(t.Context())
	if want := []string{"both", "light", "same", "v1.0.0"}; !slices.Equal(tags, want) {
		t.Errorf("the tags are %q (%v), want %q", tags, err, want)
	}

	_, err = f.fetch(first, second)
	wantError(t, err, "the lock pins the commit "+second)
	_, err = f.fetch("", f.Git("rev-parse", "v1.0.0"))
	wantError(t, err, "has no commit")
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	f := newFixture(t)
	_, err := f.remote("").Resolve(t.Context())
	wantError(t, err, "no default branch")
	commit := f.commit("a", "1")
	f.wantRefusal(strings.Repeat("1", 40), "the repository has no commit 1111")
	f.url += "/nowhere"
	f.wantRefusal(commit, "git cannot read the repository", "git ls-remote")
	t.Setenv("PATH", t.TempDir())
	f.wantRefusal(commit, "there is no git command on the PATH")
}

func TestARepositoryThatUsesSHA256IsFetched(t *testing.T) {
	f := newFixture(t)
	f.must(os.RemoveAll(filepath.Join(f.Dir, ".git")))
	f.Git("init", "--object-format=sha256")
	commit := f.commit("pkg/a", "1")
	if got, err := f.remote("").Resolve(t.Context()); got != commit || len(got) != sha256Digits {
		t.Fatalf("got %q (%v), want %s", got, err, commit)
	}
	f.wantFile(f.checkout("", commit), "pkg/a", "1")
}

func TestAnOldCommitComesFromAServerThatGivesOutOnlyTips(t *testing.T) {
	for name, meddle := range map[string]func(*fixture, http.ResponseWriter, *http.Request, http.Handler){
		"the first protocol": func(_ *fixture, w http.ResponseWriter, r *http.Request, backend http.Handler) {
			r.Header.Del("Git-Protocol")
			backend.ServeHTTP(w, r)
		},
		"plain files": func(f *fixture, w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.FileServer(http.Dir(f.Dir)).ServeHTTP(w, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			old := f.commit("a", "old")
			f.commit("a", "new")
			f.Git("update-server-info")
			f.serve(func(w http.ResponseWriter, r *http.Request, backend http.Handler) { meddle(f, w, r, backend) })
			f.wantFile(f.checkout("main", old), "a", "old")
		})
	}
}

func TestNothingOfTheUsersGitChangesAFileOrRunsAProgram(t *testing.T) {
	f := newFixture(t)
	f.commit("pkg/text", "$Id$\nline\n", "pkg/big", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
	gittest.Write(t, f.Dir, ".gitattributes", "* filter=spy ident eol=crlf export-ignore\n", ".gitmodules", "[submodule \"s\"]\npath = pkg/s\nurl = ./s\n")
	f.Git("add", ".gitattributes", ".gitmodules")
	f.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",pkg/s")
	commit := f.commitTree(f.Git("write-tree"))

	ran := filepath.Join(t.TempDir(), "ran")
	spy := f.script("reference-transaction", "echo >>"+ran+"; cat")
	for key, value := range map[string]string{
		"core.hooksPath": filepath.Dir(spy), "filter.spy.smudge": spy, "core.autocrlf": "true", "submodule.recurse": "true",
		"init.defaultObjectFormat": "sha256", "safe.bareRepository": "explicit",
	} {
		f.Git("config", "--global", key, value)
	}
	project := t.TempDir()
	t.Setenv("GIT_DIR", project)
	t.Setenv("GIT_OBJECT_DIRECTORY", project)
	t.Setenv("GIT_NAMESPACE", "other")

	c := f.checkout("main", commit)
	f.wantFile(c, "pkg/text", "$Id$\nline\n")
	if want := []string{"pkg/big", "pkg/s"}; !slices.Equal(c.Absent, want) {
		t.Errorf("absent are %q, want %q", c.Absent, want)
	}
	if entries, _ := os.ReadDir(project); len(entries) > 0 || exists(ran) {
		t.Errorf("the fetch ran a program, or wrote %v to the user's repository", entries)
	}

	for _, name := range []string{"GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"} {
		f.must(os.Unsetenv(name))
	}
	f.Git("clone", "--no-recurse-submodules", f.url, filepath.Join(project, "clone"))
	if text, _ := os.ReadFile(filepath.Join(project, "clone", "pkg", "text")); !bytes.Contains(text, []byte("\r\n")) || !exists(ran) {
		t.Errorf("a plain clone has %q, and should have converted it and run the programs", text)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestTheUsersSettingsCannotTurnAnAddressIntoACommand(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", "1")
	ran := filepath.Join(t.TempDir(), "ran")
	f.Git("config", "--global", "protocol.ext.allow", "always")
	f.Git("config", "--global", "url.ext::"+f.script("helper", "echo >"+ran+"; exec git upload-pack "+f.Dir)+".insteadOf", f.url)
	f.wantRefusal(commit, "transport 'ext' not allowed")
	if exists(ran) {
		t.Error("the command ran")
	}
	if f.Git("ls-remote", f.url) == "" || !exists(ran) {
		t.Error("plain git should run the command")
	}
}

func TestCredentialsComeFromTheUsersHelperAndAreNeverAskedFor(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", "1")
	f.secure = true
	f.serve(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if _, password, _ := r.BasicAuth(); password != "s3cret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	f.wantRefusal(commit, "needs credentials", "credential helper")

	f.Git("config", "--global", "url."+strings.Replace(f.url, "//", "//t0ken@", 1)+".insteadOf", f.url)
	if _, err := f.fetch("", commit); err == nil || strings.Contains(err.Error(), "t0ken") {
		t.Errorf("got %v, want an error without the token", err)
	}

	f.Git("config", "--global", "credential.helper", f.script("helper", "echo password=s3cret"))
	f.wantFile(f.checkout("", commit), "a", "1")
}

func TestTheUsersSSHIsUsedAndHasNoTerminal(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", "1")
	f.url = "ssh://git@localhost" + filepath.ToSlash(f.Dir)
	t.Setenv("GIT_SSH_VARIANT", "simple")
	t.Setenv("GIT_SSH", f.script("ssh", `(: </dev/tty) 2>/dev/null && exit 1; exec sh -c "git ${2#git-}"`))
	f.wantFile(f.checkout("", commit), "a", "1")

	t.Setenv("GIT_SSH", f.script("ssh", "echo Host key verification failed. >&2; exit 255"))
	_, err := f.remote("").Resolve(t.Context())
	wantError(t, err, "ssh does not know the server's key", "git ls-remote ")
}

func TestNoRedirectLeadsToPlainHTTP(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", "1")
	f.serve(func(w http.ResponseWriter, r *http.Request, backend http.Handler) { backend.ServeHTTP(w, r) })
	plain := f.url + "/info/refs?service=git-upload-pack"
	for _, secure := range []bool{false, true} {
		f.secure = secure
		f.serve(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, plain, http.StatusFound)
		})
		f.wantRefusal(commit, "git cannot read the repository")
		if !strings.Contains(f.Git("ls-remote", f.url), commit) {
			t.Error("plain git should follow the redirect")
		}
	}
}

// noise returns text that compresses badly.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

// onPack serves the repository, and has send deliver each answer that holds the objects.
func (f *fixture) onPack(send func(w http.ResponseWriter, r *http.Request, answer []byte)) {
	f.serve(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		answer := httptest.NewRecorder()
		backend.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		if bytes.Contains(answer.Body.Bytes(), []byte("PACK")) {
			send(w, r, answer.Body.Bytes())
		} else {
			w.Write(answer.Body.Bytes())
		}
	})
}

// sendHalf sends the first half of an answer.
func sendHalf(w http.ResponseWriter, answer []byte) {
	w.Write(answer[:len(answer)/2])
	_ = http.NewResponseController(w).Flush()
}

func TestADownloadThatIsCutOffIsTriedAgainAndLeavesNothing(t *testing.T) {
	f := newFixture(t)
	content := noise(200 << 10)
	commit := f.commit("a", content)
	var cuts atomic.Int32
	f.onPack(func(w http.ResponseWriter, _ *http.Request, answer []byte) {
		if cuts.Add(-1) >= 0 {
			sendHalf(w, answer)
			panic(http.ErrAbortHandler)
		}
		w.Write(answer)
	})
	cuts.Store(maxAttempts)
	f.wantRefusal(commit, "was cut off")
	cuts.Store(maxAttempts - 1)
	f.wantFile(f.checkout("", commit), "a", content)
}

func TestADownloadThatNeverEndsIsStoppedAndLeavesNothing(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", noise(750<<10), "b", noise(750<<10), "c", noise(750<<10), "d", noise(750<<10))
	var halfSent atomic.Pointer[context.CancelFunc]
	f.onPack(func(w http.ResponseWriter, r *http.Request, answer []byte) {
		sendHalf(w, answer)
		if cancel := halfSent.Load(); cancel != nil {
			(*cancel)()
		}
		<-r.Context().Done() // The server cannot close until every process of git's has gone.
	})
	f.limits.bytes = 1 << 20
	f.wantRefusal(commit, "larger than the limit of 1 MiB")

	f.limits.bytes, f.limits.stall = defaultLimits.bytes, 300*time.Millisecond
	f.wantRefusal(commit, "no answer from the repository")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	halfSent.Store(&cancel)
	f.limits.stall = defaultLimits.stall
	if _, err := f.remote("").Fetch(ctx, commit, nil); !errors.Is(err, context.Canceled) || len(f.leftBehind()) > 0 {
		t.Errorf("got %v and left %q, want a cancellation and nothing", err, f.leftBehind())
	}
}

func TestAnObjectThatWasChangedInTheRepositoryIsRefused(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", "honest")
	file := func(id string) string { return filepath.Join(f.Dir, ".git", "objects", id[:2], id[2:]) }
	f.must(os.Rename(file(f.object("blob", "wicked")), file(f.Git("rev-parse", "HEAD:a"))))
	f.wantRefusal(commit, "objects have been changed or damaged")
}

func TestAKeptRevisionNeedsNoGitAndEveryChangeToItIsNoticed(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("pkg/a", "honest")
	f.Git("tag", "-a", "-m", "Release", "v1")
	if _, err := f.remote("v1").Kept(commit); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("before the fetch: %v", err)
	}
	fetched, err := f.fetch("v1", commit)
	f.must(err)
	t.Setenv("PATH", "")
	kept, err := f.remote("v1").Kept(commit)
	if err != nil || kept.Tag == nil || kept.Tag.Name != "v1" {
		t.Fatalf("got %+v, %v", kept, err)
	}

	intact, err := os.ReadFile(fetched.path)
	f.must(err)
	for name, changed := range map[string][]byte{
		"a file":     bytes.Replace(intact, []byte("honest"), []byte("wicked"), 1),
		"a name":     bytes.Replace(intact, []byte(" pkg\x00"), []byte(" pkx\x00"), 1),
		"the tag":    bytes.Replace(intact, []byte("tag v1"), []byte("tag v2"), 1),
		"the end":    intact[:len(intact)/2],
		"everything": nil,
	} {
		f.must(os.WriteFile(fetched.path, changed, 0o600))
		if _, err := f.remote("v1").Kept(commit); !errors.Is(err, ErrDamaged) {
			t.Errorf("after a change to %s: %v", name, err)
		}
	}
	f.must(os.WriteFile(fetched.path, bytes.Replace(intact, []byte("honest"), []byte("wicked"), 1), 0o600))
	if _, err := kept.Checkout(t.Context()); !errors.Is(err, ErrDamaged) {
		t.Errorf("after a change between the check and the checkout: %v", err)
	}
	f.must(os.WriteFile(fetched.path, []byte(magic+"2\n"), 0o600))
	_, err = f.remote("v1").Kept(commit)
	wantError(t, err, "upgrade frockhost")
}

func TestFetchesAndCheckoutsOfOneCommitRunSideBySide(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", "1")
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			revision, err := f.fetch("", commit)
			var c *Checkout
			if err == nil {
				c, err = revision.Checkout(t.Context())
			}
			if err != nil {
				t.Error(err)
				return
			}
			defer c.Remove()
			if _, err := Sweep(f.state, func(string, fs.FileInfo) bool { return true }, false); err != nil {
				t.Error(err)
			}
			f.wantFile(c, "a", "1")
		})
	}
	all.Wait()
	if left := f.leftBehind(); len(left) != 1 {
		t.Errorf("left behind: %q, want one revision", left)
	}
}

func TestSweepRemovesUnwantedRevisionsAndLeftovers(t *testing.T) {
	f := newFixture(t)
	unwanted, wanted := f.commit("a", "1"), f.commit("a", "2")
	f.checkout("", unwanted).Remove()
	f.checkout("", wanted).scratch.unlock() // The process that had this checkout was killed.
	keep := func(commit string, _ fs.FileInfo) bool { return commit == wanted }
	for _, dryRun := range []bool{true, false} {
		if n, err := Sweep(f.state, keep, dryRun); n != 1 || err != nil {
			t.Errorf("with dryRun %v: swept %d, %v", dryRun, n, err)
		}
	}
	if left := f.leftBehind(); len(left) != 1 || !strings.HasPrefix(left[0], wanted) {
		t.Errorf("left behind: %q, want only %s", left, wanted)
	}
}

func TestGitDoesNotUnpackAHugeObjectFromASmallDownload(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", strings.Repeat("0", 3<<20))
	f.serve(func(w http.ResponseWriter, r *http.Request, backend http.Handler) { backend.ServeHTTP(w, r) })
	f.limits.bytes = 2 << 20
	f.wantRefusal(commit, "larger than the limit of 2 MiB", "attempting to allocate")
	f.limits.bytes = 4 << 20
	f.checkout("", commit)
}

func TestFailuresAreToldApartInAnyLanguage(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", "1")
	for _, name := range []string{"LANG", "LC_ALL", "LC_MESSAGES", "LANGUAGE"} {
		t.Setenv(name, "de_DE.UTF-8")
	}
	f.url = "ssh://git@localhost/repository"
	t.Setenv("GIT_SSH_VARIANT", "simple")
	t.Setenv("GIT_SSH", f.script("ssh", `[ "$LC_ALL" = C ] && echo Host key verification failed. >&2; exit 255`))
	f.wantRefusal(commit, "ssh does not know the server's key")
}

func TestAHeadIsReadWithoutTheCommitsFiles(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("a", "honest")
	f.Git("tag", "-a", "-m", "Release", "v1")
	fetched, err := f.fetch("v1", commit)
	f.must(err)
	intact, err := os.ReadFile(fetched.path)
	f.must(err)
	f.must(os.WriteFile(fetched.path, bytes.Replace(intact, []byte("honest"), []byte("wicked"), 1), 0o600))
	if head, err := f.remote("v1").KeptHead(commit); err != nil || head.Tag == nil {
		t.Errorf("after a change to a file: %+v, %v", head, err)
	}
	f.must(os.WriteFile(fetched.path, bytes.Replace(intact, []byte("committer"), []byte("commitler"), 1), 0o600))
	if _, err := f.remote("v1").KeptHead(commit); !errors.Is(err, ErrDamaged) {
		t.Errorf("after a change to the commit: %v", err)
	}
}
