package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// planEnvFile gives the server each variable of its envFile as a secret.
func (p *plan) planEnvFile() error {
	if p.entry.EnvFile == "" {
		return nil
	}
	path, err := p.pathOf(p.file.Workspace, p.entry.EnvFile)
	if err != nil {
		return err
	}
	values, err := clientconfig.ReadEnvFile(path)
	switch {
	case errors.Is(err, os.ErrNotExist) && p.listed != nil: // The file is rarely committed, so a clone lacks it.
	case err != nil:
		return fmt.Errorf("its envFile cannot be read, so its variables are not known: %w", err)
	case !p.holds(path):
		p.ask(question{wish: "have the variables in " + path + ", which is outside the project", essential: true})
	}
	nameOf := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variable := p.variableFor(name, values[name])
		if other, taken := nameOf[variable]; taken {
			return fmt.Errorf("%s and %s, in its envFile, would share the variable %s; move one of them to its env", other, name, variable)
		}
		if _, overridden := p.request.Env[name]; !overridden {
			nameOf[variable], p.request.Env[name] = name, p.secret(origin{variable: variable, file: path}, values[name])
		}
	}
	return nil
}

// variableFor returns the variable that frockhost is to read a value of an envFile from. That is the file's own name for it,
// unless the name has another value for another server, is one that frockhost itself heeds, or is one that no shell can set.
func (p *plan) variableFor(name, value string) string {
	if p.owners[name] == (owner{value: value}) && !steersHost.MatchString(name) && shellVariable.MatchString(name) {
		return name
	}
	return literalPrefix + strings.ToUpper(notInVariable.ReplaceAllString(p.request.ID, "_")) + "_" + notInVariable.ReplaceAllString(name, "_")
}

// envFileOf returns the absolute path of an entry's envFile, or "" if it has none.
func envFileOf(file *clientconfig.File, e clientconfig.Entry) string {
	path, err := file.Expand(e.EnvFile, func(v clientconfig.Variable) string { return cmp.Or(os.Getenv(v.Name), v.Default) })
	if path == "" || err != nil {
		return ""
	}
	return hostfs.Absolute(file.Workspace, withHome(path))
}

// serversSetting matches the names of credentials and of a server's usual settings. No list could name every variable
// that makes some program load code, so an envFile may have only these.
var serversSetting = regexp.MustCompile(`(?i)^(\w*(KEY|TOKEN|SECRET|PASSWORD|URL|URI|DSN|ENDPOINT|HOST|PORT|USER|NAME|EMAIL|DATABASE|REGION|MODEL|LEVEL)|` +
	`\w+_(PASS|PAT|IDS?|DB|ENV|ORG|PROJECT|BUCKET|TIMEOUT)|DEBUG)$`)

// envFileToKeep returns the envFile that frockhost's entry is to take over, as the client spells it and as a path. An entry
// can have only one. All of its variables reach frockhost itself, so it must be a file that no package can write, and
// must set nothing that could steer the host.
func (c *connector) envFileToKeep() (spelt, path string) {
	if c.client != clientconfig.VSCode && c.client != clientconfig.Cursor {
		return "", ""
	}
	isHarmless := func(name string) bool { return serversSetting.MatchString(name) && !steersHost.MatchString(name) }
	for _, p := range c.replaced {
		path := envFileOf(p.file, p.entry)
		if path == "" {
			continue
		}
		err := clientconfig.CheckEnvFile(path, isHarmless)
		switch {
		case err != nil && !errors.Is(err, os.ErrNotExist): // A clone lacks the file until its user writes one.
			c.Notes = append(c.Notes, fmt.Sprintf("%s is not frockhost's envFile, since %v", c.spell(path), err))
		case hostfs.Within(path, c.Root) && !(protect.Set{}).Private(path):
			c.Notes = append(c.Notes, c.spell(path)+" is not frockhost's envFile, since a package could write it; name it .env or .env.NAME")
		default:
			return p.entry.EnvFile, path
		}
	}
	return "", ""
}
