package scaffold

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
)

const file = composition.FileName

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// project changes the test's working directory to an empty repository whose path needs quoting.
func project(t *testing.T) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "mon dépôt")
	must(t, os.MkdirAll(filepath.Join(dir, ".git"), 0o755))
	t.Chdir(dir)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestInitWritesAnEmptyComposition(t *testing.T) {
	project(t)
	for _, name := range []string{file, filepath.Join("conf", "agent.json")} {
		written, err := Init(name, false)
		must(t, err)
		f, err := composition.Load(name)
		must(t, err)
		if !slices.Equal(written, []string{name}) || len(f.Members()) != 0 {
			t.Errorf("wrote %q with the members %v", written, f.Members())
		}
	}
}

func TestStartersExamplesParse(t *testing.T) {
	f, err := composition.Parse(file, regexp.MustCompile(`(?m)^#( ? ? ? ?[a-z]+:|  +- )`).ReplaceAll(edit.Starter(file), []byte("$1")))
	must(t, err)
	if len(f.Policy().Rules) != 1 || len(f.Checks()) != 1 || len(f.Platforms()) != 1 {
		t.Errorf("got %v, %v and %v, want one of each", f.Policy().Rules, f.Checks(), f.Platforms())
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	project(t)
	write(t, file, "mine")
	workflow := filepath.Join(".github", "workflows", "frockhost.yml")
	if written, err := Init(file, true); err != nil || !slices.Equal(written, []string{workflow}) {
		t.Errorf("Init = %q, %v; want only the workflow", written, err)
	}
	write(t, workflow, "mine too")
	if _, err := Init(file, true); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v, want that the files exist", err)
	}
	if read(t, file) != "mine" || read(t, workflow) != "mine too" {
		t.Error("a file was overwritten")
	}
}

// TestWorkflow runs the workflow's own scripts from the repository's root, as
// GitHub does, with a frockhost that prints its arguments.
func TestWorkflow(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	for name, wantFlag := range map[string]string{file: "", "l'équipe $a/agent.yaml": "-f|./l'équipe $a/agent.yaml|"} {
		t.Run(name, func(t *testing.T) {
			project(t)
			_, err := Init(name, true)
			must(t, err)
			f, err := composition.Load(name)
			must(t, err)
			lock := composition.Lock{Packages: []composition.Pin{{
				Source: "./a", ID: "a", Version: "1.0.0", Runtime: "go",
				Manifest: "sha256:0000000000000000000000000000000000000000000000000000000000000000",
				Build:    &composition.Build{Recipe: 1, Go: "go1.26.3"},
			}}}
			must(t, lock.Save(f.LockPath()))

			var workflow struct {
				Jobs map[string]struct{ Steps []struct{ Name, Run string } }
			}
			must(t, yaml.Unmarshal([]byte(read(t, ".github/workflows/frockhost.yml")), &workflow))
			script := `GITHUB_OUTPUT=output; frockhost() { printf '%s|' "$@" >> output; }` + "\n"
			for _, step := range workflow.Jobs["verify"].Steps {
				if step.Name == "Verify" || strings.HasPrefix(step.Name, "Read the lock") {
					script += step.Run + "\n"
				}
			}
			if out, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			if got, want := read(t, "output"), "go=1.26.3\npython<<END\nEND\nverify|--strict|--format|github|"+wantFlag; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestWorkflowRefusesAnExpressionInAPath(t *testing.T) {
	project(t)
	if written, err := Init("${{ github.ref }}.yaml", true); err == nil || len(written) > 0 {
		t.Errorf("Init = %q, %v; want a refusal", written, err)
	}
}
