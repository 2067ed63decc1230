package manage

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/credential"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/tree"
)

// A Secret is one that the composition reads from an environment variable.
type Secret struct {
	Name, Variable string
	// Value, if set, stands in for the variable while the package is tried. It is never written anywhere.
	Value string
}

// An Unset is a secret of a package whose variable is not set.
type Unset struct {
	Name     string `json:"name"`
	Variable string `json:"variable"`
	// Replaces is true if the secret takes the place of a credential that the request spelt out.
	Replaces bool `json:"replaces"`
}

// unset returns the entry's secrets that the user still has to provide.
func (e *entry) unset() []Unset {
	all := []Unset{}
	for _, name := range e.member.Grants.SecretNames() {
		if variable := e.doc.File().Secrets()[name].Env; variable != "" && os.Getenv(variable) == "" {
			all = append(all, Unset{name, variable, slices.ContainsFunc(e.Secrets, func(s Secret) bool { return s.Name == name && s.Value != "" })})
		}
	}
	return all
}

// lendValues lets hosts read the secrets that have a Value, until the caller calls restore.
func (s Settings) lendValues() (restore func()) {
	var restores []func()
	for _, secret := range s.Secrets {
		if secret.Value != "" {
			restores = append(restores, composition.Lend(secret.Variable, secret.Value))
		}
	}
	return func() {
		for _, restore := range restores {
			restore()
		}
	}
}

// A Naming says how to name the secrets that take the place of one package's credentials.
type Naming struct {
	ID       string
	Declared map[string]composition.Secret
	// Reserved lists variables that mean something else, although no declared secret is read from them.
	Reserved []string
	// Prefix, if set, begins the name of each new variable.
	Prefix string
	// Unread is set if the user has not typed the settings. A variable is then a credential unless it shows otherwise.
	Unread bool
}

// WithoutCredentials returns the settings with a secret in place of each credential.
func (s Settings) WithoutCredentials(n Naming) Settings {
	k := &keeper{Naming: n, secrets: slices.Clone(s.Secrets)}
	s.Args, s.Env, s.HTTP = slices.Clone(s.Args), maps.Clone(s.Env), slices.Clone(s.HTTP)
	for i, spans := range credential.InArgs(s.Args) {
		s.Args[i] = k.replace(s.Args[i], spans, "")
	}
	inVariable := credential.InValue
	if n.Unread {
		inVariable = credential.InVariable
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		s.Env[name] = k.replace(s.Env[name], inVariable(name, s.Env[name]), name)
	}
	for i := range s.HTTP {
		s.HTTP[i].Headers = k.replaceInHeaders(s.HTTP[i].Headers)
	}
	s.Headers = k.replaceInHeaders(s.Headers)
	s.Secrets = k.secrets
	return s
}

// A keeper makes secrets of the credentials in one package's settings.
type keeper struct {
	Naming
	secrets []Secret
}

// replace returns value with a secret in place of each span. variable names the server's variable that holds value, if
// any. A secret that is all of it is read from the user's variable of the same name, unless that is taken.
func (k *keeper) replace(value string, spans []credential.Span, variable string) string {
	return credential.Replace(value, spans, func(span credential.Span) string {
		found := value[span.Start:span.End]
		stem := variableName(k.Prefix + k.ID + "_" + strings.TrimPrefix(cmp.Or(span.Name, "token"), strings.ToUpper(k.ID)+"_"))
		candidate := stem
		if found == value && beginsVariable.MatchString(variable) && k.Prefix == "" {
			candidate = variableName(variable)
		}
		for n := 1; !k.take(candidate, found); n++ {
			candidate = stem + strings.TrimSuffix("_"+strconv.Itoa(n), "_1")
		}
		return "${secret:" + strings.ToLower(candidate) + "}"
	})
}

func (k *keeper) replaceInHeaders(headers map[string]string) map[string]string {
	headers = maps.Clone(headers)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name] = k.replace(headers[name], credential.InHeader(name, headers[name]), "")
	}
	return headers
}

// take makes variable the place of a secret with that value, unless the variable or the secret's name means another.
func (k *keeper) take(variable, value string) bool {
	secret := Secret{Name: strings.ToLower(variable), Variable: variable, Value: value}
	clashes := func(other Secret) bool { return other.Name == secret.Name || other.Variable == variable }
	if i := slices.IndexFunc(k.secrets, clashes); i >= 0 {
		return k.secrets[i] == secret
	}
	now := os.Getenv(variable)
	if now != value && (now != "" || slices.Contains(k.Reserved, variable)) {
		return false
	}
	for name, from := range k.Declared {
		if clashes(Secret{Name: name, Variable: from.Env}) && (from.Env != variable || now != value) {
			return false
		}
	}
	k.secrets = append(k.secrets, secret)
	return true
}

var (
	beginsVariable = regexp.MustCompile(`^[A-Za-z_]`)
	notInVariable  = regexp.MustCompile(`\W+`)
)

// variableName returns a variable's name that, with a number after it, is short enough to name a secret too.
func variableName(name string) string {
	return strings.ToUpper(text.Cut(notInVariable.ReplaceAllString(name, "_"), 56))
}

// checkCommand refuses a credential in the command of the server in dir, since a manifest cannot refer to a secret.
func checkCommand(command []string, dir string) error {
	for i, spans := range credential.InArgs(command) {
		isFile := tree.Holds(dir, command[i]) || exists(command[i])
		if i > 0 && (len(spans) > 0 && !isFile || composition.SecretsIn(command[i]) != nil) {
			return usagef("word %d of the command looks like a credential, and the command goes into the manifest; "+
				"give that word and those after it with --arg, which makes a secret of it", i+1)
		}
	}
	return nil
}

// checkConfig refuses a credential in a plugin's config, where no secret is expanded. It skips what is not JSON, which
// the editor reports.
func checkConfig(config jsontext.Value) error {
	for dec := jsontext.NewDecoder(bytes.NewReader(config)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return nil
		}
		// An object's keys are at its odd positions.
		if kind, n := dec.StackIndex(dec.StackDepth()); token.Kind() != '"' || kind == '{' && n%2 == 1 {
			continue
		}
		if place := dec.StackPointer(); len(credential.InValue(place.LastToken(), token.String())) > 0 {
			return usagef("--config: the value at %s looks like a credential, and a config is written into the composition.\n"+
				"Let the plugin read it with --secret NAME. If it is none, give an empty value and edit the entry afterwards", place)
		}
	}
}
