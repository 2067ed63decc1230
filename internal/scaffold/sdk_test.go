package scaffold

import (
	"bytes"
	"encoding/json"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

func goCommand(t *testing.T, dir string, env []string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = slices.Concat(cmd.Environ(), []string{"GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0"}, env)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return out
}

func TestCopyKeepsUpWithTheSDK(t *testing.T) {
	copied, err := sdkFiles()
	must(t, err)
	files, modules := make(map[string]bool), make(map[string]bool)
	for _, goos := range []string{"linux", "darwin", "windows"} {
		// The packages are named by folder. A pattern of import paths would need the go.mod of every module,
		// which a build does not download.
		out := goCommand(t, "../..", []string{"GOOS=" + goos, "GOARCH=arm64"},
			"list", "-deps", "-json=ImportPath,Module,GoFiles,SFiles,EmbedFiles", "./sdk/...")
		for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
			var pkg struct {
				ImportPath                  string
				Module                      *struct{ Path string }
				GoFiles, SFiles, EmbedFiles []string
			}
			must(t, dec.Decode(&pkg))
			if folder, ours := strings.CutPrefix(pkg.ImportPath, sdkModule+"/"); ours {
				for _, name := range slices.Concat(pkg.GoFiles, pkg.SFiles, pkg.EmbedFiles) {
					files[path.Join(folder, name)] = true
				}
			} else if pkg.Module != nil {
				modules[pkg.Module.Path] = true
			}
		}
	}

	for name := range files {
		if _, ok := copied[name]; !ok {
			t.Errorf("the SDK needs %s: add it to the go:embed line in source.go, or let sdkFiles keep it", name)
		}
	}
	for name := range copied {
		if strings.HasSuffix(name, "_test.go") {
			t.Errorf("the test %s is copied", name)
		}
	}
	if want := slices.Sorted(maps.Keys(modules)); !slices.Equal(sdkDependencies, want) {
		t.Errorf("set sdkDependencies to:\n\"%s\",", strings.Join(want, "\",\n\""))
	}
}
