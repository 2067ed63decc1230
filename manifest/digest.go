package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const digestPrefix = "sha256:"

// A Digest names content by its SHA-256 hash, as "sha256:HEX".
type Digest string

// Sum returns the digest of data.
func Sum(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(digestPrefix + hex.EncodeToString(sum[:]))
}

// ParseDigest checks that s is a digest. A digest that passes has only one spelling, and its [Digest.Hex] is
// safe as a file name.
func ParseDigest(s string) (Digest, error) {
	digits, ok := strings.CutPrefix(s, digestPrefix)
	if !ok || len(digits) != 2*sha256.Size || strings.Trim(digits, "0123456789abcdef") != "" {
		return "", fmt.Errorf("%s is not a digest: want %q and 64 lower-case hex digits", quote(s), digestPrefix)
	}
	return Digest(s), nil
}

// Hex returns the digest without its prefix.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), digestPrefix) }

// Short returns the first 12 hex digits, for display.
func (d Digest) Short() string {
	digits := d.Hex()
	return digits[:min(12, len(digits))]
}
