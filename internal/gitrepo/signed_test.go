package gitrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/internal/signature"
)

func TestCommitsAndTagsAreSplitWhereGitSignedThem(t *testing.T) {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("this test needs ssh-keygen on the PATH")
	}
	key := filepath.Join(t.TempDir(), "key")
	if out, err := exec.Command("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	// The message looks like a signature of a commit's, and then like one of a tag's.
	const message = "Release\n\ngpgsig a\n b\n-----BEGIN SSH SIGNATURE-----\nAAAA\n-----END SSH SIGNATURE-----\nThe end\n"
	for _, format := range []string{"sha1", "sha256"} {
		f := newFixture(t)
		f.must(os.RemoveAll(filepath.Join(f.Dir, ".git")))
		f.Git("init", "--object-format="+format)
		for name, value := range map[string]string{"user.name": "test", "user.email": "test@localhost", "gpg.format": "ssh", "user.signingKey": key} {
			f.Git("config", name, value)
		}
		f.Git("commit", "--allow-empty", "-S", "-m", message)
		f.Git("tag", "-s", "-m", message, "v1")
		revision, err := f.fetch("refs/tags/v1", f.Git("rev-parse", "HEAD"))
		f.must(err)
		if revision.Tag.Name != "v1" || revision.Tag.Ref != "v1" {
			t.Errorf("%s: the tag is %+v", format, revision.Tag)
		}
		for _, signed := range []Signed{revision.Commit, revision.Tag.Signed} {
			if _, err := signature.ParseSSH(signed.Signature, signed.Payload); err != nil {
				t.Errorf("%s: %q has %v", format, signed.Payload, err)
			}
		}
	}
}
