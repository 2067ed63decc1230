package workspace_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

// readHeads reads all the paths in one request, and returns each file's content, or "-" for a file that cannot
// be read.
func readHeads(ctx context.Context, paths string) (data []byte) {
	for _, head := range sdk.Workspace(ctx).ReadHeads(strings.Fields(paths), 100) {
		if head.Err != nil {
			head.Data = []byte("-")
		}
		data = fmt.Appendf(data, "%s;", head.Data)
	}
	return data
}

func TestEachFileOfABatchIsJudged(t *testing.T) {
	s := site(t, `{path: ./w, exclude: ["*.pem", "d/shut"]}`, "w/d/a", "w/d/.env", "w/d/k.pem", "w/d/shut/a", "w/e/a", "outside")
	must(t, os.Symlink(".env", s.Path("w/d/to-env")))
	must(t, os.Symlink("../../outside", s.Path("w/d/to-outside")))
	must(t, os.Symlink("../e/a", s.Path("w/d/to-e")))
	must(t, os.Symlink("d", s.Path("w/to-d")))
	run := s.Start().Run(nil)
	for _, closed := range []string{"d/.env", "d/k.pem", "d/shut/a", "to-d/shut/a", "d/to-env", "d/to-outside", "d/..", "d/", "d//a", "d/../d/a", "./d/a", "d/a/a"} {
		expect(t, run, "heads", "w/d/a;-;w/d/a;", "d/a "+closed+" d/a")
	}
	expect(t, run, "heads", "w/d/a;w/e/a;w/d/a;w/e/a;w/d/a;", "d/a d/to-e d/a e/a to-d/a")
}

func TestSearchTellsNothingOfAHiddenFile(t *testing.T) {
	s := hosttest.New(t, `secrets: {k: {file: ./w/key/file}}
packages: [{source: 'builtin:files', grants: {workspace: [{path: ./w, exclude: ["pem/*.pem"]}]}}]`)
	for _, name := range []string{"key/file", "env/.env", "pem/a.pem", "open/a"} {
		s.Write("w/"+name, []byte("some secret words"))
	}
	must(t, os.Mkdir(s.Path("w/link"), 0o755))
	must(t, os.Link(s.Path("w/key/file"), s.Path("w/link/file")))
	run := s.Start().Run(nil)
	// A search must answer alike whether or not a hidden file holds the pattern. Otherwise a difference in the
	// search's note about its glob would reveal that the file exists, and what it holds.
	for _, pattern := range []string{"secret", "absent"} {
		for _, dir := range []string{"key", "env", "pem", "link"} {
			run.Call("search_files", fmt.Sprintf(`{"pattern":%q,"path":%q,"glob":"*.none"}`, pattern, dir)).Is("No line matches.")
		}
		hosttest.Contains(t, run.Call("search_files", fmt.Sprintf(`{"pattern":%q,"path":"open","glob":"*.none"}`, pattern)).OK(), "chose no text file")
	}
}

func TestTheHostClearsOnlyTextWithNoMatch(t *testing.T) {
	s := hosttest.New(t, "packages: [{source: 'builtin:files', grants: {workspace: [{path: ./w}]}}]")
	for name, content := range map[string]string{
		".gitignore": "out", "out": "gold", "hay": "hay", "loud": "GOLD", "late": strings.Repeat("hay\n", 100_000) + "gold",
		"wide": "\xff\xfeg\x00o\x00l\x00d\x00", "old/latin": "\xe9", "raw/bin": "\x00",
	} {
		s.Write("w/"+name, []byte(content))
	}
	run := s.Start().Run(nil)
	run.Call("search_files", `{"pattern":"gold|tin","ignore_case":true,"glob":"!old"}`).Is("late:100001:gold\nloud:1:GOLD\nwide:1:gold")
	run.Call("search_files", `{"pattern":"gold","glob":"hay"}`).Is("No line matches.")
	run.Call("search_files", `{"pattern":"é","encoding":"latin1"}`).Is("old/latin:1:é")
	hosttest.Contains(t, run.Call("search_files", `{"pattern":"gold","path":"raw"}`).OK(), "Skipped as binary: raw/bin")
}

func TestAToolKnowsItsTimeLeft(t *testing.T) {
	s := hosttest.New(t, "packages: [{source: 'builtin:probe', limits: {deadline: 10m}, grants: {workspace: [{path: .}]}}]")
	expect(t, s.Start().Run(nil), "time left", "10m0s", "")
}
