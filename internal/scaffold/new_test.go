package scaffold

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/pack"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

func initProject(t *testing.T) {
	t.Helper()
	project(t)
	_, err := Init(file, false)
	must(t, err)
}

func create(t *testing.T, dir string) *Result {
	t.Helper()
	res, err := New(dir, "go", file)
	must(t, err)
	return res
}

func load(t *testing.T) *composition.File {
	t.Helper()
	f, err := composition.Load(file)
	must(t, err)
	return f
}

func packer(t *testing.T) *pack.Packer {
	t.Helper()
	store, err := blobs.Open(t.TempDir())
	must(t, err)
	return &pack.Packer{Blobs: store, Warn: func(p composition.Problem) { t.Error("warning:", p.Error()) }}
}

func TestNewPackageWorksAtOnce(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	initProject(t)
	dir := filepath.Join("mes plugins", "Compté #1")
	res := create(t, dir)
	if res.ID != "compte-1" || res.Tool != starterTool || !res.Listed || len(res.Notes) > 0 || len(res.Written) != 6 {
		t.Errorf("got %+v", res)
	}
	// With -trimpath, this go test shares the build cache with the plugin builds below.
	goCommand(t, dir, []string{"GOFLAGS=-mod=readonly -buildvcs=false"}, "test", "-trimpath", "-vet=off", ".")

	f, p := load(t), packer(t)
	pin, code, err := p.Pin(t.Context(), f.Members()[0], nil)
	must(t, err)
	if plan := f.Plan([]composition.Code{code}); len(plan.Problems)+len(plan.Warnings) > 0 {
		t.Errorf("problems %v, warnings %v", plan.Problems, plan.Warnings)
	}

	program, err := p.Blobs.Open(code.Artifact)
	must(t, err)
	defer program.Close()
	plugin, err := process.Start(t.Context(), process.Spec{Name: res.ID, Program: program, Sandbox: sandbox.BestEffort})
	must(t, err)
	defer plugin.Close()
	var description wire.Description
	must(t, plugin.Conn().Call(t.Context(), wire.MethodDescribe, &wire.Empty{}, &description))
	report, err := manifest.ParseReport(description.GetReport())
	must(t, err)
	if mismatches := code.Manifest.Compare(report); len(mismatches) > 0 {
		t.Errorf("the template's frock.json does not match its code: %v", mismatches)
	}

	elsewhere := t.TempDir()
	must(t, os.CopyFS(elsewhere, os.DirFS(".")))
	t.Chdir(elsewhere)
	_, err = packer(t).Compare(t.Context(), load(t).Members()[0], pin)
	must(t, err)
}

func TestPackagesShareTheSDKAndNotAToolName(t *testing.T) {
	initProject(t)
	create(t, "first")
	second := create(t, "word-count")
	if second.Tool != "word_count_count_words" || len(second.Written) != 5 || len(second.Notes) > 0 {
		t.Errorf("got %+v, want a prefix and no second SDK", second)
	}

	edited := filepath.Join(sdkFolder, "sdk", "plugin.go")
	write(t, edited, "package sdk // an older one\n")
	third := create(t, strings.Repeat("long", 20))
	if len(third.Notes) != 1 || read(t, edited) != "package sdk // an older one\n" {
		t.Errorf("got %+v, want the SDK kept and a note", third)
	}

	f := load(t)
	var code []composition.Code
	for _, member := range f.Members() {
		m, err := manifest.Load(member.Dir)
		must(t, err)
		code = append(code, composition.Code{Source: member.Source, Manifest: m, Artifact: m.Hash()})
	}
	if plan := f.Plan(code); len(plan.Packages) != 3 {
		t.Errorf("problems: %v", plan.Problems)
	}
}

func TestReplaceLeadsToTheSDK(t *testing.T) {
	for _, dir := range []string{".", "a/b", "../beside", "third_party/plugin", "link/plugin"} {
		t.Run(dir, func(t *testing.T) {
			project(t)
			if strings.HasPrefix(dir, "link") {
				if err := os.Symlink(t.TempDir(), "link"); err != nil {
					t.Skip("no symbolic links here:", err)
				}
			}
			create(t, dir)
			resolved, err := filepath.EvalSymlinks(dir)
			must(t, err)
			goCommand(t, resolved, []string{"GOFLAGS=-mod=readonly -buildvcs=false"}, "list", "-deps", ".")
		})
	}
}

func TestWithoutACompositionAPackageComesWithTheLineToAdd(t *testing.T) {
	project(t)
	res := create(t, "demo")
	if res.Listed || len(res.Notes) != 1 || !strings.Contains(res.Notes[0], `{"source": "./demo"}`) {
		t.Errorf("got %+v", res)
	}
	if _, err := os.Stat(file); err == nil {
		t.Error("a composition was written")
	}
}

func TestPackageListedBeforehandIsNotListedTwice(t *testing.T) {
	project(t)
	const doc = "version: 1\npackages:\n  - {source: demo/, prefix: my_}\n"
	write(t, file, doc)
	if res := create(t, "demo"); !res.Listed || res.Tool != "my_count_words" || read(t, file) != doc {
		t.Errorf("got %+v and %q", res, read(t, file))
	}
}

func snapshot(t *testing.T) map[string]string {
	t.Helper()
	files := make(map[string]string)
	must(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // Reading a folder fails, and gives it an empty content.
		files[path] = string(data)
		return err
	}))
	return files
}

func TestRefusalChangesNothing(t *testing.T) {
	for _, tt := range []struct{ dir, lang, path, content, want string }{
		{"demo", "go", "demo/notes.txt", "mine", `demo is not empty (it holds "notes.txt")`},
		{"demo", "go", "demo", "a file", "name a new or empty folder"},
		{"demo", "rust", "notes.txt", "", `unknown language "rust"`},
		{"数", "go", "notes.txt", "", "needs a letter from a to z"},
		{"demo", "go", file, "version: 1\npackage: []\n", `did you mean "packages"`},
		{"files", "go", file, "version: 1\npackages: [{source: 'builtin:files'}]\n", `already has the id "files"`},
		{"demo", "go", sdkFolder + "/notes.txt", "mine", "is where the SDK goes"},
		{sdkFolder, "go", "notes.txt", "", "is kept for the SDK"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			initProject(t)
			write(t, tt.path, tt.content)
			before := snapshot(t)
			_, err := New(tt.dir, tt.lang, file)
			if err == nil || !strings.Contains(err.Error(), tt.want) || errors.Is(err, ErrLanguage) != (tt.lang != "go") {
				t.Errorf("got %v", err)
			}
			if !maps.Equal(before, snapshot(t)) {
				t.Error("files changed")
			}
		})
	}
}

func TestDeriveID(t *testing.T) {
	for folder, want := range map[string]string{
		"wordcount": "wordcount", "Météo_API": "meteo-api", " my  tool! ": "my-tool", "2fa": "plugin-2fa",
		strings.Repeat("abc-", 20): strings.Repeat("abc-", 15) + "abc",
	} {
		if got := deriveID(folder); got != want {
			t.Errorf("deriveID(%q) = %q, want %q", folder, got, want)
		}
	}
}
