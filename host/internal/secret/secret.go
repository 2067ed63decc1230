// Package secret reads the secrets that a composition declares, and masks their values in text.
//
// Masking has to hide a value without harming the text around it, and without becoming a way to learn the
// value. Its invariants:
//
//   - A plain value is one that could be a word or a number in ordinary text. It is masked only in text that
//     comes from someone who was given it. Any other value is masked by every [Masker].
//   - Only a whole value matches. If a part did, whoever can have text echoed could guess a secret one
//     character at a time. So text must be masked before it is cut, or be cut by [Masker.Excerpt].
//   - Valid JSON stays valid, and text that has been masked does not change when it is masked again.
//   - Masking takes time in proportion to the text, however many secrets there are, and no time if there are
//     none.
package secret

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
)

const (
	maxSize = 64 << 10
	// minToken is the length in characters from which a secret's value is never taken for ordinary text.
	minToken = 12
	// minDistinct is the length in characters below which any secret is bound to occur in ordinary text by chance.
	minDistinct = 4

	maskPrefix = "[secret:"
)

// MaskOf returns the text that stands for the secret of that name.
func MaskOf(name string) string { return maskPrefix + name + "]" }

// IsPlain reports whether value could well be ordinary text: a short word, a short number, or a few
// characters of any kind.
func IsPlain(value string) bool {
	only := func(allowed func(rune) bool) bool {
		return !strings.ContainsFunc(value, func(r rune) bool { return !allowed(r) })
	}
	length := utf8.RuneCountInString(value)
	return length < minDistinct ||
		length < minToken && (only(unicode.IsDigit) || only(func(r rune) bool { return unicode.IsLetter(r) || r == '-' }))
}

// A Vault remembers every secret value that it has read, including those that have since been rotated, so that
// they can be masked. The zero Vault is ready, and it is safe for concurrent use.
type Vault struct {
	mu      sync.Mutex
	entries []entry
	// index holds a function that returns the search automaton for the known secrets, and builds it at its first
	// call. It is nil while the vault knows no secret.
	index atomic.Pointer[func() *index]
}

// An entry is a secret's name with one value that the secret has had. The value is empty if only the name is
// known.
type entry struct{ name, value string }

// Remember makes the vault mask value from now on. name must need no escaping in JSON. With an empty value,
// Remember only makes the name known to [Vault.MaskedName].
func (v *Vault) Remember(name, value string) { v.RememberLatest(name, value, math.MaxInt) }

// RememberLatest is like [Vault.Remember], but keeps only the n latest values of that name. It is for a secret that
// someone else can replace any number of times.
func (v *Vault) RememberLatest(name, value string, n int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	// The value is trimmed, since an HTTP header or a line of output loses the spaces around it.
	learnt := entry{name, strings.TrimSpace(value)}
	if slices.Contains(v.entries, learnt) {
		return
	}
	// The list is copied, since an index that is yet to be built holds the old one.
	entries := append(slices.Clone(v.entries), learnt)
	for i := len(entries) - 1; i >= 0; i-- {
		if entries[i].name != name {
			continue
		}
		n--
		if n < 0 {
			entries = slices.Delete(entries, i, i+1)
		}
	}
	v.entries = entries
	build := sync.OnceValue(func() *index { return newIndex(entries) })
	v.index.Store(&build)
}

// current returns the index of the secrets that the vault knows now, or nil if it knows none.
func (v *Vault) current() *index {
	if v == nil {
		return nil
	}
	build := v.index.Load()
	if build == nil {
		return nil
	}
	return (*build)()
}

// Read returns a secret's present value, as [Load] does, and remembers the value for masking.
func (v *Vault) Read(name string, from composition.Secret) (string, error) {
	value, err := Load(from)
	if err != nil {
		return "", fmt.Errorf("secret %q: %w", name, err)
	}
	v.Remember(name, value)
	return value, nil
}

// Load returns a secret's value as it is now. Its error says what to set, and never holds a value.
func Load(from composition.Secret) (string, error) {
	if from.File == "" {
		if value := strings.TrimRight(from.FromEnv(), "\r\n"); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %s is not set", from.Env)
	}
	f, err := os.Open(from.File)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSize {
		return "", fmt.Errorf("%s is over the limit of %d KiB", from.File, maxSize>>10)
	}
	value := strings.TrimRight(string(charset.Decode(data)), "\r\n")
	if value == "" {
		return "", errors.New(from.File + " is empty")
	}
	return value, nil
}

// Peek returns a secret's value so that it can be masked before anyone has asked for it, or "" if the secret is
// missing. Peek does not read a pipe, since that would block, or take the value away from whoever needs it.
func Peek(from composition.Secret) string {
	if from.File != "" {
		info, err := os.Stat(from.File)
		if err != nil || !info.Mode().IsRegular() {
			return ""
		}
	}
	// A missing secret is an error only where the secret is used.
	value, _ := Load(from)
	return value
}

// With returns the masker for text in which the named secrets can have come back, such as the reply
// to a request that carried them.
func (v *Vault) With(names ...string) Masker { return Masker{vault: v, given: names} }

// For returns the masker for the output of a package with these grants.
func (v *Vault) For(grants composition.Grants) Masker { return v.With(GivenBy(grants)...) }

// GivenBy returns the names of the secrets whose values grants hand to a package. The secrets in an http
// grant's headers are not among them, since the host adds those headers itself.
func GivenBy(grants composition.Grants) []string {
	return slices.Concat(grants.Secrets, grants.ArgSecrets, composition.SecretsIn(slices.Collect(maps.Values(grants.Env))...))
}

// Mask masks text from a source that was given no secret. It leaves plain values, such as short words, as they
// are.
func (v *Vault) Mask(text string) string { return v.With().Mask(text) }

// Holds reports whether data holds a secret's value, not counting plain values that could be ordinary text.
func (v *Vault) Holds(data []byte) bool { return v.With().Holds(data) }

// MaskedName returns the name of a known secret whose mask is in data, or "" if there is none.
func (v *Vault) MaskedName(data []byte) string {
	x := v.current()
	if x == nil {
		return ""
	}
	masks := x.find(string(data), func(f *form) bool { return f.kind == maskForm })
	if len(masks) == 0 {
		return ""
	}
	return masks[0].form.name
}
