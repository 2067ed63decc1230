package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/sdk/sdktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, tree map[string]string) (*sdktest.Host, string) {
	dir, second := t.TempDir(), filepath.Join(t.TempDir(), "notes")
	must(t, os.Mkdir(second, 0o755))
	for name, content := range tree {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return sdktest.New(t, newPlugin(), &sdktest.Options{Bindings: []sdktest.Binding{sdktest.Workspace(dir, second)}}), dir
}

func TestTools(t *testing.T) {
	h, _ := start(t, map[string]string{
		"a.txt": "one\ntwo\nthree", "empty": "", "src/é b.go": "\uFEFFx\r\nTwo\r\n", "src/wide": utf16LE("two\n"),
		"src/bin": "two\x00", ".git/config": "two", "src/long": strings.Repeat("é", maxOutput) + "!\nend\n",
	})
	for _, tc := range []struct{ tool, args, want string }{
		{"read_file", `{"path":"./a.txt"}`, "one\ntwo\nthree"},
		{"read_file", `{"path":"empty"}`, ""},
		{"read_file", `{"path":"src/é b.go"}`, "x\r\nTwo\r\n"},
		{"read_file", `{"path":"src/wide"}`, "two\n"},
		{"read_file", `{"path":"a.txt","offset":2,"limit":1}`, "two\n[Lines 2 to 2. Go on with offset 3.]"},
		{"read_file", `{"path":"a.txt","offset":4}`, "error: offset 4 is past the end: the file has 3 lines"},
		{"read_file", `{"path":"src/long"}`, strings.Repeat("é", maxOutput/2) + "\n[Line 1 is cut off. Go on with offset 1 and column 32769.]"},
		{"read_file", `{"path":"src/long","offset":2}`, "end\n"},
		{"read_file", `{"path":"src"}`, "error: src is a folder; use list_files"},
		{"read_file", `{"path":"src/bin"}`, "error: src/bin is not text (application/octet-stream, 4 bytes); " + ifUTF16},
		{"read_file", `{"path":"nope"}`, "error: open nope: there is no such file or folder"},
		{"list_files", `{}`, ".git/\na.txt\nempty\nsrc/\n[Paths that begin with @2/ are in another root, notes.]"},
		{"list_files", `{"glob":"*.go"}`, "src/é b.go"},
		{"list_files", `{"path":"src/","glob":"*.c"}`, "No file matches."},
		{"search_files", `{"pattern":"two"}`, "a.txt:2:two\nsrc/wide:1:two"},
		{"search_files", `{"pattern":"^two$","glob":"src/*.go","ignore_case":true}`, "src/é b.go:2:Two"},
		{"search_files", `{"pattern":"two","path":".git"}`, ".git/config:1:two"},
		{"search_files", `{"pattern":"!"}`, "src/long:1:…" + strings.Repeat("é", 50) + "!"},
		{"search_files", `{"pattern":"e","path":"a.txt","limit":1}`, "a.txt:1:one\n[There are more than these 1. Go on with from \"a.txt:3\", or narrow the path or the glob.]"},
		{"edit_file", `{"path":"a.txt","old_text":"o","new_text":""}`, "error: a.txt: old_text occurs 2 times, first at lines 1 and 2; add text around it, or set replace_all"},
		{"edit_file", `{"path":"a.txt","old_text":"z","new_text":""}`, "error: a.txt: old_text does not occur; read the file again and copy the text exactly"},
		{"edit_file", `{"path":"a.txt","old_text":"o","new_text":"0","replace_all":true}`, "Replaced 2 occurrences in a.txt."},
		{"write_file", `{"path":"@2/new/x","content":"hi"}`, "Wrote 2 bytes to @2/new/x."},
		{"search_files", `{"pattern":"hi","path":"@2"}`, "@2/new/x:1:hi"},
		{"delete_file", `{"path":"@2/new/x"}`, "Deleted @2/new/x."},
		{"list_files", `{"path":"@2/new"}`, "The folder is empty."},
	} {
		res := h.Call(tc.tool, tc.args)
		if res.IsError {
			res.Content = "error: " + res.Content
		}
		if res.Content != tc.want {
			t.Errorf("%s %s:\n got %.300q\nwant %.300q", tc.tool, tc.args, res.Content, tc.want)
		}
	}
}

func TestImageIsAnAttachment(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00\x00"
	h, _ := start(t, map[string]string{"shot": png})
	res := h.Call("read_file", readInput{Path: "shot"})
	if len(res.Attachments) != 1 || res.Attachments[0].MediaType != "image/png" || string(res.Attachments[0].Data) != png {
		t.Errorf("got %+v, want the image", res)
	}
}

func TestEditsAtOnceAllLand(t *testing.T) {
	h, dir := start(t, map[string]string{"f": "01234567"})
	var edits sync.WaitGroup
	for i := range 8 {
		edits.Go(func() { h.Call("edit_file", editInput{Path: "f", OldText: fmt.Sprint(i), NewText: "x"}) })
	}
	edits.Wait()
	if got, _ := os.ReadFile(filepath.Join(dir, "f")); string(got) != "xxxxxxxx" {
		t.Errorf("got %q, want every digit replaced", got)
	}
}
