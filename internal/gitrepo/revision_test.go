package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// treeOf returns the content of a tree object whose entries are given as "MODE NAME" and an id in turn.
func treeOf(entries ...string) (content string) {
	for ; len(entries) > 1; entries = entries[2:] {
		id, _ := hex.DecodeString(entries[1])
		content += entries[0] + "\x00" + string(id)
	}
	return content
}

func (f *fixture) tree(entries ...string) string { return f.object("tree", treeOf(entries...)) }

func TestAPathThatEscapesIsRefusedAndLeavesNothing(t *testing.T) {
	f := newFixture(t)
	file := f.object("blob", "content")
	folder := f.tree("100644 config", file)
	for _, name := range []string{"..", ".", "../x", "/x", "a/b", ".git", ".GIT", ".git.", ".g\u200cit"} {
		f.wantRefusal(f.commitTree(f.tree("40000 "+name, folder)), fmt.Sprintf("has the entry %q, which leads out", name))
	}
	for _, target := range []string{"/etc", "../..", "../../x", "self/../.."} {
		links := f.tree("120000 out", f.object("blob", target), "120000 self", f.object("blob", "."))
		f.wantRefusal(f.commitTree(f.tree("40000 pkg", links)), fmt.Sprintf(`the link "pkg/out" leads to %q`, target))
	}
	f.wantRefusal(f.commitTree(f.tree("120000 a", f.object("blob", "b"), "40000 a", folder, "40000 b", folder)), `has "a" twice`)
	f.wantRefusal(f.commitTree(f.tree("100644 "+strings.Repeat("x", maxPath+1), file)), "a path of over 1024 bytes")
	f.wantFile(f.checkout("", f.commitTree(f.tree("40000 .github", folder))), ".github/config", "content")
}

func TestACheckoutKeepsModesAndLinksButNoLinkThatLeadsOut(t *testing.T) {
	f := newFixture(t)
	file := f.object("blob", "content")
	pkg := f.tree("120000 link", f.object("blob", "./../shared"), "100755 program", file)
	c := f.checkout("", f.commitTree(f.tree("120000 elsewhere", f.object("blob", "/"), "40000 pkg", pkg, "100644 shared", file)))
	f.wantFile(c, "pkg/link", "content")
	for name, want := range map[string]fs.FileMode{"pkg/program": 0o700, "shared": 0o600} {
		if info, err := os.Stat(filepath.Join(c.Root, name)); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v, want the mode %v", name, info, err, want)
		}
	}
	if exists(filepath.Join(c.Root, "elsewhere")) {
		t.Error("the link to / was made")
	}
}

func TestASmallDownloadThatUnpacksToTooMuchIsRefused(t *testing.T) {
	f := newFixture(t)
	f.limits.bytes, f.limits.files = 1<<20, 1000
	half := f.object("blob", strings.Repeat("0", 1<<19))
	f.wantRefusal(f.commitTree(f.tree("100644 a", half, "100644 b", half, "100644 c", half)), "larger than the limit of 1 MiB")
	f.wantRefusal(f.commitTree(f.tree("100644 a", f.object("blob", strings.Repeat("0", 2<<20)))), "larger than the limit of 1 MiB")

	bomb := f.tree()
	for range 12 {
		bomb = f.tree("40000 a", bomb, "40000 b", bomb, "40000 c", bomb, "40000 d", bomb, "40000 e", bomb, "40000 f", bomb)
	}
	f.wantRefusal(f.commitTree(bomb), "more than the limit of 1000 files")
	f.checkout("", f.commitTree(f.tree("100644 a", half, "100644 b", half)))
}

// appendObject adds an object to a kept file, and returns its id.
func appendObject(file *bytes.Buffer, kind string, content []byte) string {
	id := fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)))
	fmt.Fprintf(file, "%s %s %d\n%s\n", id, kind, len(content), content)
	return id
}

// FuzzParse gives the parser objects that hash correctly, since a repository can make any such, and then any bytes.
func FuzzParse(f *testing.F) {
	blob := appendObject(new(bytes.Buffer), blobObject, []byte("../x"))
	f.Add([]byte(treeOf("100644 a", blob, "120000 b", blob, "160000 c", blob)), []byte("gpgsig a\n b\n\nmessage\n"), []byte{})
	f.Add([]byte(treeOf("40000 ..", blob)), []byte("tag v1\n\n-----BEGIN SSH SIGNATURE-----\n"), []byte(blob+" blob 99\n"))
	f.Fuzz(func(t *testing.T, tree, text, end []byte) {
		file := bytes.NewBufferString(firstLine)
		appendObject(file, blobObject, []byte("../x"))
		commit := appendObject(file, commitObject, fmt.Appendf(nil, "tree %s\n%s", appendObject(file, treeObject, tree), text))
		tag := fmt.Appendf(nil, "object %s\n%s", commit, text)
		appendObject(file, tagObject, tag)
		file.Write(end)
		revision, err := New("", "", "").parse(io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len())), commit)
		if err != nil {
			return
		}
		for _, e := range revision.entries {
			if !filepath.IsLocal(e.path) || strings.Contains(e.path, "/") || strings.EqualFold(e.path, ".git") {
				t.Errorf("accepted the path %q", e.path)
			}
		}
		if len(end) == 0 && !bytes.Equal(append(revision.Tag.Payload, revision.Tag.Signature...), tag) {
			t.Errorf("the tag %q was split into %q", tag, revision.Tag.Signed)
		}
	})
}
