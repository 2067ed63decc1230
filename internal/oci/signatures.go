package oci

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/frockhost/frockhost/internal/signature"
	"github.com/frockhost/frockhost/manifest"
)

const (
	// bundlePrefix begins the media type of each version of a Sigstore bundle.
	bundlePrefix = "application/vnd.dev.sigstore.bundle"
	predicateKey = "dev.sigstore.bundle.predicateType"

	simpleSigningLayer = "application/vnd.dev.cosign.simplesigning.v1+json"
	signatureKey       = "dev.cosignproject.cosign/signature"

	// maxCandidates bounds the signatures of each form that are downloaded. Anyone who may push can attach more.
	maxCandidates = 64
	// maxSignatureSize bounds a bundle or a payload. One with a certificate and a proof of its logging has about 10 KiB.
	maxSignatureSize = 64 << 10
)

// Signatures are what a registry holds of cosign's signatures of one revision.
type Signatures struct {
	// Found holds those that cover the revision. Nobody's key has been tried on them yet.
	Found []signature.Cosign
	// Notes say what was passed over, and why.
	Notes []string
}

// ReadSignatures downloads the signatures of the manifest d, in the forms of both cosign 3 and cosign 2. An error
// means that the registry failed, so there may be more than those that are returned with it.
func ReadSignatures(ctx context.Context, r Registry, repository string, d manifest.Digest) (Signatures, error) {
	s := &signatureSearch{registry: r, repository: repository, revision: d}
	s.note(s.readBundles(ctx))
	s.note(s.readSimpleSigning(ctx))
	slices.Sort(s.Notes)
	s.Notes = slices.Compact(s.Notes)
	return s.Signatures, s.failure
}

type signatureSearch struct {
	Signatures
	registry   Registry
	repository string
	revision   manifest.Digest
	failure    error // failure is the first error of the registry's.
}

// errUnusable is wrapped by the error for an attachment that is not what cosign writes.
var errUnusable = errors.New("an attachment cannot be used")

// note records why something could not be read. One bad attachment must not hide the good ones beside it.
func (s *signatureSearch) note(err error) {
	switch {
	case err == nil, errors.Is(err, ErrNotFound):
	case errors.Is(err, ErrChanged), errors.Is(err, errUnusable):
		s.Notes = append(s.Notes, err.Error())
	case s.failure == nil:
		s.failure = err
	}
}

func (s *signatureSearch) add(c signature.Cosign) {
	if !c.Covers(s.revision) {
		s.Notes = append(s.Notes, "an attestation, or a signature of another revision, is attached to it, and does not count")
		return
	}
	s.Found = append(s.Found, c)
}

// newest returns the end of a list that is too long, where a registry or cosign has put the latest entries.
func (s *signatureSearch) newest(candidates []ocispec.Descriptor) []ocispec.Descriptor {
	if len(candidates) <= maxCandidates {
		return candidates
	}
	s.Notes = append(s.Notes, fmt.Sprintf("only the last %d of its %d attachments were read", maxCandidates, len(candidates)))
	return candidates[len(candidates)-maxCandidates:]
}

// readBundles reads the signatures of cosign 3, each of which is a manifest that refers to the revision.
func (s *signatureSearch) readBundles(ctx context.Context) error {
	referrers, err := s.registry.Referrers(ctx, s.repository, s.revision)
	if err != nil {
		return err
	}
	for _, referrer := range s.newest(slices.DeleteFunc(referrers, cannotBeSignature)) {
		s.note(s.readBundle(ctx, referrer))
		if s.failure != nil {
			break
		}
	}
	return nil
}

// cannotBeSignature goes by what a listing says of a manifest. If the registry has no API for referrers, cosign writes
// the listing itself, and gives each signature the type of its empty config.
func cannotBeSignature(d ocispec.Descriptor) bool {
	otherType := d.ArtifactType != "" && d.ArtifactType != ocispec.MediaTypeEmptyJSON && !strings.HasPrefix(d.ArtifactType, bundlePrefix)
	predicate := d.Annotations[predicateKey]
	return otherType || predicate != "" && predicate != signature.SignPredicate
}

func (s *signatureSearch) readBundle(ctx context.Context, referrer ocispec.Descriptor) error {
	layers, err := s.layers(ctx, string(referrer.Digest))
	if err != nil || len(layers) != 1 || !strings.HasPrefix(layers[0].MediaType, bundlePrefix) {
		return err
	}
	bundle, err := s.blob(ctx, layers[0])
	if err != nil {
		return err
	}
	found, err := signature.ParseBundle(bundle)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnusable, err)
	}
	s.add(found)
	return nil
}

// readSimpleSigning reads the signatures of cosign 2, which are the layers of one manifest under a tag of their own.
func (s *signatureSearch) readSimpleSigning(ctx context.Context) error {
	if s.failure != nil {
		return nil
	}
	listing, err := s.registry.Resolve(ctx, s.repository, "sha256-"+s.revision.Hex()+".sig")
	if err != nil {
		return err
	}
	layers, err := s.layers(ctx, string(listing))
	if err != nil {
		return err
	}
	layers = slices.DeleteFunc(layers, func(layer ocispec.Descriptor) bool { return layer.MediaType != simpleSigningLayer })
	for _, layer := range s.newest(layers) {
		s.note(s.readLayer(ctx, layer))
		if s.failure != nil {
			break
		}
	}
	return nil
}

func (s *signatureSearch) readLayer(ctx context.Context, layer ocispec.Descriptor) error {
	signed, err := base64.StdEncoding.DecodeString(layer.Annotations[signatureKey])
	if err != nil || len(signed) == 0 || len(signed) > maxSignatureSize {
		return fmt.Errorf("%w: its signature is malformed", errUnusable)
	}
	payload, err := s.blob(ctx, layer)
	if err == nil {
		s.add(signature.Cosign{Payload: payload, Signature: signed})
	}
	return err
}

func (s *signatureSearch) layers(ctx context.Context, digest string) ([]ocispec.Descriptor, error) {
	d, err := manifest.ParseDigest(digest)
	if err != nil {
		return nil, fmt.Errorf("%w: its digest is not SHA-256", errUnusable)
	}
	data, err := ReadManifest(ctx, s.registry, s.repository, d)
	if err != nil {
		return nil, err
	}
	var image struct {
		Layers []ocispec.Descriptor `json:"layers"`
	}
	if json.Unmarshal(data, &image) != nil {
		return nil, fmt.Errorf("%w: its OCI manifest is malformed", errUnusable)
	}
	return image.Layers, nil
}

func (s *signatureSearch) blob(ctx context.Context, layer ocispec.Descriptor) ([]byte, error) {
	d, err := manifest.ParseDigest(string(layer.Digest))
	if err != nil || layer.Size < 0 || layer.Size > maxSignatureSize {
		return nil, fmt.Errorf("%w as a signature: it is over %d KiB, or its digest is not SHA-256", errUnusable, maxSignatureSize>>10)
	}
	download, err := s.registry.Blob(ctx, s.repository, d)
	if err != nil {
		return nil, err
	}
	defer download.Close()
	var content bytes.Buffer
	err = Copy(&content, download, "a signature", d, layer.Size)
	return content.Bytes(), err
}
