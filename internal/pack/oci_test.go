package pack

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host/registry"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/oci/ocitest"
	"github.com/frockhost/frockhost/manifest"
)

const otherPlatform = "plan9/386"

// A published is a package in a registry, with the fixture of its author, and that of a user who lists it.
type published struct {
	*ocitest.Registry
	author, user *fixture
	release      *Release
	revision     manifest.Digest
}

func publishExec(t *testing.T) *published {
	return publish(t, map[string]string{
		"demo/frock.json":       document("exec", "${os}/${arch}"),
		"demo/" + thisPlatform:  strings.Repeat("this program ", 1000),
		"demo/" + otherPlatform: "another program",
	}, thisPlatform, otherPlatform)
}

const serverDocument = `{"schemaVersion": 1, "id": "demo", "version": "1.0.0", "runtime": {"kind": "mcp", "command": ["sh", "main.sh"]}}`

func publish(t *testing.T, files map[string]string, platforms ...string) *published {
	p := &published{Registry: ocitest.Start(t), author: newFixture(t, "author", files), user: newFixture(t, "user", nil)}
	p.author.Registry = registry.New(nil)
	p.user.member = composition.Member{Reference: composition.Reference{Kind: composition.OCISource, Repository: p.Host + "/demo", Ref: "1.0.0"}}
	p.user.member.Source = p.user.member.Identity()
	p.freshMachine()
	p.author.must(p.push("", false, platforms...))
	return p
}

func (p *published) freshMachine() {
	p.user.forget()
	p.user.Registry, p.user.StateDir = registry.New(nil), p.user.state
}

func (p *published) push(tag string, overwrite bool, platforms ...string) (err error) {
	ctx := p.author.t.Context()
	p.release, err = p.author.Release(ctx, p.author.member, tag, platforms)
	if err == nil {
		p.revision, err = p.author.Push(ctx, p.release, p.user.member.Repository, overwrite)
	}
	return err
}

// pushProgram publishes the release again with other content as its one program, as another tool could.
func (p *published) pushProgram(platform, content string) {
	d, err := p.author.Blobs.Put(strings.NewReader(content))
	p.author.must(err)
	p.release.Files.Programs = map[string]oci.File{platform: {Digest: d, Size: int64(len(content))}}
	p.revision, err = p.author.Push(p.author.t.Context(), p.release, p.user.member.Repository, true)
	p.author.must(err)
}

func (p *published) tryPin(platforms ...string) error {
	_, _, err := p.user.Pin(p.user.t.Context(), p.user.member, platforms)
	return err
}

// wantStored checks that the user's state folder holds no file but these blobs.
func (p *published) wantStored(digests ...manifest.Digest) {
	p.user.t.Helper()
	var got []manifest.Digest
	p.user.must(filepath.WalkDir(p.user.state, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, manifest.Digest("sha256:"+entry.Name()))
		}
		return err
	}))
	if slices.Sort(digests); !slices.Equal(got, digests) {
		p.user.t.Errorf("the state folder holds %q, want %q", got, digests)
	}
}

func TestAPinNamesEveryPlatformAndOnlyThisOneIsFetched(t *testing.T) {
	p := publishExec(t)
	pin := p.user.pin()
	if len(pin.Artifacts) != 2 || !maps.Equal(pin.Artifacts, p.release.Files.Digests()) || pin.Origin.Revision != string(p.revision) {
		t.Errorf("the pin is %+v", pin)
	}
	p.wantStored(p.revision, pin.Manifest, pin.Artifact(thisPlatform))
	wantText(t, strings.Join(p.user.progress, "\n"), "fetching the program of demo (13 KiB)")

	p.user.wantProblem(p.tryPin("darwin/arm64"), "it is not published for darwin/arm64", otherPlatform, "under platforms")
	p.pushProgram(otherPlatform, "another program")
	p.user.wantProblem(p.tryPin(), "it is not published for "+thisPlatform, "--platform "+thisPlatform)
}

func TestAfterAFetchNothingNeedsTheRegistry(t *testing.T) {
	p := publishExec(t)
	pin := p.user.pin()
	p.freshMachine()
	p.user.Offline = true
	p.user.wantProblem(p.user.fromLock(pin), "offline", "frockhost fetch")

	p.user.Offline = false
	var together sync.WaitGroup
	for range 4 {
		together.Go(func() {
			if err := p.user.Fetch(t.Context(), p.user.member, pin); err != nil {
				t.Error(err)
			}
		})
	}
	together.Wait()
	p.wantStored(p.revision, pin.Manifest, pin.Artifact(thisPlatform))
	p.Meddle(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		t.Errorf("the registry was asked for %s", r.URL)
	})
	p.user.must(p.user.fromLock(pin))
	p.user.must(p.user.compare(pin))
}

func TestHashesThatAreNotThoseOfThePinnedRevisionAreRefused(t *testing.T) {
	p := publishExec(t)
	pin := p.user.pin()
	p.user.Offline = true
	p.user.must(p.user.compare(pin))
	for want, edit := range map[string]func(*composition.Pin){
		"artifact for " + otherPlatform:  func(pin *composition.Pin) { pin.Artifacts[otherPlatform] = pin.Manifest },
		"artifact for any":               func(pin *composition.Pin) { pin.Artifacts["any"] = pin.Manifest },
		"manifest: locked":               func(pin *composition.Pin) { pin.Manifest = p.revision },
		"does not describe the manifest": func(pin *composition.Pin) { pin.Permissions = nil },
	} {
		edited := pin
		edited.Artifacts = maps.Clone(pin.Artifacts)
		edit(&edited)
		p.user.wantProblem(p.user.compare(edited), want, "frockhost lock")
	}
}

func TestACorruptBlobIsFetchedAgain(t *testing.T) {
	p := publishExec(t)
	pin := p.user.pin()
	fetch := func(pin composition.Pin) error { return p.user.Fetch(t.Context(), p.user.member, pin) }
	for _, repair := range []func(composition.Pin) error{p.user.compare, fetch} {
		for _, d := range []manifest.Digest{p.revision, pin.Manifest, pin.Artifact(thisPlatform)} {
			p.user.warnings = nil
			p.user.tamper(d)
			p.user.must(repair(pin))
			p.user.must(p.user.Blobs.Check(d))
			wantText(t, strings.Join(p.user.warnings, "\n"), "corrupt")
		}
	}
}

func TestWhatWasChangedInTheRegistryIsRefusedByName(t *testing.T) {
	p := publishExec(t)
	pin := p.user.pin()
	for _, c := range []struct {
		what     string
		digest   manifest.Digest
		old, now string
	}{
		{"the OCI manifest", p.revision, "1.0.0", "1.0.1"},
		{"frock.json", pin.Manifest, "Counts", "Steals"},
		{"the program", pin.Artifact(thisPlatform), "this", "that"},
		{"the program", pin.Artifact(thisPlatform), "this", "a longer"},
		{"the program", pin.Artifact(thisPlatform), "this", ""},
	} {
		good, err := os.ReadFile(p.BlobFile(c.digest))
		p.user.must(err)
		p.user.must(os.WriteFile(p.BlobFile(c.digest), []byte(strings.Replace(string(good), c.old, c.now, 1)), 0o600))
		p.freshMachine()
		p.user.wantProblem(p.user.fromLock(pin), c.what+" was changed in the registry", string(c.digest))
		p.user.must(os.WriteFile(p.BlobFile(c.digest), good, 0o600))
		if p.user.Blobs.Has(c.digest) {
			t.Errorf("%s was stored", c.what)
		}
		p.user.must(p.user.fromLock(pin))
	}
}

func TestADownloadThatIsCutOffOrEndlessLeavesNothing(t *testing.T) {
	p := publishExec(t)
	pin := p.user.pin()
	program := string(pin.Artifact(thisPlatform))
	endless := func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Docker-Content-Digest", path.Base(r.URL.Path))
		w.Header().Set("Content-Length", fmt.Sprint(int64(1)<<50))
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, strings.Repeat("x", 4096))
		}
	}
	for _, c := range []struct {
		target string
		spoil  ocitest.Meddler
		want   string
		stored []manifest.Digest
	}{
		{program, ocitest.CutAfter(100), "unexpected EOF", []manifest.Digest{p.revision, pin.Manifest}},
		{program, endless, "the program was changed", []manifest.Digest{p.revision, pin.Manifest}},
		{string(p.revision), endless, "larger than the limit of 4 MiB", nil},
	} {
		p.freshMachine()
		p.Meddle(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
			if strings.HasSuffix(r.URL.Path, c.target) {
				c.spoil(w, r, registry)
			} else {
				registry.ServeHTTP(w, r)
			}
		})
		p.user.wantProblem(p.user.fromLock(pin), c.want)
		p.wantStored(c.stored...)
	}
}

func TestAProgramThatIsTooLargeIsNeverAskedFor(t *testing.T) {
	p := publishExec(t)
	p.release.Files.Programs[thisPlatform] = oci.File{Digest: p.release.Artifact, Size: blobs.MaxSize + 1}
	listing, err := p.release.Files.Encode(p.release.Manifest)
	p.author.must(err)
	p.author.must(p.author.Registry.PushManifest(t.Context(), p.user.member.Repository, "1.0.0", listing))
	p.user.wantProblem(p.tryPin(), "the limit is 1024 MiB")
	p.wantStored()
}

func TestAServersFolderWithAnEscapingPathIsNotStored(t *testing.T) {
	p := publish(t, map[string]string{"demo/frock.json": serverDocument, "demo/main.sh": "true"})
	entry := func(kind, name, content string) string {
		return "frockhost tree 1\n" + kind + string([]byte{0, byte(len(name)), 0, 0, 0, byte(len(content))}) + name + content
	}
	for archive, want := range map[string]string{
		entry("f", "../escaped", "x"): `"../escaped" is not a path inside the tree`,
		entry("l", "link", "../../x"): `the link "link" leads out of the tree`,
	} {
		p.freshMachine()
		p.pushProgram(composition.AnyPlatform, archive)
		p.user.wantProblem(p.tryPin(), want)
		p.wantStored(p.revision, p.release.Files.Manifest.Digest)
	}
	p.pushProgram(composition.AnyPlatform, entry("l", "link", "x"))
	p.user.must(p.tryPin())
}

func TestTheTagOfAVersionDoesNotMoveUnasked(t *testing.T) {
	p := publishExec(t)
	first, pin := p.revision, p.user.pin()
	if err := p.push("", false, otherPlatform, thisPlatform, otherPlatform); err != nil || p.revision != first {
		t.Fatalf("the same files gave %s, %v; want %s", p.revision, err, first)
	}
	p.author.must(p.push("edge", false))
	p.author.write("demo/"+thisPlatform, "a newer program")
	p.author.wantProblem(p.push("", false), "demo:1.0.0 is already published", "--overwrite")
	if _, err := os.Stat(p.BlobFile(p.release.Artifact)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the refused program was uploaded: %v", err)
	}
	p.author.wantProblem(p.push("v1.1.0", true), "the tag v1.1.0 names another version")
	p.author.must(p.push("edge", false))
	p.author.must(p.push("", true))

	p.freshMachine()
	again, _, err := p.user.Repin(t.Context(), p.user.member, pin, nil)
	if err != nil || again.Origin.Revision != string(first) {
		t.Errorf("locking again gave %+v, %v", again, err)
	}
	wantText(t, strings.Join(p.user.warnings, "\n"), "the tag 1.0.0 has moved")
}

func TestARemoteServerIsPublishedAsItsManifest(t *testing.T) {
	p := publish(t, map[string]string{
		"demo/frock.json": `{"schemaVersion": 2, "id": "demo", "version": "1.0.0", "permissions": ["http"],
			"runtime": {"kind": "mcp", "url": "https://example.com/mcp"}}`,
	})
	pin := p.user.pin("darwin/arm64")
	if pin.URL == "" || len(pin.Artifacts) > 0 {
		t.Errorf("the pin is %+v", pin)
	}
	p.freshMachine()
	p.user.must(p.user.compare(pin))
}
