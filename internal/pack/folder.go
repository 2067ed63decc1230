package pack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A folderSource is a package whose manifest and sources are in a folder on this machine.
type folderSource struct{ *job }

func (s folderSource) fromSource(ctx context.Context) (composition.Code, error) {
	m, err := s.sourceManifest()
	if err != nil {
		return composition.Code{}, err
	}
	code, _, err := s.fromManifest(ctx, m)
	return code, err
}

func (s folderSource) fromManifest(ctx context.Context, m *manifest.Manifest) (composition.Code, *composition.Build, error) {
	if m.Runtime.IsRemote() {
		code, err := s.storeRemote(m)
		return code, nil, err
	}
	a, err := s.produceHere(ctx, m.Runtime, "")
	if err != nil {
		return composition.Code{}, nil, err
	}
	defer a.close()
	code, err := s.storeCode(m, a)
	return code, a.build, err
}

func (s folderSource) pin(ctx context.Context, platforms []string) (composition.Pin, composition.Code, error) {
	m, err := s.sourceManifest()
	if err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	code, build, err := s.fromManifest(ctx, m)
	if err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	s.warnAboutAbsoluteReplaces(m.Runtime)
	s.warnAboutEditedDependencies(ctx, m.Runtime)
	pin := composition.NewPin(s.member.Source, code.Manifest)
	pin.Build = build
	if m.Runtime.IsRemote() {
		return pin, code, nil
	}
	if s.portable(m.Runtime) {
		pin.Artifacts = map[string]manifest.Digest{composition.AnyPlatform: code.Artifact}
		return pin, code, nil
	}
	pin.Artifacts = map[string]manifest.Digest{thisPlatform: code.Artifact}
	for _, platform := range slices.Compact(slices.Sorted(slices.Values(append([]string{ciPlatform}, platforms...)))) {
		if platform == thisPlatform {
			continue
		}
		// A server's artifact holds its dependency lock, which decides the files of every platform. So while that artifact
		// is the same, theirs need not be downloaded again.
		if m.Runtime.Kind == manifest.RuntimeMCP && s.pinned[thisPlatform] == code.Artifact && s.pinned[platform] != "" {
			pin.Artifacts[platform] = s.pinned[platform]
			continue
		}
		a, err := s.produce(ctx, m.Runtime, platform)
		if s.leavesOut(err) {
			continue
		} else if err != nil {
			return composition.Pin{}, composition.Code{}, err
		}
		pin.Artifacts[platform] = a.digest
		a.close()
	}
	return pin, code, nil
}

func (s folderSource) sourceManifest() (*manifest.Manifest, error) {
	m, err := manifest.Load(s.member.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem(fmt.Sprintf("there is no %s in %s", manifest.FileName, s.member.Dir),
			"A source is a package's folder, relative to the composition. To start a package, see: frockhost new --help")
	}
	if err != nil {
		return nil, err
	}
	if s.id == "" {
		s.id = m.ID
	}
	return m, nil
}

func (s folderSource) fromLock(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	m, err := s.pinnedManifest(pin)
	if err != nil {
		return composition.Code{}, err
	}
	if want, err := pinnedArtifact(pin, m); err == nil && (want == "" || s.Blobs.Has(want)) {
		return s.code(m, want), nil
	}
	return s.rebuild(ctx, pin, m)
}

func (s folderSource) compare(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	m, err := s.sourceManifest()
	if err != nil {
		return composition.Code{}, err
	}
	s.warnAboutAbsoluteReplaces(m.Runtime)
	if m.Hash() != pin.Manifest {
		// Whoever reviews a changed manifest needs to know whether the code changed with it.
		var code []string
		if want := pin.Artifact(thisPlatform); want != "" && !m.Runtime.IsRemote() {
			code, err = s.describeArtifact(ctx, m.Runtime, want)
			if err != nil {
				return composition.Code{}, err
			}
		}
		return composition.Code{}, manifestDrift(pin, m, s.manifestChanges(pin, m), code...)
	}
	code, err := s.rebuild(ctx, pin, m)
	if err != nil {
		return composition.Code{}, err
	}
	return code, s.storeBlob("manifest", m.Hash(), bytes.NewReader(m.Canonical()))
}

// rebuild builds the sources of the pinned manifest m, and stores the artifact if it is the one that pin names.
func (s folderSource) rebuild(ctx context.Context, pin composition.Pin, m *manifest.Manifest) (composition.Code, error) {
	want, err := pinnedArtifact(pin, m)
	if err != nil {
		return composition.Code{}, err
	}
	if m.Runtime.IsRemote() {
		return s.storeRemote(m)
	}
	a, err := s.produceHere(ctx, m.Runtime, want)
	if err != nil {
		return composition.Code{}, err
	}
	defer a.close()
	if a.digest != want {
		return composition.Code{}, s.artifactDrift(ctx, pin, m.Runtime, a)
	}
	return s.code(m, want), s.storeBlob("artifact", want, a.content)
}

// pinnedManifest returns the manifest that pin names. It always parses the manifest's canonical form, so a run
// that restores it from the sources sees the same bytes as a later run that finds it stored.
func (s folderSource) pinnedManifest(pin composition.Pin) (*manifest.Manifest, error) {
	if pin.Manifest == "" {
		return nil, editedLock([]string{"manifest: the lock has no hash"})
	}
	data, err := s.Blobs.Read(pin.Manifest)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = s.restoreManifest(pin)
	}
	if errors.Is(err, blobs.ErrCorrupt) {
		return nil, problem("the stored manifest does not hash to its pin", err.Error(),
			"To restore it from the sources, run: frockhost verify")
	}
	if err != nil {
		return nil, err
	}
	return manifest.Parse("stored manifest "+pin.Manifest.Short(), data)
}

func (s folderSource) restoreManifest(pin composition.Pin) ([]byte, error) {
	m, err := s.sourceManifest()
	if err != nil {
		return nil, err
	}
	if m.Hash() != pin.Manifest {
		// A host logs this failure at each mount, and only verifying is a review.
		return nil, manifestDrift(pin, m, abridge(s.manifestChanges(pin, m)))
	}
	return m.Canonical(), s.storeBlob("manifest", m.Hash(), bytes.NewReader(m.Canonical()))
}

// pinnedArtifact returns the digest that pin names for this platform, or "" for a remote server. It first checks
// that the fields which pin repeats from the manifest m are true.
func pinnedArtifact(pin composition.Pin, m *manifest.Manifest) (manifest.Digest, error) {
	if changes := summaryChanges(pin, m); len(changes) > 0 {
		return "", editedLock(changes)
	}
	if m.Runtime.IsRemote() {
		return "", nil
	}
	d := pin.Artifact(thisPlatform)
	if d == "" {
		return "", problem("the lock has no artifact for "+thisPlatform,
			"locked platforms: "+list(slices.Sorted(maps.Keys(pin.Artifacts))),
			"To add this one, run: frockhost lock")
	}
	return d, nil
}
