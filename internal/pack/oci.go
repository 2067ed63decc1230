package pack

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// An ociRepository is the [repository] of a package in a registry.
//
// All that it downloads is named by a digest, so the blob store is its only cache. That includes the OCI manifest,
// whose digest is the revision.
type ociRepository struct{ *job }

// registry returns the client, or the reason why no registry can be reached.
func (j *job) registry() (oci.Registry, error) {
	switch {
	case j.Offline:
		return nil, j.offline()
	case j.Registry == nil:
		return nil, problem("this program cannot reach a registry",
			"A program that embeds the host sets Options.Registry. Or store the package first, with: frockhost fetch")
	}
	return j.Registry, nil
}

func (r ociRepository) resolve(ctx context.Context) (string, error) {
	if _, err := manifest.ParseDigest(r.member.Ref); err == nil {
		return r.member.Ref, nil
	}
	registry, err := r.registry()
	if err != nil {
		return "", err
	}
	revision, err := registry.Resolve(ctx, r.member.Repository, r.member.Ref)
	return string(revision), err
}

func (r ociRepository) tags(ctx context.Context) ([]string, error) {
	registry, err := r.registry()
	if err != nil {
		return nil, err
	}
	return registry.Tags(ctx, r.member.Repository)
}

func (r ociRepository) open(ctx context.Context, origin composition.Origin) (revision, error) {
	files, err := r.signedFiles(ctx, manifest.Digest(origin.Revision))
	return ociRevision{r.job, origin, files}, err
}

func (r ociRepository) vouchesFor(ctx context.Context, pin composition.Pin) (bool, error) {
	files, err := r.signedFiles(ctx, manifest.Digest(pin.Origin.Revision))
	return err == nil && len(differences(pin, files)) == 0, err
}

// signedFiles returns the list of a revision's files, if it is signed as demanded, and leaves that list stored.
func (r ociRepository) signedFiles(ctx context.Context, revision manifest.Digest) (*oci.Artifact, error) {
	listing, err := r.listing(ctx, revision)
	if err != nil {
		return nil, err
	}
	// A signature covers the revision, so it is checked before anything of the revision is parsed or stored.
	if err := r.checkSignatures(ctx, revision); err != nil {
		return nil, err
	}
	files, err := oci.Parse(listing)
	if err != nil {
		return nil, err
	}
	return files, r.storeBlob("OCI manifest", revision, bytes.NewReader(listing))
}

// listing returns the OCI manifest of a revision, checked against its digest.
func (r ociRepository) listing(ctx context.Context, revision manifest.Digest) ([]byte, error) {
	if stored, err := r.Blobs.Read(revision); err == nil {
		return stored, nil
	}
	registry, err := r.registry()
	if err != nil {
		return nil, err
	}
	return oci.ReadManifest(ctx, registry, r.member.Repository, revision)
}

// An ociRevision is a published [revision]. It holds built programs, so nothing is compiled.
type ociRevision struct {
	*job
	origin composition.Origin
	files  *oci.Artifact
}

func (r ociRevision) pin(ctx context.Context, platforms []string) (composition.Pin, composition.Code, error) {
	m, err := r.manifest(ctx)
	if err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	if err := r.checkVersion(r.origin, m.Version); err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	for _, platform := range platforms {
		if _, err := r.program(m, platform); err != nil {
			return composition.Pin{}, composition.Code{}, problem(err.Error(), "The composition lists it under platforms. Take it out, or ask the publisher for it.")
		}
	}
	code, err := r.withProgram(ctx, m)
	if err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	if _, err := r.program(m, ciPlatform); err != nil {
		r.warn(err.Error(), "The lock will not verify on that platform, which most CI runs on.")
	}
	pin := composition.NewPin(r.member.Source, m)
	pin.Origin, pin.Artifacts = &r.origin, r.files.Digests()
	return pin, code, nil
}

// compare checks the hashes of every platform, since a signature vouches for the revision, and the hashes decide
// what runs.
func (r ociRevision) compare(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	if changes := differences(pin, r.files); len(changes) > 0 {
		return composition.Code{}, problem("the lock's hashes are not those of the revision that it pins, "+r.origin.Revision,
			append(abridge(changes), "The lock was edited by hand or merged wrongly. Review the package, then run: frockhost lock")...)
	}
	m, err := r.manifest(ctx)
	if err != nil {
		return composition.Code{}, err
	}
	if changes := summaryChanges(pin, m); len(changes) > 0 {
		return composition.Code{}, editedLock(changes)
	}
	if err := r.checkVersion(r.origin, m.Version); err != nil {
		return composition.Code{}, err
	}
	return r.withProgram(ctx, m)
}

// differences lists the hashes of pin that are not those of a revision's files.
func differences(pin composition.Pin, files *oci.Artifact) (changes []string) {
	note := func(what string, locked, published manifest.Digest) {
		if locked != published {
			changes = append(changes, fmt.Sprintf("%s: locked %s, published %s", what, cmp.Or(locked, "none"), cmp.Or(published, "none")))
		}
	}
	note("manifest", pin.Manifest, files.Manifest.Digest)
	platforms := slices.AppendSeq(files.Platforms(), maps.Keys(pin.Artifacts))
	slices.Sort(platforms)
	for _, platform := range slices.Compact(platforms) {
		note("artifact for "+platform, pin.Artifacts[platform], files.Programs[platform].Digest)
	}
	return changes
}

// manifest returns the revision's frock.json, and leaves it stored.
func (r ociRevision) manifest(ctx context.Context) (*manifest.Manifest, error) {
	file := r.files.Manifest
	if err := r.obtain(ctx, manifest.FileName, file, r.checkManifest); err != nil {
		return nil, err
	}
	data, err := r.Blobs.Read(file.Digest)
	if err != nil {
		return nil, err
	}
	m, err := r.parseManifest(data)
	if err == nil && r.id == "" {
		r.id = m.ID
	}
	return m, err
}

func (r ociRevision) checkManifest(content io.Reader) error {
	data, err := io.ReadAll(content)
	if err == nil {
		_, err = r.parseManifest(data)
	}
	return err
}

// parseManifest reads the revision's frock.json, and checks that the revision's other files fit it.
func (r ociRevision) parseManifest(data []byte) (*manifest.Manifest, error) {
	const remedy = "Ask the publisher to push it with: frockhost publish"
	m, err := manifest.Parse("the published "+manifest.FileName, data)
	switch _, portable := r.files.Programs[composition.AnyPlatform]; {
	case err != nil:
		return nil, err
	case m.Hash() != r.files.Manifest.Digest:
		return nil, problem("the published "+manifest.FileName+" is not in its canonical form", remedy)
	case m.Runtime.IsRemote() && len(r.files.Programs) > 0, portable && len(r.files.Programs) > 1:
		return nil, problem(fmt.Sprintf("its programs, for %s, do not fit its runtime", list(r.files.Platforms())), remedy)
	}
	return m, nil
}

// program returns the file that runs on a platform, which is the zero File for a remote server.
func (r ociRevision) program(m *manifest.Manifest, platform string) (oci.File, error) {
	file := cmp.Or(r.files.Programs[platform], r.files.Programs[composition.AnyPlatform])
	if file.Digest == "" && !m.Runtime.IsRemote() {
		return file, fmt.Errorf("it is not published for %s; its platforms: %s", platform, list(r.files.Platforms()))
	}
	return file, nil
}

// withProgram stores this platform's program, and returns the code.
func (r ociRevision) withProgram(ctx context.Context, m *manifest.Manifest) (composition.Code, error) {
	file, err := r.program(m, thisPlatform)
	switch {
	case err != nil:
		return composition.Code{}, problem(err.Error(), "Ask the publisher to add: --platform "+thisPlatform)
	case m.Runtime.IsRemote():
	case m.Runtime.Kind == manifest.RuntimeMCP:
		err = r.obtain(ctx, "the server's folder", file, tree.Check)
	default:
		err = r.obtain(ctx, "the program", file, func(io.Reader) error { return nil })
	}
	if err != nil {
		return composition.Code{}, err
	}
	return r.code(m, file.Digest), nil
}
