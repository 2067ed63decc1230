package mount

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

// secretVariables name the keys of the providers in host/model, and the bearer token of the frockhost command.
// Their values are always masked, since a copy may be in any file even if this host never uses the variable.
var secretVariables = []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "FROCKHOST_TOKEN"}

// A knownSecret is a secret that a host can find before anything asks for it.
type knownSecret struct {
	name  string
	value string // Empty if the composition declares the secret and it is missing.
}

// knownSecrets lists the composition's secrets before the host's own, so that a value that is both is masked under
// the composition's name for it.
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

// secretName replaces the characters that a composition does not allow in the name of a secret.
func secretName(name string) string { return notInSecretName.ReplaceAllString(name, "_") }

// learnSecrets lets the vault mask values before their first use, since a value can reach a result without passing
// through a binding.
func (e *Environment) learnSecrets(file *composition.File) {
	for _, known := range knownSecrets(file, e.SecretFiles) {
		e.Vault.Remember(known.name, known.value)
	}
}

// RememberSecret has the vault mask a value that no composition declares, unless the value is empty. It returns the
// name under which the vault knows the secret.
func (e *Environment) RememberSecret(name, value string) string {
	name = secretName(name)
	if value != "" {
		e.Vault.Remember(name, value)
	}
	return name
}

// PlainSecrets returns the names of the known secrets whose values could be ordinary text.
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
