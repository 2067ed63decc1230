package composition

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/frockhost/frockhost/manifest"
)

// MCP servers and commands are ordinary programs that cannot call the host's bindings. The kernel and a proxy
// enforce their grants, so they cannot be given every kind of grant.

const (
	commandBuiltin         = "command"
	defaultCommandDeadline = 2 * time.Minute
	// commandGrace is how much longer a call's default deadline is than its command's, so that the call can
	// still return what a command printed before it timed out.
	commandGrace = 5 * time.Second
)

// The host expands these variables in a server's args and in grants.env.
const (
	HomeVariable = "${home}" // HomeVariable stands for the program's private home.
	DirVariable  = "${dir}"  // DirVariable stands for the composition's folder.
)

// argument returns the value as one argument of a program's command line.
func (v value) argument() string {
	s, _ := v.str()
	if strings.ContainsRune(s, 0) {
		v.errorf("an argument cannot hold a NUL character")
	}
	return s
}

// serverArgument is like argument, and may refer to secrets, since many servers take a password in no other way.
func (v value) serverArgument() string {
	s := v.argument()
	v.useSecrets(s)
	return s
}

func (v value) commandArgument() string {
	s := v.argument()
	if secretReference.MatchString(s) {
		v.errorf("a secret cannot be a command's argument, which every user of the machine can see; put it in grants.env")
	}
	return s
}

var variableNamePattern = regexp.MustCompile(`^[^=\pZ\pC]+$`)

// IsVariableName reports whether a program can be granted a variable of that name. Programs read names that no shell
// could set, such as HEADER_X-API-Key and Logging:Level.
func IsVariableName(name string) bool { return variableNamePattern.MatchString(name) }

// decodeEnv never repeats a variable's value in an error message, because the value may hold a token.
func decodeEnv(v value) map[string]string {
	var env map[string]string
	v.each(func(key, item value) {
		if !IsVariableName(key.text) {
			key.errorf("a variable's name has no space and no =; write NAME: VALUE")
			return
		}
		content, _ := item.str()
		if strings.ContainsRune(content, 0) {
			item.errorf("a variable cannot hold a NUL character")
		}
		item.useSecretsIn(content, HomeVariable, DirVariable)
		if env == nil {
			env = make(map[string]string)
		}
		env[key.text] = content
	})
	return env
}

func decodeCommands(v value) (commands []Command) {
	v.each(func(key, item value) {
		if !manifest.ValidToolName(key.text) {
			key.errorf("%s is not a command's name: a letter, then up to 63 letters, digits, _ or -", quote(key.text))
		}
		c := Command{Name: key.text, Deadline: defaultCommandDeadline}
		if item.kind == scalarNode || item.kind == listNode {
			item.errorf("expected a mapping, such as {argv: [go, test, ./...]}")
			return
		}
		item.fields(fields{
			"argv":     func(v value) { c.Argv = decodeArgv(v) },
			"read":     func(v value) { c.Read = sorted(listOf(v, value.path)) },
			"args":     func(v value) { c.Args = v.boolean() },
			"deadline": func(v value) { c.Deadline = v.duration() },
		}, "argv")
		commands = append(commands, c)
	})
	slices.SortFunc(commands, func(a, b Command) int { return strings.Compare(a.Name, b.Name) })
	return commands
}

func decodeArgv(v value) []string {
	if v.kind == scalarNode {
		v.errorf("no shell splits it, so write a list of words, such as [go, test, ./...]")
		return nil
	}
	argv := listOf(v, value.commandArgument)
	switch {
	case len(argv) > 0 && strings.ContainsAny(argv[0], `/\`):
		argv[0] = v.at(v.items[0]).path()
	case v.kind != mappingNode && (len(argv) == 0 || argv[0] == ""):
		v.errorf("name a program first, as in [go, test, ./...]")
	}
	return argv
}

func (pkg *Package) isServer() bool { return pkg.Manifest.Runtime.Kind == manifest.RuntimeMCP }

// RunsPrograms reports whether the package is an MCP server or may run commands.
func (pkg *Package) RunsPrograms() bool { return pkg.isServer() || len(pkg.Grants.Commands) > 0 }

// Tunnels reports whether the HTTP grant only says where a program may connect, so that the host can pass the
// program's TLS on unread. Any other grant needs the host to read each request.
func (g HTTPGrant) Tunnels() bool { return g.AnyMethod() && g.CAFile == "" }

// AnyMethod reports whether a program may use every method under the HTTP grant, and not only its Methods. A grant
// that adds headers lends the user's authority, so by default it lets a program only read, as it does a plugin.
func (g HTTPGrant) AnyMethod() bool { return !g.NamesMethods && g.Headers == nil }

// dropProgramSettings drops args and grants.env from a package that runs no program to give them to.
func (pkg *Package) dropProgramSettings() {
	if !pkg.isServer() {
		pkg.Args, pkg.Grants.ArgSecrets = nil, nil
	}
	if !pkg.RunsPrograms() {
		pkg.Grants.Env = nil
	}
}

func (p *planner) refuseForServer(pkg *Package, grant string) {
	remedy := fmt.Sprintf("Remove the grant from the package at %s.", pkg.Position)
	if grant == string(manifest.PermSecrets) {
		remedy = fmt.Sprintf(`In the package at %s, write instead: grants: {env: {VARIABLE: "${secret:NAME}"}}`, pkg.Position)
	}
	p.fail(pkg, fmt.Sprintf("is granted %s, which an MCP server cannot use", grant),
		"It has no bindings, so its grants are workspace, http, tcp, env, elicitation, sampling and roots.", remedy)
}

func (p *planner) checkPrograms(pkg *Package) {
	if pkg.Manifest.Runtime.IsRemote() {
		p.checkRemote(pkg)
		return
	}
	if pkg.Args != nil && !pkg.isServer() {
		p.fail(pkg, "has args, which only an MCP server takes",
			fmt.Sprintf("Remove args from the package at %s; a plugin's settings go in config.", pkg.Position))
	}
	if !pkg.RunsPrograms() {
		if pkg.Grants.Env != nil {
			p.fail(pkg, "is granted env, which only an MCP server or a command gets",
				fmt.Sprintf("Remove the grant from the package at %s; a plugin takes config, and secrets through grants.secrets.", pkg.Position))
		}
		return
	}
	if pkg.isServer() && string(pkg.Config) != emptyObject {
		p.warn(pkg, "has config, which an MCP server never sees", fmt.Sprintf("In the package at %s, use args or grants.env.", pkg.Position))
	}
}
