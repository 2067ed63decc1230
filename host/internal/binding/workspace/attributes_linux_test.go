package workspace_test

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/protect"
)

func TestAWriteKeepsExtendedAttributes(t *testing.T) {
	// In this POSIX access list the owner, user 4242, the group and the mask may read, and others may do
	// nothing.
	const accessList = "\x02\x00\x00\x00" + "\x01\x00\x04\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x92\x10\x00\x00" +
		"\x04\x00\x04\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	s := site(t, "{path: ./w, access: write}", "w/a")
	path := s.Path("w/a")
	attributes := [][2]string{{"user.origin", "a\x00b"}, {"user.empty", ""}, {"system.posix_acl_access", accessList}}
	for _, a := range attributes {
		err := unix.Setxattr(path, a[0], []byte(a[1]), 0)
		if errors.Is(err, unix.ENOTSUP) {
			t.Skip("the disk keeps no extended attributes")
		} else if errors.Is(err, unix.EINVAL) {
			// This user namespace has no user 4242, so the POSIX access control list, which names that user, is
			// left out of the test.
			attributes = attributes[:2]
			must(t, os.Chmod(path, 0o440))
			break
		}
		must(t, err)
	}
	expect(t, s.Start().Run(nil), "write", "ok", "a", "a")
	for _, a := range attributes {
		value := make([]byte, 100)
		n, err := unix.Getxattr(path, a[0], value)
		if err != nil || string(value[:n]) != a[1] {
			t.Errorf("%s is %q (%v), want %q", a[0], value[:max(n, 0)], err, a[1])
		}
	}
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode() != 0o440 {
		t.Errorf("the mode is %v, want it kept", info.Mode())
	}
	if _, err := protect.ReadTrusted(path, 100); err == nil {
		t.Error("the file is not marked as written by a package")
	}
}

func TestAResultSaysThatOtherHardLinksKeepTheOldText(t *testing.T) {
	s := hosttest.New(t, "packages: [{source: 'builtin:files', grants: {workspace: [{path: ./w, access: write}]}}]")
	s.Write("w/a", []byte("old"))
	must(t, errors.Join(os.Link(s.Path("w/a"), s.Path("w/b")), os.Link(s.Path("w/a"), s.Path("w/c"))))
	run := s.Start().Run(nil)
	run.Call("edit_file", `{"path": "a", "old_text": "old", "new_text": "new"}`).
		Is("Replaced 1 occurrence in a. The old text remains under 2 other hard links to this file.")
	run.Call("write_file", `{"path": "b", "content": "new"}`).Is("Wrote 3 bytes to b. The old text remains under 1 other hard link to this file.")
	run.Call("read_file", `{"path": "c"}`).Is("old")
	run.Call("write_file", `{"path": "c", "content": "new"}`).Is("Wrote 3 bytes to c.")
}
