//go:build unix

package main

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/version"
)

// TestRelease installs frockhost from a clone, both with go install and from a release archive. It then deletes
// the clone, and follows the README's quick start with each binary.
func TestRelease(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"git", "make", "tar", "sha256sum"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	checkout, err := filepath.Abs(repository)
	if err != nil {
		t.Fatal(err)
	}
	top := t.TempDir()
	unpacked := filepath.Join(top, strings.Join([]string{"frockhost", version.Host, runtime.GOOS, runtime.GOARCH}, "_"))
	installed := filepath.Join(top, "go bin")
	sh := func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		// This GOFLAGS drops -buildvcs=false, so that go records the commit. It also skips debugging data, to
		// link faster.
		cmd.Dir, cmd.Env = top, append(environment(t), "GOFLAGS=-ldflags=-s", "GOBIN="+installed,
			"CHECKOUT="+checkout, "PLATFORM="+runtime.GOOS+"/"+runtime.GOARCH, "GIT_CONFIG_NOSYSTEM=1")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s\n%v:\n%s", script, err, out)
		}
		return strings.TrimSpace(string(out))
	}

	// The repository to clone is made from the files as they are now, whether or not they are committed.
	commit := sh(`
		git init -q --bare -b main origin.git
		export GIT_DIR="$PWD/origin.git" GIT_WORK_TREE="$CHECKOUT"
		git -c core.safecrlf=false -c core.compression=0 add -A
		git -c user.name=test -c user.email=test@example.com -c maintenance.auto=false commit -q -m Release
		git rev-parse HEAD`)
	sh(`
		git clone -q "file://$PWD/origin.git" clone
		make -C clone dist DISTFLAGS="-platforms $PLATFORM"
		make -C clone install
		mv clone/dist/* .
		rm -rf clone origin.git
		sha256sum -c SHA256SUMS
		tar -xzf frockhost_*.tar.gz`)

	for name, want := range map[string]string{
		"LICENSE":                         "Apache License",
		"README.md":                       "# frockhost",
		"docs/bindings/README.md":         "binding",
		"third-party-licenses/README.txt": "github.com/hashicorp/go-plugin@v",
		"third-party-licenses/go/LICENSE": "The Go Authors",
		"third-party-licenses/github.com/hashicorp/go-plugin/LICENSE": "Mozilla Public License",
	} {
		if !strings.Contains(readFile(t, filepath.Join(unpacked, name)), want) {
			t.Errorf("the archive's %s does not say %q", name, want)
		}
	}

	readme := filepath.Join(repository, "README.md")
	blocks := parsePage(readFile(t, readme))
	quickStart := slices.IndexFunc(blocks, func(b block) bool {
		return b.info == "console" && slices.Contains(b.body, "$ frockhost init")
	})
	if quickStart < 0 {
		t.Fatal("the README has no quick start")
	}
	for name, bin := range map[string]string{"archive": unpacked, "clone": installed} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReader(t, readme, bin)
			// The commit was made by this test, so a version that names it proves that the new binary ran.
			if out, _ := r.shell("frockhost version"); !strings.HasSuffix(out, ", commit "+commit[:12]+")\n") {
				t.Fatalf("the version is %q, want the commit %s", out, commit)
			}
			r.follow(blocks[quickStart])
			if out, _ := r.shell("frockhost init --ci && cat .github/workflows/*"); !strings.Contains(out, "|| '"+commit+"' }}\n") {
				t.Errorf("the workflow does not install the commit %s:\n%s", commit, out)
			}
		})
	}
}

// TestReleaseTool runs the tests of tools/dist. The pattern ./... leaves them out, because that folder belongs
// to another module.
func TestReleaseTool(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(repository, "tools", "dist", "*.go"))
	if len(files) == 0 {
		t.Fatal("tools/dist has no sources")
	}
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"test", "-vet=off"}, files...)...)
	cmd.Env = environment(t)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}

func TestVersionSaysWhatWasBuilt(t *testing.T) {
	for want, v := range map[string]versionInfo{
		"commit unknown)":                   {},
		"commit 0123456789ab)":              {Commit: "0123456789abcdef"},
		"commit 0123456789ab with changes)": {Commit: "0123456789abcdef", Modified: true},
	} {
		if got := v.String(); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}
