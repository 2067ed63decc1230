package edit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
)

var secretsPath = path{"secrets"}

// DeclareSecret declares a secret that is read from an environment variable. It refuses a name that is declared to be
// read from somewhere else, since a package would then be handed a secret that was meant for another.
func (d *Document) DeclareSecret(name, variable string) error {
	old, isDeclared := d.file.Secrets()[name]
	switch {
	case isDeclared && old.Env == variable:
		return nil
	case isDeclared:
		return fmt.Errorf("%s declares the secret %q already, and does not read it from $%s; give the new secret another name", d.path, name, variable)
	}
	secret := declaration(name, variable)
	if err := checkText(mapping(secret)); err != nil {
		return err
	}
	return d.change("add this to its secrets: "+style{}.inline(mapping(secret), false), func(next *draft) error {
		return next.merge(secretsPath, mapping(secret).asBlock())
	})
}

func declaration(name, variable string) *entry {
	return field(name, mapping(field("env", word(variable))))
}

// declareMissing declares those of the named secrets that the file lacks, each with its usual variable.
func (d *draft) declareMissing(names []string) error {
	missing := mapping().asBlock()
	for _, name := range names {
		if d.means.at(secretsPath.key(name)) == nil {
			missing.entries = append(missing.entries, declaration(name, variableFor(name)))
		}
	}
	return d.merge(secretsPath, missing)
}

// newVariables returns the variables of the secrets that after declares and before does not.
func newVariables(before, after *composition.File) (variables []string) {
	for _, name := range slices.Sorted(maps.Keys(after.Secrets())) {
		if _, ok := before.Secrets()[name]; !ok {
			variables = append(variables, after.Secrets()[name].Env)
		}
	}
	return variables
}
