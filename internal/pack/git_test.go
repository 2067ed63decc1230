package pack

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gittest"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/install/installtest"
)

// commitFixture commits the author's folder, and returns the repository and the fixture of a user who lists its package.
func commitFixture(author *fixture) (*gittest.Repo, *fixture) {
	t := author.t
	t.Helper()
	home := os.Getenv("HOME")
	repository := gittest.Init(t, author.root)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("HOME", home) // Go's caches are there.
	repository.Commit()

	user := newFixture(t, "user", nil)
	reference, err := composition.ParseFetched("git+file://" + filepath.ToSlash(author.root) + "//demo")
	user.must(err)
	user.member, user.StateDir = composition.Member{Source: reference.Identity(), Reference: reference}, user.state
	return repository, user
}

func sharedModuleFiles() map[string]string {
	return map[string]string{
		"demo/frock.json":  document("go", "."),
		"demo/go.mod":      "module demo\ngo 1.22\nrequire shared v0.0.0\nreplace shared => ../shared\n",
		"demo/main.go":     "package main\nimport \"shared\"\nfunc main() { println(shared.Name) }\n",
		"shared/go.mod":    "module shared\n",
		"shared/shared.go": "package shared\nconst Name = \"shared\"\n",
	}
}

func TestACommitBuildsToTheSameBytesAsItsFolder(t *testing.T) {
	author := newFixture(t, "repo", sharedModuleFiles())
	_, user := commitFixture(author)
	gittest.Write(t, user.state, "go.work", "go 1.99\nuse ./nowhere\n", "go.mod", "module above\ngo 1.99\n")
	if got, want := user.pin().Artifacts, author.pin().Artifacts; !maps.Equal(got, want) {
		t.Errorf("the commit builds to %v, and the folder to %v", got, want)
	}
}

func TestAGoPackageInGitIsBuiltFromNothingOutsideItsRepository(t *testing.T) {
	author := newFixture(t, "repo", sharedModuleFiles())
	repository, user := commitFixture(author)
	refuse := func(parts ...string) {
		t.Helper()
		repository.Commit()
		_, _, err := user.Pin(t.Context(), user.member, nil)
		user.wantProblem(err, parts...)
	}
	author.edit("demo/go.mod", "go 1.22", "go 1.999")
	refuse("cannot make frockhost download a toolchain")
	author.edit("demo/go.mod", "go 1.999", "go 1.22")

	// Each of these would build, with the module that is now in the user's state folder.
	user.must(os.CopyFS(filepath.Join(user.state, "shared"), os.DirFS(author.path("shared"))))
	author.edit("demo/go.mod", "../shared", "../../../shared")
	refuse("go.mod replaces shared with a folder outside the repository", "\n  "+filepath.Join("demo", "go.mod")+":4: ../../../shared")
	vendored := "# shared v0.0.0 => ../../../shared\n## explicit\nshared\n# shared => ../../../shared\n"
	author.write("demo/vendor/shared/shared.go", author.read("shared/shared.go"))
	author.write("demo/vendor/modules.txt", vendored)
	repository.Commit()
	user.pin() // The go command reads the vendor folder, and not the replacement.
	author.write("demo/vendor/modules.txt", "## workspace\n"+vendored)
	refuse("a folder outside the repository")
	author.write("demo/vendor/modules.txt", vendored)
	author.edit("demo/go.mod", "go 1.22", "go 1.13")
	refuse("a folder outside the repository")
	author.edit("demo/go.mod", "go 1.13", "go 1.22")
	author.must(os.RemoveAll(author.path("demo/vendor")))
	author.edit("demo/go.mod", "../../../shared", filepath.Join(user.state, "shared"))
	author.pin()
	refuse("a folder outside the repository")
	gittest.Write(t, user.state, "go.mod", "module above\ngo 1.22\nrequire shared v0.0.0\nreplace shared => ./shared\n")
	author.must(os.Remove(author.path("demo/go.mod")))
	refuse("in no Go module of the repository")
}

func TestPackagesOfOneCommitShareOneDownload(t *testing.T) {
	_, user := commitFixture(execFixture(t))
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			if _, _, err := user.Pin(t.Context(), user.member, nil); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if len(user.progress) != 1 || !strings.HasPrefix(user.progress[0], "fetching ") {
		t.Errorf("the progress was %q, want one fetch", user.progress)
	}
}

func TestAFileInLFSIsNamedWhenItsPackageIsPinned(t *testing.T) {
	author := execFixture(t)
	const pointer = "version https://git-lfs.github.com/spec/v1\n"
	author.write("demo/model.bin", pointer)
	author.write("docs/logo.png", pointer)
	_, user := commitFixture(author)
	user.pin()
	if len(user.warnings) != 1 || strings.Contains(user.warnings[0], "logo") {
		t.Fatalf("got the warnings %q", user.warnings)
	}
	wantText(t, user.warnings[0], "files in LFS are not fetched", `"demo/model.bin"`)
}

func TestAServerInGitIsInstalledAndThenVerifiesOffline(t *testing.T) {
	registry := installtest.Start(t, "npm")
	registry.Publish(installtest.NodeServer("notes", "1.0.0", "read"))
	registry.Setenv()
	author := newFixture(t, "repo", map[string]string{"README.md": "Servers."})
	_, err := install.Create(t.Context(), author.path("demo"), install.Spec{Registry: install.NPM, Name: "notes"})
	author.must(err)
	author.write("demo/frock.json", serverDocument)
	repository, user := commitFixture(author)
	if files := repository.Git("ls-files"); strings.Contains(files, "node_modules") {
		t.Fatalf("the installed files were committed:\n%s", files)
	}

	pin := user.pin()
	if want := author.pin().Artifacts; !maps.Equal(pin.Artifacts, want) {
		t.Errorf("the commit builds to %v, and the folder to %v", pin.Artifacts, want)
	}
	user.progress = nil
	if user.pin(); slices.ContainsFunc(user.progress, func(line string) bool { return strings.HasPrefix(line, "installing") }) || len(user.warnings) > 0 {
		t.Errorf("pinning again gave the progress %q and the warnings %q", user.progress, user.warnings)
	}
	user.Offline = true
	user.must(user.compare(pin))

	kept, _ := filepath.Glob(filepath.Join(user.state, "git", "*", "notes", "index.js"))
	if len(kept) != 1 {
		t.Fatalf("the kept copies are %q", kept)
	}
	user.must(os.WriteFile(kept[0], []byte("changed"), 0o600))
	user.wantProblem(user.compare(pin), "its stored dependencies do not build to what the lock pins", "frockhost fetch")
	_, _, err = user.Repin(t.Context(), user.member, pin, nil)
	user.wantProblem(err, "its stored dependencies do not build to what the lock pins")
	user.Offline = false
	user.must(user.Fetch(t.Context(), user.member, pin))
	if !slices.ContainsFunc(user.warnings, func(w string) bool { return strings.Contains(w, "are installed again") }) {
		t.Errorf("got the warnings %q", user.warnings)
	}
	user.Offline = true
	user.must(user.compare(pin))
}
