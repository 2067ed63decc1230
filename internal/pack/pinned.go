package pack

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/manifest"
)

// This file holds a package's code to its entry in the lock.

func (j *job) fromLock(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	m, err := j.pinnedManifest(pin)
	if err != nil {
		return composition.Code{}, err
	}
	want, err := pinnedArtifact(pin, m)
	if err != nil {
		return composition.Code{}, err
	}
	if j.Blobs.Has(want) {
		return j.code(m, want), nil
	}
	a, err := j.produce(ctx, m.Runtime, thisPlatform)
	if err != nil {
		return composition.Code{}, err
	}
	defer a.close()
	if a.digest != want {
		return composition.Code{}, j.artifactDrift(ctx, pin, m.Runtime, a)
	}
	return j.code(m, want), j.keep("artifact", a.digest, a.content)
}

func (j *job) compare(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	m, err := j.sourceManifest()
	if err != nil {
		return composition.Code{}, err
	}
	j.warnOfReplaces(m.Runtime)
	if m.Hash() != pin.Manifest {
		// Whoever reviews a changed manifest needs to know whether the code
		// changed with it.
		var code []string
		if want := pin.Artifact(thisPlatform); want != "" {
			code, err = j.describeArtifact(ctx, m.Runtime, want)
			if err != nil {
				return composition.Code{}, err
			}
		}
		return composition.Code{}, j.manifestDrift(pin, m, code...)
	}
	want, err := pinnedArtifact(pin, m)
	if err != nil {
		return composition.Code{}, err
	}
	a, err := j.produce(ctx, m.Runtime, thisPlatform)
	if err != nil {
		return composition.Code{}, err
	}
	defer a.close()
	if a.digest != want {
		return composition.Code{}, j.artifactDrift(ctx, pin, m.Runtime, a)
	}
	return j.keepCode(m, a)
}

// pinnedManifest returns the manifest that pin names. It is always parsed from
// its canonical form, so the first run and later ones see the same bytes.
func (j *job) pinnedManifest(pin composition.Pin) (*manifest.Manifest, error) {
	if pin.Manifest == "" {
		return nil, editedLock([]string{"manifest: the lock has no hash"})
	}
	data, err := j.Blobs.Read(pin.Manifest)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = j.restoreManifest(pin)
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

func (j *job) restoreManifest(pin composition.Pin) ([]byte, error) {
	m, err := j.sourceManifest()
	if err != nil {
		return nil, err
	}
	if m.Hash() != pin.Manifest {
		return nil, j.manifestDrift(pin, m)
	}
	return m.Canonical(), j.keep("manifest", m.Hash(), bytes.NewReader(m.Canonical()))
}

// pinnedArtifact returns the digest that pin names for this platform, once it
// has checked that pin tells the truth about m, the manifest that it names.
func pinnedArtifact(pin composition.Pin, m *manifest.Manifest) (manifest.Digest, error) {
	if changes := summaryChanges(pin, m); len(changes) > 0 {
		return "", editedLock(changes)
	}
	d := pin.Artifact(thisPlatform)
	if d == "" {
		return "", problem("the lock has no artifact for "+thisPlatform,
			"locked platforms: "+list(slices.Sorted(maps.Keys(pin.Artifacts))),
			"To add this one, run: frockhost lock")
	}
	return d, nil
}
