//go:build unix

package advice

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func adviserWithFolders(t *testing.T, entry string) *Adviser {
	a := newAdviser(t, entry)
	for _, dir := range []string{"../My Vault", "../.ssh", "notes", "test"} {
		check(t, os.Mkdir(filepath.Join(a.File.Dir(), dir), 0o700))
	}
	return a
}

func TestAnErrorWithNoPathPointsToThePathsInTheSettings(t *testing.T) {
	const denied, readOnly = "Permission denied: n.md", "Read-only filesystem: m.md"
	for _, tt := range []struct{ entry, text, flags, says string }{
		{`args: [stdio, "../My Vault", /api/v1]`, denied, "--read '~/My Vault'", "is not granted it"},
		{`args: ["--root=${dir}/notes"]`, readOnly, "--write ~/project/notes", "refused a write"},
		{"args: [notes]\n    grants: {workspace: [{path: .}]}", readOnly, "--write ~/project/notes", "refused a write"},
		{"grants: {env: {DB: ./notes/new.json, MODE: test}}", "EROFS", "--write ~/project/notes", "./notes/new.json"},
		{"args: [../.ssh]", denied, "", "credentials"},
		{"args: [..]", readOnly, "", "far more than"},
		{"args: [notes]\n    grants: {workspace: [{path: notes}]}", denied, "", ""},
		{"args: [notes]", "No such note: n.md", "", ""},
		{"args: [notes]", "EACCES: permission denied, open '~/docs/a.txt'", "--read ~/docs", "outside its granted folders"},
		{"args: [notes]", "connect EACCES 192.0.2.7:5432", "--tcp 192.0.2.7:5432", "192.0.2.7"},
	} {
		a := adviserWithFolders(t, "    "+tt.entry+"\n")
		advice := a.Advise(read(a, Failure{Text: tt.text}))
		if got := advice.Text(false); flagsOf(advice) != tt.flags || !strings.Contains(got, tt.says) || tt.says == "" && got != "" {
			t.Errorf("%s, with %s: got the flags %q, and\n%s", tt.text, tt.entry, flagsOf(advice), got)
		}
	}
}

func TestAFolderInArgsIsRecalledUntilItIsGranted(t *testing.T) {
	a := adviserWithFolders(t, `    args: ["../My Vault", stdio]`+"\n")
	grant := func(flags string) {
		t.Helper()
		advice, err := a.Recall()
		if err != nil || flagsOf(advice) != flags || flags == "" && len(advice.Findings) > 0 {
			t.Fatalf("got %+v, %v; want the flags %q", advice, err, flags)
		}
		paste(t, a, advice)
	}
	grant("--read '~/My Vault'")
	grant("")
	a.Remember(read(a, Failure{Text: "Read-only filesystem: m.md"}))
	grant("--write '~/My Vault'")
	grant("")
}
