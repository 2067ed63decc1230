package program

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
)

// A SecretMode says when a program gets a placeholder in place of a secret.
type SecretMode int

const (
	RealSecrets     SecretMode = iota // RealSecrets keeps a program from starting if a secret is missing.
	SecretsIfAtHand                   // SecretsIfAtHand gives a placeholder for each secret that is missing.
	Placeholders                      // Placeholders gives one for every secret.
)

// addressName matches the name of a secret or a variable that holds a whole address, such as DATABASE_URL.
var addressName = regexp.MustCompile(`(?i)(url|uri|dsn|endpoint|connection.?string)$`)

// placeholderFor returns a value that a server is likely to start with. Many parse an address at once.
func placeholderFor(name string, from composition.Secret) string {
	const placeholder = "frockhost-placeholder"
	if addressName.MatchString(name) || addressName.MatchString(from.Env) {
		return "https://" + placeholder + ".invalid/"
	}
	return placeholder
}

// secret returns the present value of a secret, for an argument, a variable or a header.
func (s *Spec) secret(name string) (string, error) {
	from, declared := s.File.Secrets()[name]
	switch {
	case s.Secrets == Placeholders, !declared && s.Secrets == SecretsIfAtHand:
		return placeholderFor(name, from), nil
	case !declared:
		return "", fmt.Errorf("the composition declares no secret %q", name)
	}
	value, err := s.Vault.Read(name, from)
	switch {
	case err != nil && s.Secrets == SecretsIfAtHand:
		return placeholderFor(name, from), nil
	case strings.ContainsRune(value, 0):
		return "", fmt.Errorf("secret %q holds a NUL character, which no variable can; save it as UTF-8", name)
	}
	return value, err
}

// expand replaces the references to secrets and folders in written. Nothing inside a secret or a folder's name is
// expanded in turn.
func (s *Spec) expand(written string, folders *strings.Replacer) (string, error) {
	var out strings.Builder
	for rest := written; ; {
		before, name, after, found := composition.CutSecret(rest)
		out.WriteString(folders.Replace(before))
		if !found {
			return out.String(), nil
		}
		value, err := s.secret(name)
		if err != nil {
			return "", err
		}
		if part, ok := partOfURL(written[:len(written)-len(rest)+len(before)], after); ok {
			value = s.spell(name, value, part)
		}
		out.WriteString(value)
		rest = after
	}
}

// A urlPart lists the punctuation that one part of a URL can hold without an escape.
type urlPart string

const (
	userinfo   urlPart = "-._~!$&'()*+,;=:"
	queryValue urlPart = "-._~!$'()*,:@/?="
)

var (
	beforeUserinfo   = regexp.MustCompile(`://[^/?#\s]*$`)
	afterUserinfo    = regexp.MustCompile(`^[^/?#\s]*@`)
	beforeQueryValue = regexp.MustCompile(`://[^?#\s]*\?[^#\s]*=$`)
)

// partOfURL reports whether a secret that stands between two texts is the password or a parameter of a URL.
func partOfURL(before, after string) (urlPart, bool) {
	if beforeUserinfo.MatchString(before) && afterUserinfo.MatchString(after) {
		return userinfo, true
	}
	return queryValue, beforeQueryValue.MatchString(before)
}

// spell returns a secret as a part of a URL must spell it, and has the vault mask it with its escapes and without.
// A value that is fit for the URL stays as it is, since people copy passwords from URLs with the escapes in them.
func (s *Spec) spell(name, value string, part urlPart) string {
	plain, err := url.PathUnescape(value)
	if err != nil || part.escape(value, "%") != value {
		plain, value = value, part.escape(value, "")
	}
	if plain != value {
		s.Vault.Remember(name, plain)
		s.Vault.Remember(name, value)
	}
	return value
}

// escape percent-encodes all of value but letters, digits, the part's own punctuation and the characters in keep.
func (part urlPart) escape(value, keep string) string {
	var out strings.Builder
	for _, c := range []byte(value) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte(string(part)+keep, c) >= 0 {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}
