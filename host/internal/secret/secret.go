// Package secret reads the secrets that a composition declares, and masks the values that it has read.
package secret

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/frockhost/frockhost/composition"
)

// Masked stands in for a secret's value.
const Masked = "[secret]"

const (
	maxSize = 64 << 10
	// Masking anything shorter would shred ordinary text, and the gaps would give the value away.
	minMasked = 4
	// A shorter line of a key file, like a PEM marker, is likely to be syntax.
	minMaskedLine = 16
)

// A Vault remembers every value that it has read, rotated ones too. The zero value is ready, and it
// is safe for concurrent use.
type Vault struct {
	mu    sync.Mutex
	forms atomic.Pointer[[]string] // longest first, so that no part of a longer one is left
}

// Read returns a secret's value as it is now. Its error says what to set, and never holds a value.
func (v *Vault) Read(name string, from composition.Secret) (string, error) {
	value, err := load(from)
	if err != nil {
		return "", fmt.Errorf("secret %q: %w", name, err)
	}
	v.Remember(value)
	return value, nil
}

func load(from composition.Secret) (string, error) {
	if from.File == "" {
		if value := strings.TrimRight(os.Getenv(from.Env), "\r\n"); value != "" {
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
	value := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	if value == "" {
		return "", errors.New(from.File + " is empty")
	}
	return value, nil
}

// Remember masks value from now on, also in the encodings in which servers and programs echo text.
func (v *Vault) Remember(value string) {
	if len(value) < minMasked {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	known := v.Forms()
	if slices.Contains(known, value) {
		return
	}
	forms := slices.Concat(known, formsOf(value))
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	forms = slices.Compact(forms)
	v.forms.Store(&forms)
}

func formsOf(value string) []string {
	encoded, _ := json.Marshal(value) // a string always encodes
	inJSON, quoted := string(encoded[1:len(encoded)-1]), strconv.Quote(value)
	forms := []string{
		value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), quoted[1 : len(quoted)-1],
		html.EscapeString(value), url.QueryEscape(value), url.PathEscape(value),
		base64.RawStdEncoding.EncodeToString([]byte(value)), base64.RawURLEncoding.EncodeToString([]byte(value)),
	}
	// Output is masked line by line, and a header loses the spaces around it.
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= minMaskedLine && !strings.HasPrefix(line, "-----") {
			forms = append(forms, line)
		}
	}
	return forms
}

// Forms returns the strings that are masked. Do not modify it.
func (v *Vault) Forms() []string {
	if forms := v.forms.Load(); forms != nil {
		return *forms
	}
	return nil
}

// Holds reports whether Mask would change data.
func (v *Vault) Holds(data []byte) bool {
	return slices.ContainsFunc(v.Forms(), func(form string) bool { return bytes.Contains(data, []byte(form)) })
}

// Mask replaces each known value in s.
func (v *Vault) Mask(s string) string {
	for _, form := range v.Forms() {
		s = strings.ReplaceAll(s, form, Masked)
	}
	return s
}
