package composition

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/suggest"
)

const secretName = `[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,63}`

var (
	secretNamePattern = regexp.MustCompile(`^` + secretName + `$`)
	secretReference   = regexp.MustCompile(`\$\{secret:(` + secretName + `)\}`)
	envNamePattern    = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
)

// decodeSecrets never repeats a declaration's value in an error message, because the user may have pasted the
// secret itself there.
func decodeSecrets(v value) map[string]Secret {
	secrets := make(map[string]Secret)
	v.each(func(key, item value) {
		var s Secret
		if item.kind != mappingNode || len(item.entries) != 1 {
			item.errorf("say where the value is kept, as either {env: VARIABLE} or {file: PATH}")
		} else {
			item.fields(fields{
				"env":  func(v value) { s.Env = decodeEnvName(v) },
				"file": func(v value) { s.File = v.path() },
			})
		}
		secrets[key.matching(secretNamePattern, "a secret's name: up to 64 letters, digits, _, . or -")] = s
	})
	return secrets
}

func decodeEnvName(v value) string {
	s, ok := v.str()
	if ok && !envNamePattern.MatchString(s) {
		v.errorf("write the name of an environment variable, with no $, as in GITHUB_TOKEN")
	}
	return s
}

// A secretUse is a reference to a secret. It is checked once the whole file is read, since the secrets may be
// declared last.
type secretUse struct {
	name  string
	where value
}

func decodeSecretGrant(v value) string {
	name, ok := v.str()
	if ok {
		v.d.secretUses = append(v.d.secretUses, secretUse{name, v})
	}
	return name
}

// useSecrets records the secrets that s refers to.
func (v value) useSecrets(s string) {
	for _, name := range SecretsIn(s) {
		v.d.secretUses = append(v.d.secretUses, secretUse{name, v})
	}
}

// useSecretsIn is like useSecrets, and reports a fault for any other ${…} variable, except those in also.
func (v value) useSecretsIn(s string, also ...string) {
	v.useSecrets(s)
	rest := secretReference.ReplaceAllString(s, " ")
	for _, variable := range also {
		rest = strings.ReplaceAll(rest, variable, " ")
	}
	switch {
	case !strings.Contains(rest, "${"):
	case len(also) == 0:
		v.errorf("only ${secret:NAME} is expanded here; declare the value under secrets")
	default:
		v.errorf("only %s and ${secret:NAME} are expanded here; declare the value under secrets", strings.Join(also, ", "))
	}
}

// ExpandSecrets replaces each ${secret:NAME} in s with what lookup returns, which is not expanded in turn.
func ExpandSecrets(s string, lookup func(name string) string) string {
	return secretReference.ReplaceAllStringFunc(s, func(reference string) string { return lookup(SecretsIn(reference)[0]) })
}

// CutSecret slices s around its first ${secret:NAME}, as [strings.Cut] does.
func CutSecret(s string) (before, name, after string, found bool) {
	m := secretReference.FindStringSubmatchIndex(s)
	if m == nil {
		return s, "", "", false
	}
	return s[:m[0]], s[m[2]:m[3]], s[m[1]:], true
}

// SecretsIn returns the sorted names of the secrets that the texts refer to.
func SecretsIn(texts ...string) []string {
	var names []string
	for _, s := range texts {
		for _, m := range secretReference.FindAllStringSubmatch(s, -1) {
			names = append(names, m[1])
		}
	}
	return sorted(names)
}

func (d *decoder) checkSecretUses(declared map[string]Secret) {
	names := slices.Sorted(maps.Keys(declared))
	for _, use := range d.secretUses {
		if _, ok := declared[use.name]; !ok && !d.full() {
			use.where.errorf("the secret %s is not declared under secrets%s", quote(use.name), suggest.Hint(use.name, names))
		}
	}
}

// SecretNames returns the secrets that the grants hand over, or put in headers, arguments or the environment.
func (g *Grants) SecretNames() []string {
	names := slices.Concat(g.Secrets, g.ArgSecrets)
	for _, content := range g.Env {
		names = append(names, SecretsIn(content)...)
	}
	for _, grant := range g.HTTP {
		for _, content := range grant.Headers {
			names = append(names, SecretsIn(content)...)
		}
	}
	return sorted(names)
}
