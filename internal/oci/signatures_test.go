package oci_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/frockhost/frockhost/host/registry"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/oci/ocitest"
	"github.com/frockhost/frockhost/internal/signature"
	"github.com/frockhost/frockhost/manifest"
)

const bundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"

var revision = manifest.Sum([]byte("a revision"))

// The type attachments is a real registry with the API for referrers, which docker-registry lacks, put in front of it.
type attachments struct {
	*ocitest.Registry
	t         *testing.T
	client    *registry.Client
	referrers atomic.Pointer[[]ocispec.Descriptor]
	failing   atomic.Pointer[manifest.Digest] // failing is a manifest that the registry refuses to send.
	downloads atomic.Int32
}

func newAttachments(t *testing.T) *attachments {
	a := &attachments{Registry: ocitest.Start(t), t: t, client: registry.New(nil)}
	a.pushBlob(oci.EmptyConfig)
	a.Meddle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch failing := a.failing.Load(); {
		case strings.HasSuffix(r.URL.Path, "/referrers/"+string(revision)):
			w.Header().Set("Content-Type", ocispec.MediaTypeImageIndex)
			_ = json.NewEncoder(w).Encode(ocispec.Index{Manifests: *a.referrers.Load()})
		case failing != nil && strings.HasSuffix(r.URL.Path, string(*failing)):
			w.WriteHeader(http.StatusForbidden)
		default:
			if r.Method == http.MethodGet {
				a.downloads.Add(1)
			}
			next.ServeHTTP(w, r)
		}
	})
	return a
}

func (a *attachments) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *attachments) pushBlob(content string) ocispec.Descriptor {
	d := manifest.Sum([]byte(content))
	a.must(a.client.PushBlob(a.t.Context(), a.Host+"/demo", d, io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))))
	return ocispec.Descriptor{MediaType: bundleType, Digest: digest.Digest(d), Size: int64(len(content))}
}

// push pushes a bundle, and returns its entry in a list of referrers.
func (a *attachments) push(bundle string) ocispec.Descriptor {
	data, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: ocispec.DescriptorEmptyJSON, Layers: []ocispec.Descriptor{a.pushBlob(bundle)},
	})
	a.must(err)
	a.must(a.client.PushManifest(a.t.Context(), a.Host+"/demo", "attachment", data))
	return ocispec.Descriptor{MediaType: ocispec.MediaTypeImageManifest, ArtifactType: bundleType, Digest: digest.Digest(manifest.Sum(data))}
}

func (a *attachments) read(referrers ...ocispec.Descriptor) (oci.Signatures, error) {
	a.referrers.Store(&referrers)
	a.downloads.Store(0)
	return oci.ReadSignatures(a.t.Context(), a.client, a.Host+"/demo", revision)
}

func bundleOf(d manifest.Digest, signed string) string {
	statement := fmt.Sprintf(`{"subject": [{"digest": {"sha256": %q}}], "predicateType": %q}`, d.Hex(), signature.SignPredicate)
	bundle, _ := json.Marshal(map[string]any{"dsseEnvelope": map[string]any{
		"payloadType": "application/vnd.in-toto+json", "payload": []byte(statement), "signatures": []any{map[string]any{"sig": []byte(signed)}},
	}})
	return string(bundle)
}

func TestBadAttachmentsDoNotHideAGoodSignature(t *testing.T) {
	a := newAttachments(t)
	good, changed := a.push(bundleOf(revision, "good")), a.push(bundleOf(revision, "changed"))
	a.must(os.WriteFile(a.BlobFile(manifest.Sum([]byte(bundleOf(revision, "changed")))), []byte(bundleOf(revision, "CHANGED")), 0o600))
	got, err := a.read(
		a.push("not JSON"), a.push(bundleOf(manifest.Sum(nil), "another revision")), a.push(bundleOf(revision, strings.Repeat("large", 20_000))),
		changed, ocispec.Descriptor{Digest: digest.Digest(manifest.Sum([]byte("deleted")))}, ocispec.Descriptor{Digest: "../../other"}, good)
	if err != nil || len(got.Found) != 1 || string(got.Found[0].Signature) != "good" {
		t.Fatalf("got %+v, %v", got, err)
	}
	for _, want := range []string{"not a bundle", "another revision", "over 64 KiB", "was changed in the registry", "not SHA-256"} {
		if !strings.Contains(strings.Join(got.Notes, "\n"), want) {
			t.Errorf("no %q in %q", want, got.Notes)
		}
	}

	failing := manifest.Digest(good.Digest)
	a.failing.Store(&failing)
	if got, err := a.read(good); err == nil {
		t.Errorf("a registry that fails should not pass for one without signatures: %+v", got)
	}
}

func TestAFloodOfAttachmentsCostsABoundedNumberOfDownloads(t *testing.T) {
	a := newAttachments(t)
	junk, good := a.push("junk"), a.push(bundleOf(revision, "good"))
	scan, report := junk, junk
	scan.Annotations, report.ArtifactType = map[string]string{"dev.sigstore.bundle.predicateType": "scan"}, "application/spdx+json"
	var referrers []ocispec.Descriptor
	for range 500 {
		referrers = append(referrers, junk)
	}
	referrers = append(referrers, good)
	for range 500 {
		referrers = append(referrers, scan, report)
	}
	got, err := a.read(referrers...)
	if err != nil || len(got.Found) != 1 || a.downloads.Load() > 2*64 || !strings.Contains(fmt.Sprint(got.Notes), "only the last 64 of its 501") {
		t.Errorf("got %+v, %v after %d downloads", got, err, a.downloads.Load())
	}
}
