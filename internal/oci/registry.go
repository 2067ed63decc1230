// Package oci says how a package is laid out in an OCI registry, and what the host needs of a registry's client. It
// holds no client itself, so that a program which only runs folders links none.
package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/manifest"
)

// MaxManifestSize is the most bytes of an OCI manifest. The distribution specification expects registries to take
// that many.
const MaxManifestSize = 4 << 20

var (
	// ErrNotFound is wrapped by the error of a [Registry] that lacks the repository, tag or digest.
	ErrNotFound = errors.New("not found")
	// ErrChanged is wrapped by the error for content that is not what its digest says.
	ErrChanged = errors.New("was changed in the registry")
)

// A Registry reaches OCI registries. Each repository is written "HOST/NAME". It must be safe for concurrent use.
//
// A Registry need not check or bound what it downloads, because the host does both.
type Registry interface {
	// Resolve returns the digest of the manifest that a tag names now.
	Resolve(ctx context.Context, repository, tag string) (manifest.Digest, error)
	// Tags lists a repository's tags.
	Tags(ctx context.Context, repository string) ([]string, error)
	// Referrers lists the manifests that are attached to the manifest d, such as its signatures.
	Referrers(ctx context.Context, repository string, d manifest.Digest) ([]ocispec.Descriptor, error)
	// Manifest begins to download a manifest. The caller closes the reader.
	Manifest(ctx context.Context, repository string, d manifest.Digest) (io.ReadCloser, error)
	// Blob begins to download a blob. The caller closes the reader.
	Blob(ctx context.Context, repository string, d manifest.Digest) (io.ReadCloser, error)
	// PushBlob uploads the blob d, unless the repository has it.
	PushBlob(ctx context.Context, repository string, d manifest.Digest, content *io.SectionReader) error
	// PushManifest uploads an image manifest, and points a tag at it.
	PushManifest(ctx context.Context, repository, tag string, content []byte) error
}

// Copy copies a download to w, and fails unless it hashes to d. It reads at most one byte more than limit. After an
// error, w may hold content that must not be used. what names the download in errors.
func Copy(w io.Writer, download io.Reader, what string, d manifest.Digest, limit int64) error {
	got, err := blobs.Sum(io.TeeReader(io.LimitReader(download, limit+1), w))
	switch {
	case err != nil && !errors.Is(err, blobs.ErrTooLarge):
		return fmt.Errorf("downloading %s: %w", what, err)
	case got != d:
		return fmt.Errorf("%s %w: it does not hash to %s; tell the registry's owner", what, ErrChanged, d)
	}
	return nil
}

// ReadManifest downloads the manifest d and checks it.
func ReadManifest(ctx context.Context, r Registry, repository string, d manifest.Digest) ([]byte, error) {
	download, err := r.Manifest(ctx, repository, d)
	if err != nil {
		return nil, err
	}
	defer download.Close()
	var content bytes.Buffer
	err = Copy(&content, download, "the OCI manifest", d, MaxManifestSize)
	switch {
	case content.Len() > MaxManifestSize:
		return nil, fmt.Errorf("the OCI manifest is larger than the limit of %d MiB", MaxManifestSize>>20)
	case err != nil:
		return nil, err
	}
	return content.Bytes(), nil
}
