package oci

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/manifest"
)

var guard = &manifest.Manifest{ID: "guard", Version: "1.4.0", Runtime: manifest.Runtime{Kind: manifest.RuntimeGo}}

func fileWith(content string) File {
	return File{Digest: manifest.Sum([]byte(content)), Size: int64(len(content))}
}

func example(t testing.TB) (*Artifact, string) {
	a := &Artifact{Manifest: fileWith("manifest"), Programs: map[string]File{"linux/amd64": fileWith("an ELF file"), "windows/amd64": fileWith("PE")}}
	data, err := a.Encode(guard)
	if err != nil {
		t.Fatal(err)
	}
	return a, string(data)
}

// Publishing a version again must give its digest again, whichever release of frockhost does it.
func TestTheEncodingNeverChanges(t *testing.T) {
	const want = "sha256:c7da7eebee19f2455e5b3687f9305555789934e52ba9a569448b4603f32c1975"
	if _, data := example(t); manifest.Sum([]byte(data)) != want {
		t.Errorf("the digest is %s, of:\n%s", manifest.Sum([]byte(data)), data)
	}
}

func TestAnArtifactIsReadBackAndItsFilesHaveNames(t *testing.T) {
	want, data := example(t)
	got, err := Parse([]byte(data))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	names := slices.Sorted(maps.Keys(maps.Collect(got.Named(guard))))
	if !slices.Equal(names, []string{"frock.json", "guard-linux-amd64", "guard-windows-amd64.exe"}) {
		t.Errorf("the names are %q", names)
	}
}

func TestAnUnusableManifestIsRefusedWithItsCause(t *testing.T) {
	_, good := example(t)
	for _, c := range []struct{ old, now, want string }{
		{`package.v1"`, `package.v2"`, "format 2, and this frockhost reads only up to format 1; upgrade frockhost"},
		{`"artifactType"`, `"other"`, "may be a container image"},
		{`frockhost.package.v1`, `helm.chart`, `the type "application/vnd.helm.chart"`},
		{`"size":11`, `"size":1073741825`, "layer 2: it has 1073741825 bytes, and the limit is 1024 MiB"},
		{`"size":8`, `"size":67108865`, "the limit is 64 MiB"},
		{`"size":11`, `"size":-1`, "it has -1 bytes"},
		{`"windows/amd64"`, `"linux/amd64"`, "a second program for linux/amd64"},
		{`"windows/amd64"`, `"../x"`, `"../x" is not a platform`},
		{programType, manifestType, "a second frock.json"},
		{manifestType, "text/plain", "it has no frock.json"},
		{fileWith("PE").Digest.Hex(), "../../x", "layer 3"},
		{`"layers"`, `"layers":[],"layers"`, "duplicate"},
		{`{`, `[`, "cannot be used"},
	} {
		if _, err := Parse([]byte(strings.Replace(good, c.old, c.now, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.now, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	_, data := example(f)
	f.Add([]byte(data))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := Parse(data)
		if err != nil {
			return
		}
		for name, file := range a.Named(guard) {
			if _, err := manifest.ParseDigest(string(file.Digest)); err != nil || file.Size < 0 || file.Size > blobs.MaxSize || strings.Contains(name, "/") {
				t.Errorf("it accepts %s: %+v", name, file)
			}
		}
		encoded, err := a.Encode(guard)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Parse(encoded); err != nil || !reflect.DeepEqual(again, a) {
			t.Errorf("%+v is read back as %+v, %v", a, again, err)
		}
	})
}
