//go:build unix

package advice

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// The tests of this package judge names and texts. They open no connection, and no file but their own.

func check(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// newAdviser returns the adviser of the server ./s, whose entry has these further lines. The project is ~/project.
func newAdviser(t testing.TB, entry string) *Adviser {
	home := hostfs.RealPath(t.TempDir())
	t.Setenv("HOME", home)
	dir := filepath.Join(home, "project")
	check(t, os.Mkdir(dir, 0o700))
	a := &Adviser{ID: "s", Server: true, StateDir: filepath.Join(dir, ".frockhost"), Mask: strings.NewReplacer("tulip", "[secret:k]").Replace}
	a.Record = NewRecord(a.StateDir, hclog.NewNullLogger())
	compose(t, a, filepath.Join(dir, composition.FileName), "version: 1\nsecrets: {k: {file: keys/k.txt}}\npackages:\n  - source: ./s\n"+entry)
	return a
}

func compose(t testing.TB, a *Adviser, path, content string) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(content), 0o600))
	file, err := composition.Load(path)
	check(t, err)
	a.File, a.Member = file, file.Members()[0]
}

// paste makes the edits of advice in the composition.
func paste(t testing.TB, a *Adviser, advice Advice) {
	t.Helper()
	content, err := os.ReadFile(a.File.Path())
	check(t, err)
	lines := strings.Split(string(content), "\n")
	for _, e := range advice.Edits {
		added, replaced := strings.Join(e.Lines, "\n"), e.Replaced
		if e.Column > 0 {
			old := []rune(lines[e.After])
			added, replaced = string(old[:e.Column-1])+added+strings.TrimPrefix(string(old[e.Column-1:]), e.Removed), 1
		}
		lines = append(append(lines[:e.After:e.After], strings.Split(added, "\n")...), lines[e.After+replaced:]...)
	}
	compose(t, a, a.File.Path(), strings.Join(lines, "\n"))
}

// read returns the refusals in a failure, in which ~ stands for the home folder.
func read(a *Adviser, f Failure) []Refusal {
	f.Text = strings.ReplaceAll(f.Text, "~", os.Getenv("HOME"))
	refusals := a.ReadFiles(f, Layout{Dir: a.File.Dir(), Tree: a.StateDir + "/trees/1", Own: []string{a.StateDir + "/homes/1"}, Confined: true})
	for _, denial := range ReadHosts(f.Text) {
		refusals = append(refusals, a.OfDenial(denial, f.Text))
	}
	return refusals
}

// flagsOf returns the flags of advice, with ~ for the home folder.
func flagsOf(advice Advice) string {
	return strings.ReplaceAll(strings.Join(advice.Flags, " "), os.Getenv("HOME"), "~")
}

var wordings = []struct{ tool, text, flags string }{
	{"", "EACCES: permission denied, open '~/docs/a.txt'", "--read ~/docs"},
	{"", "EACCES: permission denied, scandir '~/docs/v1.2'", "--read ~/docs/v1.2"},
	{"", "Error: EROFS: read-only file system, open '~/docs/Makefile'\n    at x", "--write ~/docs"},
	{"", "ENOENT: no such file or directory, mkdir 'out/cache'", "--write ~/project/out/cache"},
	{"", "EROFS: read-only file system, mkdir '~/docs/new'", "--write ~/docs"},
	{"", "EROFS: read-only file system, mkdir '~/new'", "--write ~/new"},
	{"", "EPERM: operation not permitted, rename '~/a/x' -> '~/b/x'", "--write ~/a --write ~/b"},
	{"", "EROFS: read-only file system, copyfile '~/a/x' -> '~/b/x'", "--write ~/b"},
	{"", "EACCES: permission denied, open '~/Bob's files/a.txt'", `--read '~/Bob'\''s files'`},
	{"", `{"error":"EACCES: permission denied, open '~/docs/a.txt'"}`, "--read ~/docs"},
	{"", "EACCES: permission denied, open '~/todo.txt'", "--read ~/todo.txt"},
	{"edit_file", "EACCES: permission denied, open '~/docs/a.txt'", "--write ~/docs"},
	{"create_issue", "EACCES: permission denied, open '~/docs/a.txt'", "--read ~/docs"},
	{"", "PermissionError: [Errno 13] Permission denied: 'docs/a.txt'", "--read ~/project/docs"},
	{"", `[Errno 30] Read-only file system: "~/Bob's/a.txt"`, `--write '~/Bob'\''s'`},
	{"", "[Errno 2] No such file or directory: PosixPath('~/docs/a.txt')", "--read ~/docs"},
	{"", "could not open config: open ~/my docs/a.txt: permission denied", "--read '~/my docs'"},
	{"", "mkdir ~/docs/new: read-only file system", "--write ~/docs"},
	{"", "cat: ~/docs/a.txt: Permission denied", "--read ~/docs"},
	{"", "touch: cannot touch '~/docs/a': Read-only file system", "--write ~/docs"},
	{"", "java.io.FileNotFoundException: ~/docs/a.txt (Permission denied)", "--read ~/docs"},
	{"", "SQLITE_CANTOPEN: unable to open database file ~/data/shop.db", "--write ~/data"},
	{"list_directory", "Access denied - path outside allowed directories: ~/docs not in /x", "--read ~/docs"},
	{"write_file", "Access denied - path outside allowed directories: ~/docs/a not in ", "--write ~/docs"},
	{"", "Warning: Cannot access directory ~/docs, skipping", "--read ~/docs"},
	{"", "Path not allowed: ~/docs/a.txt. Must be within one of these", "--read ~/docs"},
	{"", "getaddrinfo EAI_AGAIN api.example.com", "--http api.example.com"},
	{"", "connect EACCES 192.0.2.7:5432", "--tcp 192.0.2.7:5432"},
	{"", "connect ECONNREFUSED ::1:5432", "--tcp localhost:5432"},
	{"", `Get "http://127.0.0.1:8080/": dial tcp 127.0.0.1:8080: socket: permission denied`, "--http 127.0.0.1:8080"},
	{"", "HTTPSConnectionPool(host='api.example.com', port=443): Max retries exceeded", "--http api.example.com"},

	{"", "[Errno 2] No such file or directory: 'git'", ""},
	{"", "403: access denied: /api/v4/projects", ""},
	{"", "ENOENT: no such file or directory, open '/etc/app.conf'", ""},
	{"", "ENOENT: no such file or directory, open '~/project/.frockhost/homes/1/a.txt'", ""},
	{"", "ENOENT: no such file or directory, open '~/project/.frockhost/trees/1/a.txt'", ""},
	{"", "EACCES: permission denied, open '~/a\x1b[2J/b.txt'", ""},
	{"", "EACCES: permission denied, open '~/${cwd}/b.txt'", ""},
	{"", `EACCES: permission denied, open '~/docs\..\.ssh/b.txt'`, ""},
	{"", "lookup failed: no such user", ""},
}

func TestErrorsAreRead(t *testing.T) {
	a := newAdviser(t, "")
	for _, tt := range wordings {
		advice := a.Advise(read(a, Failure{Text: tt.text, Tool: tt.tool}))
		if got := flagsOf(advice); got != tt.flags || tt.flags == "" && len(advice.Findings) > 0 {
			t.Errorf("%s\ngot  %s\nwant %s\n%s", tt.text, got, tt.flags, advice.Text(false))
		}
	}
}

func TestNoGrantIsOfferedForSomePlaces(t *testing.T) {
	a := newAdviser(t, "    args: [/]\n    grants: {workspace: [{path: notes, exclude: [private]}]}\n")
	home := os.Getenv("HOME")
	check(t, os.Symlink(home+"/.ssh", home+"/project/harmless"))
	for failure, why := range map[string]string{
		"scandir '/'":                           "far more than",
		"scandir '~'":                           "far more than",
		"scandir '~/..'":                        "far more than",
		"scandir '/home/other'":                 "far more than",
		"unlink '~/todo.txt'":                   "${home}",
		"unlink '/tmp/a.txt'":                   "far more than",
		"open '~/.ssh/id_ed25519'":              "credentials",
		"open '~/docs/../.SSH/id_ed25519'":      "credentials",
		"open '~/.config/gh/hosts.yml'":         "credentials",
		"open '/home/other/.bash_history'":      "credentials",
		"open '/backup/.aws/credentials'":       "credentials",
		"open 'harmless/id_ed25519'":            "credentials",
		"open '/etc/shadow'":                    "the system",
		"open '/proc/1/environ'":                "protected",
		"open '.frockhost/logins/a.json'":       "the host's state",
		"open '~/other/.frockhost/db/LOCK'":     "the host's state",
		"open 'keys/k.txt'":                     "a secret's file",
		"open '.env'":                           ".env files hold secrets",
		"open 'notes/private/a.md'":             `pattern "private"`,
		"unlink 'frockhost.yaml'":               "the composition",
		"unlink 'notes/.git/config'":            "git's own data",
		"open '~/docs/tulip.txt'":               "holds a secret",
		"unlink '.frockhost/trees/1/cache.bin'": "among its own files",
	} {
		advice := a.Advise(read(a, Failure{Text: "EACCES: permission denied, " + failure}))
		if got := advice.Text(true); !strings.Contains(got, why) || len(advice.Flags)+len(advice.Edits) > 0 || strings.Contains(got, "tulip") {
			t.Errorf("%s: want %q and no grant in:\n%s", failure, why, got)
		}
	}
}

func TestNoWriteIsOfferedWhereTheUsersProgramsAre(t *testing.T) {
	a := newAdviser(t, "    grants: {workspace: [{path: tools}]}\n")
	home := os.Getenv("HOME")
	for _, file := range []string{"~/bin/git", "~/go/notes.txt", "~/brew/lib/a.so", "tools/make"} {
		refusals := read(a, Failure{Text: "EROFS: read-only file system, open '" + file + "'"})
		t.Setenv("PATH", "/usr/bin:.")
		if advice := a.Advise(refusals); len(advice.Flags) == 0 {
			t.Errorf("off the PATH, %s gets:\n%s", file, advice.Text(true))
		}
		t.Setenv("PATH", strings.ReplaceAll("~/bin:~/go/bin:~/brew/bin:~/project/tools", "~", home))
		if advice := a.Advise(refusals); len(advice.Flags) > 0 || !strings.Contains(advice.Text(true), "run unconfined") {
			t.Errorf("%s gets:\n%s", file, advice.Text(true))
		}
	}
	if flags := flagsOf(a.Advise(read(a, Failure{Text: "EROFS: read-only file system, open '~/docs/a.txt'"}))); flags != "--write ~/docs" {
		t.Errorf("a folder beside ~/bin gets %q", flags)
	}
}

func TestTheRecordKeepsNeitherASecretNorALongName(t *testing.T) {
	a := newAdviser(t, "")
	long := strings.Repeat("a", 1<<16)
	a.Remember([]Refusal{
		{Host: "metadata", Port: 80, HTTP: true, Method: "tulip"}, {Host: "tulip." + long, Port: 80}, {Path: "/" + long + "/tulip"},
	})
	files, _ := filepath.Glob(filepath.Join(a.StateDir, recordFolder, "*"))
	for _, file := range files {
		if content, err := os.ReadFile(file); err != nil || len(content) > 1000 || strings.Contains(string(content), "tulip") {
			t.Errorf("the record has %d bytes: %.200s, %v", len(content), content, err)
		}
	}
	if advice, err := a.Recall(); err != nil || len(advice.Findings) != 3 {
		t.Errorf("doctor gets %v:\n%s", err, advice.Text(true))
	}
}

func TestNoGrantIsOfferedForAMetadataService(t *testing.T) {
	a := newAdviser(t, "")
	for _, r := range []Refusal{
		{Host: "169.254.169.254", Port: 80, HTTP: true}, {Host: "::ffff:169.254.169.254", Port: 8080}, {Host: "fd00:ec2::254", Port: 80},
		{Host: "metadata.google.internal"}, {Host: "wiki.test", Port: 80, HTTP: true, Address: netip.MustParseAddr("169.254.170.2")},
		{Host: "0xa9fea9fe", Port: 8080},
	} {
		if advice := a.Advise([]Refusal{r}); len(advice.Flags)+len(advice.Edits) > 0 {
			t.Errorf("%+v:\n%s", r, advice.Text(true))
		}
	}
	if flags := flagsOf(a.Advise([]Refusal{{Host: "192.0.2.7", Port: 80, HTTP: true}})); flags != "--http 192.0.2.7" {
		t.Errorf("another address gets %q", flags)
	}
}

func TestAdviceDoesNotShowWhatExistsOutsideTheGrants(t *testing.T) {
	a := newAdviser(t, "")
	all := func() (texts []string) {
		for _, tt := range wordings {
			texts = append(texts, a.Advise(read(a, Failure{Text: tt.text, Tool: tt.tool})).Text(true))
		}
		return texts
	}
	before, home := all(), os.Getenv("HOME")
	check(t, os.MkdirAll(home+"/docs/a.txt", 0o700), os.MkdirAll(home+"/project/out/cache", 0o700), os.WriteFile(home+"/docs/new", nil, 0o600))
	if after := all(); !reflect.DeepEqual(before, after) {
		t.Errorf("before: %q\nafter: %q", before, after)
	}
}

func TestTheLinesFitEveryLayoutAndQuoteNoSetting(t *testing.T) {
	const head = "version: 1\npackages:\n  - source: ./s\n"
	for name, content := range map[string]string{
		"bare":        head,
		"no last end": strings.TrimSpace(head),
		"CRLF":        strings.ReplaceAll(head+"    grants:\n      tcp:\n        - a:1\n", "\n", "\r\n"),
		"block":       head + "    grants:\n      env:\n        A: hunter2\n      http:\n        - host: a\n          headers: {A: hunter2}\n      workspace:\n        - path: notes\n          access: read\n",
		"flow":        head + "    grants: {env: {A: hunter2}}\n",
		"comments":    head + "    grants:\n      http: [{host: a}] # hunter2\n      workspace: [{path: notes, access: read}] # hunter2\n",
		"tab":         head + "    grants:\n      workspace: [{path: notes, access: read}]\t# hunter2\n",
		"known names": head + "    grants: {env: {path: hunter2}}\n",
		"goes on":     "version: 1\npackages:\n  - {source: ./s, args: [\n      \"user:hunter2\"]}\n",
		"one line":    "{version: 1, packages: [{source: ./s, args: [é, hunter2]}]}",
		"JSON":        "{\n  \"version\": 1,\n  \"packages\": [\n    {\n      \"source\": \"./s\",\n      \"args\": [\n        \"hunter2\"\n      ]\n    }\n  ]\n}\n",
	} {
		t.Run(name, func(t *testing.T) {
			a := newAdviser(t, "")
			compose(t, a, a.File.Path(), content)
			refusals := []Refusal{{Host: "api.example.com", Port: 443, HTTP: true}, {Host: "db", Port: 5432}, {Path: a.File.Dir() + "/notes/a.md", Write: true}}
			advice := a.Advise(refusals)
			paste(t, a, advice)
			if left := a.Advise(refusals); len(advice.Findings) != 3 || len(left.Findings) > 0 || strings.Contains(advice.Text(true), "hunter2") {
				t.Errorf("after pasting:\n%s\nthere is left:\n%s", advice.Text(true), left.Text(true))
			}
		})
	}
}

func TestSettingsThatAreSharedAreLeftToTheUser(t *testing.T) {
	a := newAdviser(t, "")
	compose(t, a, a.File.Path(), "version: 1\npackages:\n  - source: ./s\n    grants: &all {env: {A: hunter2}}\n  - source: ./t\n    grants: *all\n")
	got := a.Advise([]Refusal{{Host: "db", Port: 5432}}).Text(false)
	if !strings.HasSuffix(got, "merge this into the package's entry in frockhost.yaml:\ngrants:\n  tcp: [\"db:5432\"]") {
		t.Error(got)
	}
}

func TestAWriteBelowAReadGrantOpensOnlyItsFolder(t *testing.T) {
	a := newAdviser(t, "    grants: {workspace: [{path: .}]}\n")
	check(t, os.Mkdir(a.File.Dir()+"/out", 0o700))
	if flags := flagsOf(a.Advise(read(a, Failure{Text: "EROFS: read-only file system, open 'out/new/a.txt'"}))); flags != "--write ~/project/out" {
		t.Error(flags)
	}
}

func TestAPluginIsOfferedOnlyWhatItsManifestAsksFor(t *testing.T) {
	a := newAdviser(t, "")
	a.Server, a.Permissions = false, []manifest.Permission{manifest.PermHTTP}
	got := a.Advise([]Refusal{{Host: "db", Port: 5432, Binding: true}, {Host: "a.test", Port: 443, HTTP: true, Method: "GET", Binding: true}}).Text(false)
	if !strings.Contains(got, "does not ask for tcp") || strings.Contains(got, "tcp: [") || !strings.Contains(got, "http: [") {
		t.Error(got)
	}
}

func TestTheRecordIsBoundedAndForgetsWhatIsGranted(t *testing.T) {
	a := newAdviser(t, "")
	recall := func() Advice {
		advice, err := (&Adviser{ID: "s", Server: true, Member: a.Member, File: a.File, Mask: a.Mask, Record: NewRecord(a.StateDir, nil)}).Recall()
		check(t, err)
		return advice
	}
	a.Remember([]Refusal{{Host: "old.test"}})
	files, _ := filepath.Glob(a.StateDir + "/refusals/*")
	check(t, os.Chtimes(files[0], time.Time{}, time.Now().Add(-keepFor-time.Hour)))
	a.Remember([]Refusal{{Host: "tulip.test"}, {Host: "db.test"}, {Host: "db.test", Port: 5432}})
	advice := recall()
	if got := advice.Text(false); len(advice.Findings) != 2 || flagsOf(advice) != "--tcp db.test:5432" || !strings.Contains(got, "holds a secret") {
		t.Error(got)
	}
	paste(t, a, advice)
	if left := recall(); len(left.Findings) != 1 || len(left.Edits) > 0 {
		t.Error(left.Text(false))
	}

	for i := range maxKept + 5 {
		a.Remember([]Refusal{{Host: fmt.Sprintf("h%d.test", i)}})
	}
	files, _ = filepath.Glob(a.StateDir + "/refusals/*")
	if len(files) != maxKept {
		t.Errorf("there are %d files", len(files))
	}
	check(t, os.WriteFile(files[0], []byte(`{"vers`), 0o600))
	recall()
	check(t, os.WriteFile(files[0], []byte(`{"version": 2}`), 0o600))
	if _, err := a.Recall(); !strings.Contains(fmt.Sprint(err), "upgrade frockhost") {
		t.Errorf("a newer version gives %v", err)
	}
}

func FuzzAdviceOnAnyError(f *testing.F) {
	for _, tt := range wordings {
		f.Add(tt.tool, tt.text)
	}
	f.Add("", "EACCES: permission denied, open '~/a\"}], http: [{host: \"*\"}], x: [{y: \"/b.txt'")
	a := newAdviser(f, "")
	original, err := os.ReadFile(a.File.Path())
	check(f, err)
	home := os.Getenv("HOME")
	f.Fuzz(func(t *testing.T, tool, failure string) {
		a := *a
		refusals := append(read(&a, Failure{Text: failure, Tool: tool}), a.OfDenial(egress.Denial{Target: egress.Target{Host: tool}}, failure))
		advice := a.Advise(refusals)
		if got := advice.Text(true); text.Block(got) != got || len(advice.Findings) > MaxInError || len(got) > 32<<10 {
			t.Fatalf("%q", got)
		}
		if len(advice.Edits) == 0 {
			return
		}
		defer compose(t, &a, a.File.Path(), string(original))
		paste(t, &a, advice)
		grants := a.Member.Grants
		if len(a.File.Members()) != 1 || len(grants.Workspace)+len(grants.HTTP)+len(grants.TCP)+len(grants.Env) > len(advice.Flags)/2 {
			t.Fatalf("the lines grant %+v, and the flags are %q", grants, advice.Flags)
		}
		for _, g := range grants.Workspace {
			if hostfs.Within(home, g.Path) || hostfs.Within(g.Path, home+"/.ssh", a.StateDir, "/etc") {
				t.Fatalf("%s is granted", g.Path)
			}
		}
		for _, g := range grants.HTTP {
			if strings.Contains(g.Host, "*") {
				t.Fatalf("%s is granted", g.Host)
			}
		}
	})
}
