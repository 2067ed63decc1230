// Package signature checks the two kinds of signature that publishers already make: cosign's on what is in a registry,
// and SSH's on git's commits and tags. It never signs.
//
// With a fixed key, checking one of cosign's signatures takes a page of code and the standard library. Sigstore's own
// libraries would bring certificate authorities, transparency logs and the clients of several clouds with them.
package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/frockhost/frockhost/internal/charset"
)

// A Signature is known to be about the revision in question, but not yet to be genuine.
type Signature interface {
	// MadeBy reports whether the owner of key has made the signature.
	MadeBy(key Key) bool
}

// A Key is a publisher's public key, from [ParseCosignKeys] or [ParseSSHKeys].
type Key struct {
	cosign crypto.PublicKey
	ssh    ssh.PublicKey
}

const minRSABits = 2048

var (
	errPrivate = errors.New("it holds a private key, which must stay with the publisher; name the file that ends in .pub")
	errNoKey   = errors.New("it holds no key")
)

// ParseCosignKeys reads the keys in a file such as cosign.pub. No error quotes the file.
func ParseCosignKeys(data []byte) (keys []Key, _ error) {
	data = charset.Decode(data)
	if isPrivate(data) {
		return nil, errPrivate
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return nil, errors.New("it holds something other than a public key; use the cosign.pub that cosign generate-key-pair writes")
		}
		if err := checkStrength(key); err != nil {
			return nil, err
		}
		keys = append(keys, Key{cosign: key})
	}
	_, _, _, _, notSSH := ssh.ParseAuthorizedKey(data)
	switch {
	case len(keys) == 0 && notSSH == nil:
		return nil, errors.New("it holds an SSH key, which signs only git sources; a registry's packages need the publisher's cosign.pub")
	case len(keys) != bytes.Count(data, []byte("-----BEGIN")):
		return nil, errors.New("a key in it is cut off or garbled; copy the publisher's cosign.pub again")
	case len(keys) == 0:
		return nil, fmt.Errorf("%w; use the cosign.pub that cosign generate-key-pair writes", errNoKey)
	}
	return keys, nil
}

// ParseSSHKeys reads a file with an OpenSSH public key on each line, such as id_ed25519.pub. No error quotes the file.
func ParseSSHKeys(data []byte) (keys []Key, _ error) {
	const wanted = "a git source needs the publisher's SSH public key, such as id_ed25519.pub"
	data = charset.Decode(data)
	switch {
	case isPrivate(data):
		return nil, errPrivate
	case bytes.Contains(data, []byte("-----BEGIN PGP")):
		return nil, errors.New("it holds an OpenPGP key, whose signatures frockhost does not check; " + wanted)
	case bytes.Contains(data, []byte("-----BEGIN")):
		return nil, errors.New("it holds a key in PEM form, as cosign's are; " + wanted)
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		line = bytes.TrimSpace(line)
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		key, err := parseSSHKey(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		keys = append(keys, Key{ssh: key})
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w; %s", errNoKey, wanted)
	}
	return keys, nil
}

func parseSSHKey(line []byte) (ssh.PublicKey, error) {
	// Options such as valid-before narrow what a key may do, so a line that has any must not count as the bare key.
	key, _, options, _, err := ssh.ParseAuthorizedKey(line)
	if err != nil || len(options) > 0 {
		return nil, errors.New("write a key as its .pub file has it, as in ssh-ed25519 AAAA..., with no name or option before it")
	}
	plain, ok := key.(ssh.CryptoPublicKey)
	if !ok {
		return nil, errors.New("this is a certificate; use the key itself")
	}
	return key, checkStrength(plain.CryptoPublicKey())
}

func isPrivate(data []byte) bool { return bytes.Contains(data, []byte("PRIVATE KEY")) }

func checkStrength(key crypto.PublicKey) error {
	switch key := key.(type) {
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return nil
	case *rsa.PublicKey:
		if key.N.BitLen() >= minRSABits {
			return nil
		}
	}
	return fmt.Errorf("the key is not ECDSA, Ed25519, or RSA of at least %d bits; ask the publisher for one that is", minRSABits)
}
