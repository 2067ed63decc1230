package signature

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// sshKeygen runs the real ssh-keygen, and returns what it prints.
func sshKeygen(t testing.TB, input string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("this test needs ssh-keygen on the PATH")
	}
	cmd := exec.Command("ssh-keygen", append([]string{"-q"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return out
}

// newSSHKey returns the path of a new private key, and the text of its public one.
func newSSHKey(t testing.TB, args ...string) (path, public string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "key")
	sshKeygen(t, "", append(args, "-N", "", "-f", path)...)
	data, err := os.ReadFile(path + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	return path, string(data)
}

func sshKey(t testing.TB, public string) Key {
	t.Helper()
	keys, err := ParseSSHKeys([]byte(public))
	if err != nil {
		t.Fatal(err)
	}
	return keys[0]
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestAnSSHSignatureCountsOnlyForItsKeyItsPayloadAndGit(t *testing.T) {
	_, stranger := newSSHKey(t, "-t", "ed25519")
	for _, kind := range [][]string{{"-t", "ed25519"}, {"-t", "ecdsa"}, {"-t", "rsa", "-b", "2048"}} {
		path, public := newSSHKey(t, kind...)
		armored := sshKeygen(t, "payload", "-Y", "sign", "-n", "git", "-f", path)
		s, err := ParseSSH(armored, []byte("payload"))
		if err != nil {
			t.Fatal(err)
		}
		if !s.MadeBy(sshKey(t, public)) || s.MadeBy(sshKey(t, stranger)) || s.MadeBy(cosignKey(t, "ed25519")) {
			t.Errorf("%s: it should be made by its own key, and no other", kind)
		}
		if listed := sshKeygen(t, "", "-l", "-f", path); !bytes.Contains(listed, []byte(" "+s.Signer()+" ")) {
			t.Errorf("the signer is %s, and ssh-keygen prints %s", s.Signer(), listed)
		}
		_, err = ParseSSH(armored, []byte("another payload"))
		wantError(t, err, "changed after it was signed")
		_, err = ParseSSH(sshKeygen(t, "payload", "-Y", "sign", "-n", "file", "-f", path), []byte("payload"))
		wantError(t, err, `made for "file", and not for git`)
	}
	for start, want := range map[string]string{"PGP SIGNATURE": "OpenPGP", "SIGNED MESSAGE": "X.509", "SSH SIGNATURE": "malformed"} {
		_, err := ParseSSH([]byte("-----BEGIN "+start+"-----\nAAAA\n-----END "+start+"-----\n"), nil)
		wantError(t, err, want)
	}
}

func FuzzParseSSH(f *testing.F) {
	path, public := newSSHKey(f, "-t", "ed25519")
	key := sshKey(f, public)
	f.Add(sshKeygen(f, "payload", "-Y", "sign", "-n", "git", "-f", path), []byte("payload"))
	f.Fuzz(func(t *testing.T, armored, payload []byte) {
		if s, err := ParseSSH(armored, payload); err == nil && s.MadeBy(key) && string(payload) != "payload" {
			t.Errorf("accepted the payload %q", payload)
		}
	})
}
