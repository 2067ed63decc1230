package signature

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/frockhost/frockhost/manifest"
)

// signed is the OCI manifest that the recorded signatures are of.
const signed manifest.Digest = "sha256:db25ccba68786f76ac25cdcb690bb86983f147d1f9a16c324eefe71dc54f3f97"

var keyKinds = []string{"p256", "p384", "p521", "rsa", "ed25519"}

// recorded returns a file that the real cosign made.
func recorded(t testing.TB, name string) []byte {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/cosign.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		if file.Name == name {
			return bytes.TrimSpace(file.Data)
		}
	}
	t.Fatal("nothing is recorded as " + name)
	return nil
}

func cosignKey(t testing.TB, kind string) Key {
	t.Helper()
	keys, err := ParseCosignKeys(recorded(t, kind+".pub"))
	if err != nil {
		t.Fatal(err)
	}
	return keys[0]
}

func bundle(t testing.TB, name string) Cosign {
	t.Helper()
	c, err := ParseBundle(recorded(t, name+".bundle"))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestASignatureOfCosignsCountsOnlyForItsKeyAndItsRevision(t *testing.T) {
	other := manifest.Sum([]byte("another revision"))
	for _, kind := range keyKinds {
		simple, _ := base64.StdEncoding.DecodeString(string(recorded(t, kind+".sig")))
		for form, c := range map[string]Cosign{"bundle": bundle(t, kind), "simple": {Payload: recorded(t, "payload"), Signature: simple}} {
			if !c.Covers(signed) || c.Covers(other) {
				t.Errorf("%s %s: it should cover its own revision, and no other", kind, form)
			}
			for _, tried := range keyKinds {
				if got := c.MadeBy(cosignKey(t, tried)); got != (tried == kind) {
					t.Errorf("%s %s: made by %s is %v", kind, form, tried, got)
				}
			}
			c.Payload = bytes.Replace(c.Payload, []byte(signed.Hex()), []byte(other.Hex()), 1)
			if !c.Covers(other) || c.MadeBy(cosignKey(t, kind)) {
				t.Errorf("%s %s: a payload that was changed to another revision should lose its signature", kind, form)
			}
		}
	}
}

func TestAnAttestationIsNoSignature(t *testing.T) {
	c := bundle(t, "attestation")
	if !c.MadeBy(cosignKey(t, "p256")) || !bytes.Contains(c.Payload, []byte(signed.Hex())) {
		t.Fatal("the attestation should be genuine, and about the revision")
	}
	if c.Covers(signed) {
		t.Error("it counts as a signature")
	}
}

func TestTheStoreGivesBackOnlySignaturesOfTheRevisionThatIsAskedFor(t *testing.T) {
	store, other := StoreIn(t.TempDir()), manifest.Sum(nil)
	count := func(d manifest.Digest) int {
		t.Helper()
		kept, err := store.Load(d)
		if err != nil {
			t.Fatal(err)
		}
		return len(kept)
	}
	for _, d := range []manifest.Digest{signed, other} {
		if err := store.Save(d, []Cosign{bundle(t, "p256"), bundle(t, "rsa"), bundle(t, "attestation")}); err != nil {
			t.Fatal(err)
		}
	}
	if count(signed) != 2 || count(other) != 0 {
		t.Errorf("got %d and %d signatures, want 2 and 0", count(signed), count(other))
	}
	for _, keep := range []manifest.Digest{signed, other} {
		err := store.Sweep(func(d manifest.Digest, _ fs.FileInfo) bool { return d == keep })
		if kept := count(signed) > 0; err != nil || kept != (keep == signed) {
			t.Errorf("after a sweep that keeps %s: kept is %v (%v)", keep, kept, err)
		}
	}

	for content, newer := range map[string]bool{`{"version": 1, "signa`: false, `{"version": 2}`: true} {
		if err := os.WriteFile(filepath.Join(store.dir, signed.Hex()), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if kept, err := store.Load(signed); len(kept) > 0 || (err != nil) != newer {
			t.Errorf("%s: got %v, %v", content, kept, err)
		}
	}
}

func FuzzParseBundle(f *testing.F) {
	genuine, key := bundle(f, "ed25519"), cosignKey(f, "ed25519")
	f.Add(recorded(f, "ed25519.bundle"), genuine.Payload)
	f.Add(recorded(f, "attestation.bundle"), recorded(f, "payload"))
	f.Fuzz(func(t *testing.T, data, payload []byte) {
		parsed, _ := ParseBundle(data)
		for _, c := range []Cosign{parsed, {inTotoType, payload, genuine.Signature}, {"", payload, genuine.Signature}} {
			if c.Covers(signed) && c.MadeBy(key) && !bytes.Equal(c.message(), genuine.message()) {
				t.Errorf("accepted the payload %q", c.Payload)
			}
		}
	})
}
