package main

import (
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/oci/ocitest"
	"github.com/frockhost/frockhost/manifest"
)

const thisPlatform = runtime.GOOS + "/" + runtime.GOARCH

// TestRegistry runs each scenario in testdata/registry against a private registry of its own. $REGISTRY is its
// address, $LOGIN a folder for DOCKER_CONFIG that opens it, and $PLATFORM this machine's. Beside some commands of
// [TestScript], the scenarios have:
//
//	expand FILE   replace the variables in a file
//	changeblob    change a bit in the registry's copy of the program that frockhost.lock pins, or change it back
//	outage        have the registry answer nothing but 404 from now on
//	age DIR       make every file in a folder a day old
func TestRegistry(t *testing.T) {
	scenarios, _ := filepath.Glob("testdata/registry/*.txtar")
	for _, scenario := range scenarios {
		t.Run(strings.TrimSuffix(filepath.Base(scenario), ".txtar"), func(t *testing.T) {
			t.Parallel()
			needNamespaces(t)
			r := ocitest.StartPrivate(t)
			env := append(environment(t), "REGISTRY="+r.Host, "LOGIN="+r.Login(t, ocitest.Password), "PLATFORM="+thisPlatform, "ARCH="+runtime.GOARCH)
			testscript.Run(t, testscript.Params{
				Files: []string{scenario},
				Setup: func(e *testscript.Env) error {
					e.Vars = append(e.Vars, env...)
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"exits":         scriptCommand(2, cmdExits),
					"probe":         scriptCommand(1, cmdProbe),
					"replace":       scriptCommand(3, cmdReplace),
					"flipbit":       scriptCommand(1, cmdFlipbit),
					"onlyfrockhost": scriptCommand(0, cmdOnlyFrockhost),
					"expand":        scriptCommand(1, cmdExpand),
					"age":           scriptCommand(1, cmdAge),
					"changeblob": scriptCommand(0, func(ts *testscript.TestScript, _ []string) {
						cmdFlipbit(ts, []string{r.BlobFile(pinOf(t, ts.MkAbs(".")).Artifact(thisPlatform))})
					}),
					"outage": scriptCommand(0, func(*testscript.TestScript, []string) {
						r.Meddle(func(w http.ResponseWriter, request *http.Request, _ http.Handler) { http.NotFound(w, request) })
					}),
				},
			})
		})
	}
}

func cmdExpand(ts *testscript.TestScript, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

func cmdAge(ts *testscript.TestScript, args []string) {
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chtimes(path, time.Time{}, time.Now().Add(-24*time.Hour))
	}))
}

// pinOf returns the first pin in the lock of the project in dir.
func pinOf(t *testing.T, dir string) composition.Pin {
	lock, err := composition.LoadLock(filepath.Join(dir, "frockhost.lock"))
	if err != nil {
		t.Fatal(err)
	}
	return lock.Packages[0]
}

func TestAFetchThatIsKilledLeavesNothingBehind(t *testing.T) {
	r, dir, temp := ocitest.Start(t), t.TempDir(), t.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "frockhost", args...)
		cmd.Dir, cmd.Env = dir, append(environment(t), "TMPDIR="+temp)
		return cmd
	}
	succeed := func(args ...string) {
		if out, err := command(args...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", args, err, out)
		}
	}
	if err := copyProbe(filepath.Join(dir, "probe")); err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(dir, composition.FileName), "version: 1\npackages: [{source: 'oci://"+r.Host+"/probe:1.0.0'}]")
	succeed("publish", "probe", "oci://"+r.Host+"/probe")
	succeed("lock")

	halfway := make(chan struct{})
	r.Meddle(ocitest.Interrupt(6<<20, func(request *http.Request) { // The sockets' buffers hold less than that.
		close(halfway)
		<-request.Context().Done()
	}))
	fetch := command("fetch", "--state", filepath.Join(temp, "state"))
	if err := fetch.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- fetch.Wait() }()
	select {
	case <-halfway:
		_ = fetch.Process.Kill()
		<-ended
	case err := <-ended:
		t.Fatalf("fetch ended by itself: %v", err)
	}
	_ = filepath.WalkDir(temp, func(path string, entry fs.DirEntry, _ error) error {
		isWhole := entry.IsDir() || entry.Name() == ".gitignore" || entry.Name() == manifest.Sum([]byte(readFile(t, path))).Hex()
		if !isWhole {
			t.Errorf("%s is left", path)
		}
		return nil
	})
	r.Meddle(nil)
	succeed("fetch", "--state", filepath.Join(temp, "state"))
}

func TestAPublishedRemoteServerCanBeLoggedInToBeforeAndAfterItIsLocked(t *testing.T) {
	t.Parallel()
	r, u := ocitest.Start(t), wrapTracker(t, newProtectedTracker(t))
	source := "oci://" + r.Host + "/tracker"
	u.want(0, []string{"publish", "tracker", source}, "published "+source)
	u.want(0, []string{"logout", "tracker"})
	u.edit(filepath.Base(u.file), "./tracker", source+":"+pinOf(t, u.path(".")).Version)

	u.want(-1, []string{"lock"}, "frockhost login tracker")
	u.want(0, []string{"login", "tracker"}, "logged in to tracker")
	u.want(0, []string{"lock"})
	if err := os.RemoveAll(u.path(".frockhost/blobs")); err != nil {
		t.Fatal(err)
	}
	u.want(0, []string{"login", "tracker"}, "logged in to tracker")
	u.want(0, []string{"call", "whoami"}, "you are")
}
