package composition

import (
	"strings"
	"testing"
)

var (
	someDigest = "sha256:" + strings.Repeat("ab", 32)
	someCommit = strings.Repeat("c", 40)
)

var fetchedSources = []struct{ written, identity, repository, folder, ref string }{
	{"oci://registry.example.com/team/guard:1.4.0", "oci://registry.example.com/team/guard", "registry.example.com/team/guard", "", "1.4.0"},
	{"oci://Localhost:5000/guard", "oci://localhost:5000/guard", "localhost:5000/guard", "", "latest"},
	{"oci://[::1]:5000/guard:1.4.0@" + someDigest, "oci://[::1]:5000/guard", "[::1]:5000/guard", "", someDigest},
	{"git+https://example.com/team/plugins.git//guard?ref=v1.4.0", "git+https://example.com/team/plugins.git//guard", "https://example.com/team/plugins.git", "guard", "v1.4.0"},
	{"git+ssh://git@Example.com/plugins/?ref=guard/v1.0.0+2", "git+ssh://git@example.com/plugins", "ssh://git@example.com/plugins", "", "guard/v1.0.0+2"},
	{"git+file:///srv/my%20plugins//a%20b/", "git+file:///srv/my%20plugins//a%20b", "file:///srv/my%20plugins", "a b", ""},
	{"git+http://127.0.0.1:8080/r?ref=" + someCommit, "git+http://127.0.0.1:8080/r", "http://127.0.0.1:8080/r", "", someCommit},
}

func TestATagIsNoPartOfAPackagesIdentity(t *testing.T) {
	for _, s := range fetchedSources {
		m := mustParse(t, "version: 1\npackages: [{source: '"+s.written+"'}]").Members()[0]
		equal(t, []string{m.Source, m.Repository, m.Folder, m.Ref}, []string{s.identity, s.repository, s.folder, s.ref})
	}
	_, err := Parse(FileName, []byte("version: 1\npackages: [{source: 'oci://r.example/a:1'}, {source: 'oci://r.example/a:2'}]"))
	if err == nil || !strings.Contains(err.Error(), "duplicate package") {
		t.Errorf("two tags of one package gave %v", err)
	}
}

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for written, want := range map[string]string{
		"oci://me:hunter2@r.example/a":            "docker login",
		"oci://r.example":                         "oci://HOST/NAME:TAG",
		"oci://r.example/Team/a":                  "small letters",
		"oci://r.example/a:":                      "not a tag",
		"oci://r.example/a@sha256:12":             "not a digest",
		"git+https://hunter2@example.com/r":       "credential helper",
		"git+ssh://me:hunter2@example.com/r":      "credential helper",
		"git+ssh://git@example.com:team/r":        "slash after the host",
		"git+ssh://-oProxyCommand=x/r":            "slash after the host",
		"git+http://example.com/r":                "use git+https",
		"git+ext://example.com/r":                 "not supported",
		"git+https://example.com/r#v1":            "only ?ref=TAG",
		"git+https://example.com/r?token=hunter2": "only ?ref=TAG",
		"git+https://example.com/r?ref=--help":    "not the name of a tag",
		"git+https://example.com/r?ref=v1^{tree}": "not the name of a tag",
		"git+https://example.com/r//../out":       "no . or ..",
		"git+https://example.com/r\u200b":         "invisible",
		"https://me:hunter2@example.com/mcp":      "frockhost add URL",
	} {
		_, err := ParseFetched(written)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", written, err, want)
		}
	}
}

func TestALocksOriginIsChecked(t *testing.T) {
	const oci, git = "oci://r.example/a", "git+https://example.com/r"
	for _, c := range []struct {
		source string
		origin *Origin
		want   string
	}{
		{oci, &Origin{Ref: "1.0.0", Revision: someDigest}, ""},
		{git, &Origin{Ref: "", Revision: someCommit}, ""},
		{oci, &Origin{Ref: someDigest, Revision: someDigest}, ""},
		{oci, &Origin{Ref: "sha256:" + strings.Repeat("f", 64), Revision: someDigest}, "the ref names the revision sha256:fff"},
		{git, &Origin{Ref: strings.Repeat("F", 40), Revision: someCommit}, "the ref names the revision FFF"},
		{oci, nil, `"origin" is required`},
		{"./a", &Origin{Ref: "", Revision: someCommit}, "only a package from"},
		{oci, &Origin{Ref: "1.0.0", Revision: someCommit}, "not a digest or a commit"},
		{git, &Origin{Ref: "main", Revision: "--upload-pack=x"}, "not a digest or a commit"},
		{git, &Origin{Ref: "--upload-pack=x", Revision: someCommit}, "not a tag or a ref"},
	} {
		pin := NewPin(c.source, newManifest(t, "a", tools("read")))
		pin.Origin = c.origin
		if err := pin.validate(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s at %v gave %v, want %q", c.source, c.origin, err, c.want)
		}
	}
}

// FuzzParseFetched checks that what an update writes back names the same package.
func FuzzParseFetched(f *testing.F) {
	for _, s := range fetchedSources {
		f.Add(s.written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		r, err := ParseFetched(written)
		if err != nil {
			return
		}
		if again, err := ParseFetched(r.At(r.Ref)); err != nil || again != r {
			t.Errorf("%q is %+v, but written back as %q it is %+v, %v", written, r, r.At(r.Ref), again, err)
		}
	})
}
