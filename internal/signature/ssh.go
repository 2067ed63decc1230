package signature

import (
	"bytes"
	"crypto"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"
)

// The format is that of OpenSSH's PROTOCOL.sshsig.
const (
	sshMagic   = "SSHSIG"
	sshVersion = 1
	// gitNamespace keeps a signature that the same key has made for another purpose from counting.
	gitNamespace = "git"
)

var sshHashes = map[string]crypto.Hash{"sha256": crypto.SHA256, "sha512": crypto.SHA512}

// An SSH is the signature that git makes of a commit or a tag when gpg.format is ssh.
type SSH struct {
	signer    ssh.PublicKey
	message   []byte
	signature ssh.Signature
}

// ParseSSH reads the armored signature of payload. An error says, as a phrase, what the signature is instead.
func ParseSSH(armored, payload []byte) (*SSH, error) {
	switch {
	case bytes.HasPrefix(armored, []byte("-----BEGIN PGP")):
		return nil, errors.New("an OpenPGP signature, and frockhost checks only SSH signatures")
	case bytes.HasPrefix(armored, []byte("-----BEGIN SIGNED MESSAGE")):
		return nil, errors.New("an X.509 signature, and frockhost checks only SSH signatures")
	}
	malformed := errors.New("a malformed signature")
	block, _ := pem.Decode(armored)
	if block == nil || block.Type != "SSH SIGNATURE" {
		return nil, malformed
	}
	var fields struct {
		Magic                     [len(sshMagic)]byte
		Version                   uint32
		Key                       []byte
		Namespace, Reserved, Hash string
		Signature                 []byte
	}
	if ssh.Unmarshal(block.Bytes, &fields) != nil || string(fields.Magic[:]) != sshMagic || fields.Version != sshVersion {
		return nil, malformed
	}
	signer, err := ssh.ParsePublicKey(fields.Key)
	s := &SSH{signer: signer}
	hash, known := sshHashes[fields.Hash]
	switch {
	case err != nil || !known || ssh.Unmarshal(fields.Signature, &s.signature) != nil:
		return nil, malformed
	case fields.Namespace != gitNamespace:
		return nil, fmt.Errorf("a signature that was made for %.40q, and not for git", fields.Namespace)
	case s.signature.Format == ssh.KeyAlgoRSA:
		return nil, errors.New("a signature that relies on SHA-1")
	}
	if certificate, ok := signer.(*ssh.Certificate); ok {
		s.signer = certificate.Key
	}
	s.message = append([]byte(sshMagic), ssh.Marshal(struct {
		Namespace, Reserved, Hash string
		Digest                    []byte
	}{gitNamespace, "", fields.Hash, sum(hash, payload)})...)
	if s.signer.Verify(s.message, &s.signature) != nil {
		return nil, errors.New("a signature that does not fit it, so it was changed after it was signed")
	}
	return s, nil
}

// MadeBy implements [Signature].
func (s *SSH) MadeBy(key Key) bool {
	return key.ssh != nil && key.ssh.Verify(s.message, &s.signature) == nil
}

// Signer returns the fingerprint of the key that made the signature, as ssh-keygen -l prints it.
func (s *SSH) Signer() string { return ssh.FingerprintSHA256(s.signer) }

func sum(hash crypto.Hash, message []byte) []byte {
	h := hash.New()
	_, _ = h.Write(message)
	return h.Sum(nil)
}
