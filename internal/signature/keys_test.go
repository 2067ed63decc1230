package signature

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAKeyFileMayHoldSeveralKeysAndBeSavedOnWindows(t *testing.T) {
	_, first := newSSHKey(t, "-t", "ed25519")
	_, second := newSSHKey(t, "-t", "ecdsa")
	for _, c := range []struct {
		parse func([]byte) ([]Key, error)
		file  string
	}{
		{ParseSSHKeys, "# The release team\n" + first + "\n" + strings.TrimSpace(second)},
		{ParseCosignKeys, string(recorded(t, "p256.pub")) + "\n# Since May\n" + string(recorded(t, "rsa.pub"))},
	} {
		crlf := strings.ReplaceAll(c.file, "\n", "\r\n")
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		for _, saved := range []string{c.file, crlf, "\uFEFF" + crlf, wide} {
			if keys, err := c.parse([]byte(saved)); len(keys) != 2 {
				t.Errorf("got %d keys (%v) of %q", len(keys), err, saved)
			}
		}
	}
}

func TestAFileWithTheWrongKindOfKeySaysWhatItHolds(t *testing.T) {
	path, public := newSSHKey(t, "-t", "ed25519")
	private, _ := os.ReadFile(path)
	weakPath, weak := newSSHKey(t, "-t", "rsa", "-b", "1024")
	cosign := string(recorded(t, "p256.pub")) + "\n"
	for file, want := range map[string]string{
		"":                                       "no key",
		string(private):                          "a private key",
		cosign:                                   "as cosign's are",
		weak:                                     "at least 2048 bits",
		"-----BEGIN PGP PUBLIC KEY BLOCK-----\n": "an OpenPGP key",
		public + `valid-before="20200101" ` + public: "line 2: write a key as its .pub file has it",
	} {
		_, err := ParseSSHKeys([]byte(file))
		wantError(t, err, want)
	}
	for file, want := range map[string]string{
		"":     "no key",
		public: "an SSH key, which signs only git sources",
		"-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----\n": "a private key",
		cosign + cosign[:60]: "cut off or garbled",
		string(sshKeygen(t, "", "-e", "-m", "PKCS8", "-f", weakPath)): "at least 2048 bits",
	} {
		_, err := ParseCosignKeys([]byte(file))
		wantError(t, err, want)
	}
}

func FuzzParseKeys(f *testing.F) {
	f.Add(recorded(f, "p256.pub"))
	f.Add([]byte("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA comment\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, parse := range []func([]byte) ([]Key, error){ParseCosignKeys, ParseSSHKeys} {
			if keys, err := parse(data); (len(keys) == 0) == (err == nil) {
				t.Errorf("got %d keys and the error %v", len(keys), err)
			}
		}
	})
}
