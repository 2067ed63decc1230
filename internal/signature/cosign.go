package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

const (
	// SignPredicate marks the statement that cosign sign makes. A statement with any other predicate is an
	// attestation, such as the report of a scan, which does not say that its signer stands behind the package.
	SignPredicate = "https://sigstore.dev/cosign/sign/v1"

	inTotoType        = "application/vnd.in-toto+json"
	simpleSigningType = "cosign container image signature"
)

// CosignCommand returns the command that signs a published package. It leaves out the public transparency log, which
// frockhost does not consult, and from which nothing can be removed.
func CosignCommand(repository string, d manifest.Digest) string {
	command := "cosign sign --key cosign.key --use-signing-config=false --tlog-upload=false "
	if registry, _, _ := strings.Cut(repository, "/"); composition.IsLoopback((&url.URL{Host: registry}).Hostname()) {
		command += "--allow-http-registry "
	}
	return command + text.ShellWord(repository+"@"+string(d))
}

// A Cosign is one signature that cosign has made, in a form that can be stored as JSON. Nothing in it is trusted:
// it counts only for a digest that it [Cosign.Covers], and only if it is [Cosign.MadeBy] a known key.
type Cosign struct {
	// PayloadType is that of the DSSE envelope of cosign 3. It is empty for the "simple signing" of cosign 2.
	PayloadType string `json:"payloadType,omitempty"`
	Payload     []byte `json:"payload"`
	Signature   []byte `json:"signature"`
}

// ParseBundle returns the signature in a Sigstore bundle, as cosign 3 pushes it.
func ParseBundle(data []byte) (Cosign, error) {
	var bundle struct {
		Envelope struct {
			PayloadType string `json:"payloadType"`
			Payload     []byte `json:"payload"`
			Signatures  []struct {
				Sig []byte `json:"sig"`
			} `json:"signatures"`
		} `json:"dsseEnvelope"`
	}
	err := json.Unmarshal(data, &bundle)
	envelope := bundle.Envelope
	if err != nil || envelope.PayloadType != inTotoType || len(envelope.Signatures) != 1 {
		return Cosign{}, errors.New("it is not a bundle with one signed statement")
	}
	return Cosign{PayloadType: inTotoType, Payload: envelope.Payload, Signature: envelope.Signatures[0].Sig}, nil
}

// Covers reports whether the payload is what cosign sign writes for the OCI manifest d.
func (c Cosign) Covers(d manifest.Digest) bool {
	switch c.PayloadType {
	case inTotoType:
		return statementCovers(c.Payload, d)
	case "":
		return simpleSigningCovers(c.Payload, d)
	}
	return false
}

func statementCovers(payload []byte, d manifest.Digest) bool {
	type subject struct {
		Digest map[string]string `json:"digest"`
	}
	var statement struct {
		PredicateType string    `json:"predicateType"`
		Subjects      []subject `json:"subject"`
	}
	return json.Unmarshal(payload, &statement) == nil && statement.PredicateType == SignPredicate &&
		slices.ContainsFunc(statement.Subjects, func(s subject) bool { return "sha256:"+s.Digest["sha256"] == string(d) })
}

func simpleSigningCovers(payload []byte, d manifest.Digest) bool {
	var claim struct {
		Critical struct {
			Type  string `json:"type"`
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			} `json:"image"`
		} `json:"critical"`
	}
	return json.Unmarshal(payload, &claim) == nil && claim.Critical.Type == simpleSigningType && claim.Critical.Image.Digest == string(d)
}

// MadeBy implements [Signature]. A signature does not say which hash function it used. That has depended on the
// release of cosign and on the key's store, so each that goes with the key is tried.
func (c Cosign) MadeBy(key Key) bool {
	message := c.message()
	hashes := []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512}
	switch key := key.cosign.(type) {
	case *ecdsa.PublicKey:
		return slices.ContainsFunc(hashes, func(h crypto.Hash) bool { return ecdsa.VerifyASN1(key, sum(h, message), c.Signature) })
	case *rsa.PublicKey:
		return slices.ContainsFunc(hashes, func(h crypto.Hash) bool { return rsa.VerifyPKCS1v15(key, h, sum(h, message), c.Signature) == nil })
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, c.Signature) ||
			ed25519.VerifyWithOptions(key, sum(crypto.SHA512, message), c.Signature, &ed25519.Options{Hash: crypto.SHA512}) == nil
	}
	return false
}

// message returns the bytes that were signed. DSSE calls their form the pre-authentication encoding.
func (c Cosign) message() []byte {
	if c.PayloadType == "" {
		return c.Payload
	}
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(c.PayloadType), c.PayloadType, len(c.Payload), c.Payload)
}
