package pack

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gittest"
	"github.com/frockhost/frockhost/internal/signature"
	"github.com/frockhost/frockhost/manifest"
)

// signingFixture is like commitFixture, with a repository that can sign. It also returns the entry that trusts its key.
func signingFixture(author *fixture) (*gittest.Repo, *fixture, []composition.Trust) {
	t := author.t
	t.Helper()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("this test needs ssh-keygen on the PATH")
	}
	key := filepath.Join(t.TempDir(), "key")
	author.must(exec.CommandContext(t.Context(), "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	repository, user := commitFixture(author)
	for name, value := range map[string]string{"user.name": "test", "user.email": "test@localhost", "gpg.format": "ssh", "user.signingKey": key} {
		repository.Git("config", name, value)
	}
	return repository, user, []composition.Trust{{Keys: []string{key + ".pub"}}}
}

func TestASignedCommitDoesNotVouchForOtherStoredCode(t *testing.T) {
	author := execFixture(t)
	repository, user, trust := signingFixture(author)
	unsigned := user.pin()
	author.write("demo/bin/demo", "a signed program")
	repository.Git("commit", "-a", "-S", "-m", "Signed")
	user.member.Trust = trust
	signed := user.pin()
	unsigned.Origin = signed.Origin
	user.wantProblem(user.fromLock(unsigned), "the artifact differs from the lock")

	// The commit's own code is not built again, which a file in the way of any checkout shows.
	locks := filepath.Join(user.state, "git", "locks")
	user.must(os.RemoveAll(locks))
	user.must(os.WriteFile(locks, nil, 0o600))
	user.must(user.fromLock(signed))
	if user.compare(signed) == nil {
		t.Error("a build should have failed")
	}
}

func TestASignedRevisionDoesNotVouchForOtherStoredCode(t *testing.T) {
	p := publishExec(t)
	unsigned := p.user.pin()
	p.pushProgram(thisPlatform, "a signed program")
	signed := p.user.pin()

	public, private, err := ed25519.GenerateKey(nil)
	p.user.must(err)
	encoded, err := x509.MarshalPKIXPublicKey(public)
	p.user.must(err)
	p.user.write("cosign.pub", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: encoded})))
	p.user.member.Trust = []composition.Trust{{Keys: []string{p.user.path("cosign.pub")}}}
	claim := fmt.Appendf(nil, `{"critical": {"type": "cosign container image signature", "image": {"docker-manifest-digest": %q}}}`, p.revision)
	made := signature.Cosign{Payload: claim, Signature: ed25519.Sign(private, claim)}
	p.user.must(signature.StoreIn(p.user.state).Save(manifest.Digest(signed.Origin.Revision), []signature.Cosign{made}))

	p.user.must(p.user.fromLock(signed))
	unsigned.Origin = signed.Origin
	p.user.wantProblem(p.user.fromLock(unsigned), "the lock's hashes are not those of the revision")
}

func TestALockCannotGiveARevisionTheTagOfAnotherVersion(t *testing.T) {
	p := publishExec(t)
	pin := p.user.pin()
	p.user.must(p.user.compare(pin))
	pin.Origin.Ref, p.user.member.Ref = "1.4.0", "1.4.0"
	p.user.wantProblem(p.user.compare(pin), "the tag 1.4.0 has moved", "version 1.0.0")
}

func TestAnUnsignedTagCannotPassOffASignedCommitAsAnotherVersion(t *testing.T) {
	repository, user, trust := signingFixture(execFixture(t))
	repository.Git("commit", "--allow-empty", "-S", "-m", "Signed")
	repository.Git("tag", "v1.0.0")
	repository.Git("tag", "v2.0.0")
	repository.Git("tag", "-s", "-m", "The repository's third release", "v3.0.0")
	user.member.Ref = "v2.0.0"
	pin := user.pin()

	user.member.Trust = trust
	user.wantProblem(user.compare(pin), "the tag v2.0.0 has moved", "version 1.0.0")
	for _, ref := range []string{"v2.0.0", "refs/tags/v2.0.0"} {
		user.member.Ref = ref
		_, _, err := user.Pin(t.Context(), user.member, nil)
		user.wantProblem(err, "v2.0.0 has moved", "version 1.0.0")
	}
	for _, ref := range []string{"v1.0.0", "v3.0.0"} {
		user.member.Ref = ref
		user.must(user.compare(user.pin()))
	}
}

func TestTheLocksTagCountsOnlyForItsOwnCommitAndName(t *testing.T) {
	repository, user, trust := signingFixture(execFixture(t))
	repository.Git("tag", "-s", "-m", "Release", "v1.0.0")
	user.member.Ref, user.member.Trust = "v1.0.0", trust
	pin := user.pin()
	repository.Git("commit", "--allow-empty", "-m", "Unsigned")
	repository.Git("tag", "-f", "v1.0.0")
	user.forget()
	user.StateDir = user.state
	user.must(user.fromLock(pin))

	for _, origin := range []composition.Origin{
		{Ref: "v1.0.0", Revision: repository.Git("rev-parse", "HEAD"), SignedTag: pin.Origin.SignedTag},
		{Ref: "stable", Revision: pin.Origin.Revision, SignedTag: pin.Origin.SignedTag},
		{Ref: "v1.0.0", Revision: pin.Origin.Revision},
	} {
		edited := pin
		edited.Origin = &origin
		user.wantProblem(user.fromLock(edited), "the signature is missing")
	}
}

func TestANewRefCannotTurnAPackageIntoAnother(t *testing.T) {
	author := execFixture(t)
	repository, user := commitFixture(author)
	pin := user.pin()
	author.edit("demo/frock.json", `"demo"`, `"shell"`)
	repository.Commit()
	repository.Git("tag", "next")
	user.member.Ref = "next"
	_, _, err := user.Repin(t.Context(), user.member, pin, nil)
	user.wantProblem(err, "is the package shell, which would get the grants and the data of demo", "frockhost remove demo")
	user.pin()
}
