package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/install"
)

// A flagSet lists the flags that a launcher may have before the package's name.
type flagSet struct {
	program string
	// plain flags take no value, and valued ones take one.
	plain, valued string
}

// parse returns the values of the leading flags in args, and the words after those.
func (s flagSet) parse(args []string) (values map[string][]string, rest []string, err error) {
	values = map[string][]string{}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag, value, joined := strings.Cut(args[0], "=")
		args = args[1:]
		switch valued := slices.Contains(strings.Fields(s.valued), flag); {
		case flag == "--":
			return values, args, nil
		case valued && !joined && len(args) > 0:
			values[flag], args = append(values[flag], args[0]), args[1:]
		case valued:
			values[flag] = append(values[flag], value)
		case !slices.Contains(strings.Fields(s.plain), flag):
			return nil, nil, unknownFlag(s.program, flag)
		}
	}
	return values, args, nil
}

var (
	npxFlags = flagSet{
		program: "npx",
		plain: "-y --y -yes --yes --no --no-install -q --quiet -s --silent --bun --prefer-online --prefer-offline --ignore-existing " +
			"--ignore-scripts --no-fund --no-audit --no-update-notifier",
		valued: "-p --package --registry --loglevel --cache",
	}
	uvxFlags = flagSet{
		program: "uvx",
		plain:   "-q --quiet -v --verbose -n --no-cache --refresh -U --upgrade --isolated --native-tls --no-progress --no-config",
		valued:  "--from --spec --with -w -p --python --refresh-package --index --index-url -i --default-index --link-mode",
	}
	pythonMinor = regexp.MustCompile(`3\.\d+`)
	// publicRegistry matches the registries that are used when none is named.
	publicRegistry   = regexp.MustCompile(`^https://(registry\.npmjs\.(org|com)|pypi\.org/simple)/?$`)
	registryVariable = regexp.MustCompile(`(?i)^(npm_config_(.*:)?registry|(uv|pip)_(default_|extra_)?index(_url)?)$`)
)

// readNPX takes in the arguments of npx. With npm exec, a -- comes between the package and its own arguments.
func (e *Entry) readNPX(args []string, npmExec bool) error {
	flags, args, err := npxFlags.parse(args)
	if err != nil {
		return err
	}
	if err := e.readPackage(install.NPM, append(flags["-p"], flags["--package"]...), args); err != nil {
		return err
	}
	if npmExec && len(e.Args) > 0 && e.Args[0] == "--" {
		e.Args = e.Args[1:]
	}
	switch e.Package.Name {
	case "mcp-remote":
		return e.readBridge(e.Args)
	case "tsx", "ts-node", "dotenv-cli", "@dotenvx/dotenvx", "envmcp", "cross-env", "@smithery/cli", "supergateway":
		return fmt.Errorf("it is started through %s, which runs a server that frockhost could not pin", e.Package.Name)
	}
	return e.checkRegistry(flags["--registry"])
}

func (e *Entry) readUVX(args []string) error {
	flags, args, err := uvxFlags.parse(args)
	if err != nil {
		return err
	}
	packages := append(flags["--from"], flags["--spec"]...)
	if err := e.readPackage(install.PyPI, packages, args); err != nil {
		return err
	}
	if err := e.readMore(append(flags["--with"], flags["-w"]...)); err != nil {
		return err
	}
	e.Package.Python = pythonMinor.FindString(strings.Join(append(flags["--python"], flags["-p"]...), " "))
	return e.checkRegistry(slices.Concat(flags["--index"], flags["--index-url"], flags["-i"], flags["--default-index"]))
}

// errNotInRegistry stands in for the errors of package install, which repeat an address that may hold a token.
var errNotInRegistry = errors.New("its package is a folder, an archive or a repository, and not a name in a registry")

// readPackage takes in the words after a launcher's flags. The first names the package, unless a flag has named some, in
// which case it names the program.
func (e *Entry) readPackage(registry install.Registry, named, words []string) error {
	if len(words) == 0 {
		return errors.New("it names no package")
	}
	spec, err := install.Parse(string(registry) + ":" + slices.Concat(named, words)[0])
	if err != nil {
		return errNotInRegistry
	}
	e.Kind, e.Package, e.Args = Package, spec, words[1:]
	if len(named) == 0 {
		return nil
	}
	e.Package.Bin = words[0]
	return e.readMore(named[1:])
}

// readMore takes in the packages that are to be installed beside the server's.
func (e *Entry) readMore(packages []string) error {
	for _, name := range packages {
		if _, err := install.Parse(string(e.Package.Registry) + ":" + name); err != nil {
			return errNotInRegistry
		}
		e.Package.With = append(e.Package.With, name)
	}
	return nil
}

// checkRegistry refuses a package from a registry of the entry's own choice. Under the same name, the user's registry
// may have someone else's code.
func (e *Entry) checkRegistry(named []string) error {
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		if registryVariable.MatchString(name) {
			named = append(named, e.Env[name])
		}
	}
	if slices.ContainsFunc(named, func(registry string) bool { return !publicRegistry.MatchString(registry) }) {
		return errors.New("its package comes from a registry of its own; if you trust that, make it your registry and use frockhost add")
	}
	return nil
}

// readBridge takes in the arguments of mcp-remote, which lets a client reach a remote server as frockhost can by itself.
// It fills in variables in its headers from its own environment.
func (e *Entry) readBridge(args []string) error {
	var address, transport string
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case arg == "--header" && len(args) > 1:
			name, value, _ := strings.Cut(args[1], ":")
			e.Headers[name], args = e.withOwnEnv(strings.TrimSpace(value)), args[1:]
		case arg == "--transport" && len(args) > 1:
			transport, args = map[string]string{"sse-only": "sse", "http-only": "http"}[args[1]], args[1:]
		case arg == "--ignore-tool" && len(args) > 1:
			e.Exclude, args = append(e.Exclude, args[1]), args[1:]
		case slices.Contains([]string{"-y", "--allow-http", "--debug", "--silent", "--enable-proxy"}, arg):
		case strings.HasPrefix(arg, "-"):
			return unknownFlag("mcp-remote", arg)
		default:
			address = cmp.Or(address, arg) // A second word is the port for a login.
		}
	}
	if address == "" {
		return errors.New("it gives mcp-remote no address")
	}
	e.Package, e.Args, e.Env = install.Spec{}, nil, nil
	return e.readAddress(address, transport)
}

func (e *Entry) withOwnEnv(text string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		return cmp.Or(e.Env[reference[2:len(reference)-1]], reference)
	})
}
