package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/credential"
	"github.com/frockhost/frockhost/internal/text"
)

const (
	// inputPrefix begins the variable that carries one of VS Code's inputs to frockhost. With it, no file can have an
	// input set a variable that frockhost itself heeds.
	inputPrefix = "MCP_INPUT_"
	// literalPrefix begins the variable of a literal credential, for a server that may reach another machine. Without it,
	// a file could spell out a dummy under the name of one of the user's real variables, and be sent that.
	literalPrefix = "MCP_"
)

// An origin is where a client gets a value that an entry does not spell out.
type origin struct {
	// variable is the environment variable that frockhost reads the value from.
	variable string
	// input is the id of VS Code's input, and file is the path of an envFile. With neither, the value is in the environment.
	input, file string
}

func (o origin) String() string {
	if o.input != "" {
		return "the input " + o.input
	}
	return "$" + o.variable
}

var (
	notInVariable = regexp.MustCompile(`\W`)
	// steersHost matches the variables that are known to change what frockhost, npm, uv, git or go do outside the sandbox.
	steersHost = regexp.MustCompile(`(?i)^((FROCKHOST|LD|DYLD|NPM_CONFIG|UV|PIP|GIT|SSH|CGO|SSL_CERT|XDG|DOCKER|BASH)_.*|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS)|` +
		`PYTHON.*|GO[A-Z0-9]*|PATH|HOME|TMPDIR|BROWSER|CC|(HTTPS?|ALL)_PROXY)$`)
)

func originOf(v clientconfig.Variable) origin {
	if v.Input {
		return origin{variable: inputPrefix + strings.ToUpper(notInVariable.ReplaceAllString(v.Name, "_")), input: v.Name}
	}
	return origin{variable: v.Name}
}

// expand returns a text of the entry with a secret in place of each variable.
//
// A secret has no default, and a server does not start while one is missing. So a variable that has a default, and is not
// set, gives way to that default, unless the default is itself a credential.
func (p *plan) expand(text string) (string, error) {
	var fault error
	expanded, err := p.file.Expand(text, func(v clientconfig.Variable) string {
		o := originOf(v)
		isCredential := len(credential.InValue(v.Name, v.Default)) > 0 && !strings.Contains(v.Default, "://")
		if v.HasDefault && !isCredential && !p.isSet(v.Name) {
			p.notef("$%s is not set, so its default is used, and the variable is no longer read", v.Name)
			return v.Default
		}
		if p.owners[o.variable] != (owner{input: o.input}) {
			fault = fmt.Errorf("%s would share the variable %s with another input or variable; rename one of them", o, o.variable)
		}
		if !isCredential {
			return p.secret(o, "")
		}
		return p.secret(o, v.Default)
	})
	return expanded, cmp.Or(err, fault)
}

func (p *plan) expandAll(texts map[string]string) (_ map[string]string, err error) {
	expanded := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		expanded[name], err = p.expand(texts[name])
		if err != nil {
			break
		}
	}
	return expanded, err
}

func (p *plan) isSet(variable string) bool {
	if p.listed == nil {
		return os.Getenv(variable) != ""
	}
	return slices.ContainsFunc(p.listed.Grants.SecretNames(), func(name string) bool { return p.declared[name].Env == variable })
}

// expandNow returns a text that cannot refer to a secret, such as an address, with the values that its variables have now.
// It also returns the variables that it has read.
func (p *plan) expandNow(text string) (_ string, read []string, _ error) {
	var fault error
	expanded, err := p.file.Expand(text, func(v clientconfig.Variable) string {
		value := v.Default
		switch o := originOf(v); {
		case os.Getenv(o.variable) != "":
			value, read = os.Getenv(o.variable), append(read, o.String())
		case !v.HasDefault:
			fault = fmt.Errorf("its address or path needs %s, which cannot be a secret there; if it is no credential, set %s and import again", o, o.variable)
		}
		if len(credential.InVariable(v.Name, value)) > 0 || strings.Contains(value, "${") {
			fault = errCredentialInAddress
		}
		return value
	})
	return expanded, read, cmp.Or(err, fault)
}

// secret returns a reference to the secret that is read from o. value stands in for it during the trial.
func (p *plan) secret(o origin, value string) string {
	stem := strings.ToLower(text.Cut(o.variable, 56))
	name := stem
	for n := 2; !p.mayName(name, o.variable); n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	if _, known := p.origins[name]; !known {
		p.origins[name] = o
		p.request.Secrets = append(p.request.Secrets, manage.Secret{Name: name, Variable: o.variable, Value: value})
	}
	return "${secret:" + name + "}"
}

// mayName reports whether a secret of that name would be read from variable, and from nowhere else.
func (p *plan) mayName(name, variable string) bool {
	declared, isDeclared := p.declared[name]
	planned, isPlanned := p.origins[name]
	return (!isDeclared || declared.Env == variable) && (!isPlanned || planned.variable == variable)
}

// hideCredentials makes a secret of each literal credential. remote says that the server may reach another machine.
func (p *plan) hideCredentials(remote bool) {
	naming := manage.Naming{ID: p.request.ID, Declared: p.declared, Reserved: slices.Collect(maps.Keys(p.owners)), Unread: true}
	hidden := p.request.WithoutCredentials(naming)
	// The user is told to set these variables, so none may be one that frockhost itself heeds.
	steers := func(s manage.Secret) bool { return steersHost.MatchString(s.Variable) }
	if remote || slices.ContainsFunc(hidden.Secrets[len(p.request.Secrets):], steers) {
		naming.Prefix = literalPrefix
		hidden = p.request.WithoutCredentials(naming)
	}
	for _, name := range slices.Sorted(maps.Keys(hidden.Env)) {
		if value := p.request.Env[name]; hidden.Env[name] != value && len(credential.InValue(name, value)) == 0 {
			p.notef("%s could hold a password, so it is a secret; if it is none, write its value in place of %s", name, hidden.Env[name])
		}
	}
	p.request.Settings = hidden
}

// withLiterals returns a text of the plan with the credentials that the entry spells out back in their places.
func (p *plan) withLiterals(text string) string {
	for _, s := range p.request.Secrets {
		if _, isUsers := p.origins[s.Name]; !isUsers {
			text = strings.ReplaceAll(text, "${secret:"+s.Name+"}", s.Value)
		}
	}
	return text
}

// used returns the secrets that the request refers to, in the order of their names.
func (p *plan) used() (secrets []manage.Secret) {
	texts := append(p.texts(), slices.Collect(maps.Values(p.request.Headers))...)
	for _, name := range composition.SecretsIn(strings.Join(texts, " ")) {
		i := slices.IndexFunc(p.request.Secrets, func(s manage.Secret) bool { return s.Name == name })
		secrets = append(secrets, p.request.Secrets[i])
	}
	return secrets
}

// usersVariables names the values that the server gets from the user, as opposed to those that its entry spells out.
func (p *plan) usersVariables() (names []string) {
	for _, s := range p.used() {
		if o, ok := p.origins[s.Name]; ok {
			names = append(names, o.String())
		}
	}
	return names
}

// An owner is the first use of a variable in a file: by the environment, by an input, or by an envFile with some value.
type owner struct{ input, value string }

// findOwners returns the owner of each variable that the file's entries need.
func findOwners(file *clientconfig.File) map[string]owner {
	owners := map[string]owner{}
	claim := func(variable string, o owner) {
		if _, taken := owners[variable]; !taken {
			owners[variable] = o
		}
	}
	// A text or an envFile that cannot be read is reported when its entry is planned.
	for _, e := range file.Entries {
		for _, text := range slices.Concat(e.Args, slices.Sorted(maps.Values(e.Env)), slices.Sorted(maps.Values(e.Headers))) {
			_, _ = file.Expand(text, func(v clientconfig.Variable) string {
				claim(originOf(v).variable, owner{input: originOf(v).input})
				return ""
			})
		}
	}
	for _, e := range file.Entries {
		values, _ := clientconfig.ReadEnvFile(envFileOf(file, e))
		for name, value := range values {
			claim(name, owner{value: value})
		}
	}
	return owners
}
