// Package registry is the client with which a host fetches packages from OCI registries, and publishes them. Give
// one to the host as Options.Registry.
//
// Credentials come from Docker's configuration and its credential helpers, as docker login and oras login leave
// them. They are sent only to the registry that they are for, and to the token service that it names. Only a
// registry on this machine may speak plain HTTP.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/frockhost/frockhost/manifest"
)

const (
	defaultPatience = 30 * time.Second
	// maxListed bounds the tags or referrers that a registry can make the client collect.
	maxListed = 100_000
)

// Options configure a [Client]. The zero value, or nil, gives the defaults.
type Options struct {
	// Patience is how long a request may go without a byte moving. The default is 30 seconds.
	Patience time.Duration
	// Transport makes the connections. The default follows the environment's proxy settings, and trusts the
	// system's certificates.
	Transport http.RoundTripper
}

// A Client implements host.Registry. It retries requests that fail for a passing reason, and resumes downloads that
// are cut off. It is safe for concurrent use.
type Client struct {
	patience  time.Duration
	transport http.RoundTripper
	tokens    auth.Cache
}

// New returns a client. It reads Docker's configuration only when a registry asks for credentials.
func New(opts *Options) *Client {
	o := cmp.Or(opts, &Options{})
	c := &Client{patience: cmp.Or(o.Patience, defaultPatience), transport: o.Transport, tokens: auth.NewCache()}
	if c.transport == nil {
		// The transport has no timeouts of its own, since patience covers dialling and handshakes too.
		c.transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: new(net.Dialer).DialContext, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		}
	}
	return c
}

// Resolve returns the digest of the manifest that a tag names now.
func (c *Client) Resolve(ctx context.Context, repository, tag string) (manifest.Digest, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return "", err
	}
	found, err := s.Resolve(ctx, tag)
	if err != nil {
		return "", s.explain(ctx, "the tag "+tag, err)
	}
	return manifest.ParseDigest(string(found.Digest))
}

// Tags lists a repository's tags.
func (c *Client) Tags(ctx context.Context, repository string) ([]string, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	var tags list[string]
	err = s.Tags(ctx, "", tags.add)
	return tags, s.explain(ctx, "the list of tags", err)
}

// Referrers lists the manifests that are attached to the manifest d. If the registry has no API for that, they are
// read from the tag that the OCI specification names for the purpose.
func (c *Client) Referrers(ctx context.Context, repository string, d manifest.Digest) ([]ocispec.Descriptor, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	var referrers list[ocispec.Descriptor]
	err = s.Referrers(ctx, ocispec.Descriptor{Digest: digest.Digest(d)}, "", referrers.add)
	return referrers, s.explain(ctx, "the list of signatures", err)
}

// A list collects the pages of a listing.
type list[T any] []T

func (l *list[T]) add(page []T) error {
	if len(*l)+len(page) > maxListed {
		return fmt.Errorf("the list has more than %d entries", maxListed)
	}
	*l = append(*l, page...)
	return nil
}

// Manifest begins to download a manifest. The content is not checked against d.
func (c *Client) Manifest(ctx context.Context, repository string, d manifest.Digest) (io.ReadCloser, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	return s.download(ctx, s.Manifests(), "the manifest", d)
}

// Blob begins to download a blob. The content is not checked against d.
func (c *Client) Blob(ctx context.Context, repository string, d manifest.Digest) (io.ReadCloser, error) {
	s, err := c.open(ctx, repository)
	if err != nil {
		return nil, err
	}
	return s.download(ctx, s.Blobs(), "the blob", d)
}

// PushBlob uploads the blob d, unless the repository has it.
func (c *Client) PushBlob(ctx context.Context, repository string, d manifest.Digest, blob *io.SectionReader) error {
	s, err := c.open(ctx, repository)
	if err != nil {
		return err
	}
	described := ocispec.Descriptor{Digest: digest.Digest(d), Size: blob.Size()}
	exists, err := s.Blobs().Exists(ctx, described)
	if err == nil && !exists {
		err = s.Blobs().Push(ctx, described, blob)
	}
	return s.explain(ctx, "the place for uploads", err)
}

// PushManifest uploads an image manifest, and points a tag at it.
func (c *Client) PushManifest(ctx context.Context, repository, tag string, data []byte) error {
	s, err := c.open(ctx, repository)
	if err != nil {
		return err
	}
	err = s.PushReference(ctx, content.NewDescriptorFromBytes(ocispec.MediaTypeImageManifest, data), bytes.NewReader(data), tag)
	return s.explain(ctx, "the place for uploads", err)
}
