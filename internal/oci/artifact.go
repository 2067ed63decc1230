package oci

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

const (
	// The artifact's type is typePrefix and the version of this layout.
	typePrefix    = "application/vnd.frockhost.package.v"
	layoutVersion = 1

	manifestType = "application/vnd.frockhost.manifest.v1+json"
	programType  = "application/vnd.frockhost.program.v1"
	// platformKey is the annotation that says where a program runs.
	platformKey = "frockhost.platform"

	// maxPrograms is more than the number of platforms that Go has.
	maxPrograms = 64
)

// An Artifact lists the files of one published revision of a package.
//
// In a registry it is one image manifest with a layer for each file. A layer is neither archived nor compressed, so
// its digest is the one that a lock pins, and does not depend on a release of some compressor.
type Artifact struct {
	// Manifest is the package's frock.json, in its canonical form.
	Manifest File
	// Programs is keyed by platform, or by [composition.AnyPlatform]. A remote server has none.
	Programs map[string]File
}

// A File is one layer of an [Artifact].
type File struct {
	Digest manifest.Digest
	Size   int64
}

// Platforms returns the keys of Programs, sorted.
func (a *Artifact) Platforms() []string { return slices.Sorted(maps.Keys(a.Programs)) }

// Named yields each file under the name by which tools such as oras save it. m is the package's manifest.
func (a *Artifact) Named(m *manifest.Manifest) iter.Seq2[string, File] {
	return func(yield func(string, File) bool) {
		if !yield(manifest.FileName, a.Manifest) {
			return
		}
		for _, platform := range a.Platforms() {
			if !yield(programName(m, platform), a.Programs[platform]) {
				return
			}
		}
	}
}

// Digests returns the Artifacts of a pin of a.
func (a *Artifact) Digests() map[string]manifest.Digest {
	digests := make(map[string]manifest.Digest, len(a.Programs))
	for platform, program := range a.Programs {
		digests[platform] = program.Digest
	}
	return digests
}

// Encode returns the OCI manifest of a, which is the artifact of the package m. It holds no time and nothing of this
// machine, so equal files give an equal digest. Its config is the blob [EmptyConfig].
func (a *Artifact) Encode(m *manifest.Manifest) ([]byte, error) {
	image := ocispec.Manifest{
		Versioned:    specs.Versioned{SchemaVersion: 2},
		MediaType:    ocispec.MediaTypeImageManifest,
		ArtifactType: typePrefix + strconv.Itoa(layoutVersion),
		Config:       ocispec.DescriptorEmptyJSON,
		Layers:       []ocispec.Descriptor{a.Manifest.layer(manifestType, manifest.FileName)},
		Annotations:  map[string]string{ocispec.AnnotationTitle: m.ID, ocispec.AnnotationVersion: m.Version},
	}
	for _, platform := range a.Platforms() {
		layer := a.Programs[platform].layer(programType, programName(m, platform))
		layer.Annotations[platformKey] = platform
		image.Layers = append(image.Layers, layer)
	}
	return json.Marshal(image, json.Deterministic(true))
}

// EmptyConfig is the config blob that the OCI specification gives an artifact which needs none.
const EmptyConfig = "{}"

func (f File) layer(mediaType, name string) ocispec.Descriptor {
	return ocispec.Descriptor{
		MediaType: mediaType, Digest: digest.Digest(f.Digest), Size: f.Size,
		Annotations: map[string]string{ocispec.AnnotationTitle: name},
	}
}

// programName returns the title of m's program for a platform. Titles are for other tools, and the host never reads one.
func programName(m *manifest.Manifest, platform string) string {
	name := m.ID
	if platform != composition.AnyPlatform {
		name += "-" + strings.Replace(platform, "/", "-", 1)
	}
	switch {
	case m.Runtime.Kind == manifest.RuntimeJS:
		return name + ".js"
	case m.Runtime.Kind == manifest.RuntimeMCP:
		return name + ".tree"
	case strings.HasPrefix(platform, "windows/"):
		return name + ".exe"
	}
	return name
}

// Parse reads an OCI manifest. It refuses one whose files are larger than the host would download.
func Parse(data []byte) (*Artifact, error) {
	// The type is read on its own first, because a newer layout may differ in anything else.
	var head struct {
		ArtifactType string `json:"artifactType"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, malformed(err)
	}
	if err := checkType(head.ArtifactType); err != nil {
		return nil, err
	}
	var image struct {
		Layers []ocispec.Descriptor `json:"layers"`
	}
	if err := json.Unmarshal(data, &image); err != nil {
		return nil, malformed(err)
	}
	a := &Artifact{Programs: map[string]File{}}
	for i, layer := range image.Layers {
		if err := a.add(layer); err != nil {
			return nil, malformed(fmt.Errorf("layer %d: %w", i+1, err))
		}
	}
	if a.Manifest.Digest == "" {
		return nil, malformed(errors.New("it has no " + manifest.FileName))
	}
	return a, nil
}

func malformed(cause error) error {
	return fmt.Errorf("the OCI manifest cannot be used: %.300s; ask the publisher", cause.Error())
}

func checkType(artifactType string) error {
	number, ours := strings.CutPrefix(artifactType, typePrefix)
	version, _ := strconv.Atoi(number)
	switch {
	case ours && version == layoutVersion:
		return nil
	case ours && version > layoutVersion:
		return fmt.Errorf("it was published in format %d, and this frockhost reads only up to format %d; upgrade frockhost", version, layoutVersion)
	case artifactType == "":
		return errors.New("it is not a frockhost package, and may be a container image; a package is made by: frockhost publish")
	}
	return fmt.Errorf("it is not a frockhost package, but an artifact of the type %.100q; a package is made by: frockhost publish", artifactType)
}

// add records one layer. It passes over a layer of another type, such as a licence, which is never downloaded.
func (a *Artifact) add(layer ocispec.Descriptor) (err error) {
	switch platform := layer.Annotations[platformKey]; {
	case layer.MediaType == manifestType && a.Manifest.Digest != "":
		return errors.New("there is a second " + manifest.FileName)
	case layer.MediaType == manifestType:
		a.Manifest, err = fileOf(layer, manifest.MaxSize)
	case layer.MediaType != programType:
	case platform != composition.AnyPlatform && !composition.IsPlatform(platform):
		return fmt.Errorf("%.100q is not a platform such as linux/amd64", platform)
	case a.Programs[platform].Digest != "":
		return errors.New("there is a second program for " + platform)
	case len(a.Programs) == maxPrograms:
		return fmt.Errorf("there are more than %d programs", maxPrograms)
	default:
		a.Programs[platform], err = fileOf(layer, blobs.MaxSize)
	}
	return err
}

func fileOf(layer ocispec.Descriptor, limit int64) (File, error) {
	if layer.Size < 0 || layer.Size > limit {
		return File{}, fmt.Errorf("it has %d bytes, and the limit is %d MiB", layer.Size, limit>>20)
	}
	d, err := manifest.ParseDigest(string(layer.Digest))
	return File{Digest: d, Size: layer.Size}, err
}
