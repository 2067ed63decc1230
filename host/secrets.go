package host

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
)

// secretVariables hold the keys of the providers in host/model, and the bearer token of the frockhost
// command. A copy of one may be in any file, whether or not this host will use it.
var secretVariables = []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "FROCKHOST_TOKEN"}

// A knownSecret is one that a host can find before anything asks for it.
type knownSecret struct {
	name  string
	value string // empty if the composition declares it, and it is missing
}

// knownSecrets lists the composition's secrets first, so that a value is masked under its name there.
func knownSecrets(file *composition.File, files []string) []knownSecret {
	var declared, own []knownSecret
	places := file.Secrets()
	for _, name := range slices.Sorted(maps.Keys(places)) {
		declared = append(declared, knownSecret{name, secret.Peek(places[name])})
	}
	for _, name := range secretVariables {
		own = append(own, knownSecret{name, os.Getenv(name)})
	}
	for _, path := range files {
		own = append(own, knownSecret{secretName(filepath.Base(path)), secret.Peek(composition.Secret{File: path})})
	}
	return append(declared, slices.DeleteFunc(own, func(s knownSecret) bool { return s.value == "" })...)
}

var notInSecretName = regexp.MustCompile(`[^\w.-]`)

// secretName makes a name of the kind that a composition gives to secrets.
func secretName(name string) string { return notInSecretName.ReplaceAllString(name, "_") }

// learnSecrets lets the vault mask values before their first use, since they can reach a result by
// another way than a binding.
func (s *site) learnSecrets(file *composition.File) {
	for _, known := range knownSecrets(file, s.opts.SecretFiles) {
		s.vault.Remember(known.name, known.value)
	}
}

// rememberSecret tells the vault of a value that no composition declares, unless it is empty.
func (s *site) rememberSecret(name, value string) {
	if value != "" {
		s.vault.Remember(secretName(name), value)
	}
}

// MaskSecret has the host mask a secret of the embedding program from now on, as it does a
// composition's, with [secret:name] in its place. An empty value is ignored.
func (h *Host) MaskSecret(name, value string) { h.site.rememberSecret(name, value) }

// PlainSecrets returns the names of the secrets whose values are now plain: those that file declares,
// the model keys and the bearer token. A plain value could be ordinary text, so a host masks it only in
// the output of a package that is given it, and in replies to requests that carried it.
func PlainSecrets(file *composition.File) []string {
	var names []string
	for _, known := range knownSecrets(file, nil) {
		value := strings.TrimSpace(known.value)
		if value != "" && secret.IsPlain(value) && !slices.Contains(names, known.name) {
			names = append(names, known.name)
		}
	}
	return names
}
