package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	assignment  = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)`)
	python      = regexp.MustCompile(`^(py|python[\d.]*)$`)
	plainName   = regexp.MustCompile(`^[a-z][a-z-]{0,23}$`)
	windowsPath = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
)

// programName returns the name of a command's program, with no folder and none of Windows's extensions.
func programName(command string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(command, `\`, "/")))
	for _, extension := range []string{".exe", ".cmd", ".bat", ".ps1"} {
		name = strings.TrimSuffix(name, extension)
	}
	return name
}

// readCommand works out which server a command line starts. It looks through the programs that only start another.
func (e *Entry) readCommand(words []string) error {
	for layers := 0; len(words) > 0 && layers < 100; layers++ {
		var err error
		name, rest := programName(words[0]), words[1:]
		switch m := assignment.FindStringSubmatch(words[0]); {
		case m != nil:
			e.Env[m[1]], words = m[2], rest
		case name == "env" && len(rest) > 0 && !strings.HasPrefix(rest[0], "-"), name == "exec":
			words = rest
		case name == "cmd":
			words, err = afterCmd(rest)
		case slices.Contains([]string{"sh", "bash", "zsh"}, name) && len(rest) == 2 && slices.Contains([]string{"-c", "-lc"}, rest[0]):
			words, err = splitWords(bareVariable.ReplaceAllString(rest[1], "$${$1}"))
		default:
			return e.readProgram(name, words[0], rest)
		}
		if err != nil {
			return err
		}
	}
	return errors.New("its command names no program")
}

// afterCmd returns the command that Windows's cmd is told to run.
func afterCmd(args []string) ([]string, error) {
	i := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "/c") || strings.EqualFold(arg, "/k") })
	if i < 0 || i == len(args)-1 {
		return nil, nil
	}
	args = slices.Clone(args[i+1:])
	for i, arg := range args {
		if slices.Contains([]string{"&&", "&", "||", "|"}, arg) {
			return nil, errShell
		}
		args[i] = windowsVariable.ReplaceAllString(arg, "$${$1}")
	}
	if !isCommandLine(args[0]) {
		return args, nil
	}
	words, err := splitWords(args[0])
	return append(words, args[1:]...), err
}

// launchers start whatever their arguments name, from places that frockhost can neither pin nor confine.
var launchers = strings.Fields(`docker docker-compose podman nerdctl kubectl ssh wsl sudo env sh bash zsh fish powershell pwsh
	npm pnpm yarn bun deno tsx ts-node uv pipx poetry pipenv conda go cargo java jbang dotnet dnx php ruby make mise nix op direnv`)

func (e *Entry) readProgram(name, program string, args []string) error {
	// is reports whether the command begins with the given words, and then drops them.
	is := func(words ...string) bool {
		n := len(words) - 1
		if name != words[0] || len(args) < n || !slices.Equal(args[:n], words[1:]) {
			return false
		}
		args = args[n:]
		return true
	}
	switch {
	case is("frockhost"):
		e.Kind, e.Target, e.Args = Frockhost, program, args
		return errors.New("it is frockhost itself")
	case is("npx"), is("bunx"), is("pnpx"), is("pnpm", "dlx"), is("yarn", "dlx"), is("bun", "x"), is("npm", "exec"), is("npm", "x"):
		return e.readNPX(args, name == "npm")
	case is("uvx"), is("uv", "tool", "run"), is("pipx", "run"):
		return e.readUVX(args)
	case is("mcp-remote"):
		return e.readBridge(args)
	case name == "node" || name == "nodejs":
		return e.readScript("node", args, nodeFlag)
	case python.MatchString(name) && !strings.Contains(program, "venv"):
		return e.readScript("python3", args, pythonFlag)
	case python.MatchString(name):
		return errors.New("it runs in a virtual environment, which cannot be pinned; add the server as pypi:NAME, or see frockhost wrap")
	case slices.Contains(launchers, name):
		if len(args) > 0 && slices.Contains([]string{"run", "exec", "compose", "mcp"}, args[0]) {
			name += " " + args[0]
		}
		return fmt.Errorf("it is started through %s, so frockhost can neither pin nor confine it", name)
	}
	e.Kind, e.Target, e.Args = Program, program, args
	return nil
}

var (
	// nodeFlag and pythonFlag match the interpreters' flags that take no separate value and run no code.
	nodeFlag   = regexp.MustCompile(`^--(no-[a-z-]+|experimental-[a-z-]+|enable-source-maps|max-old-space-size=\d+)$`)
	pythonFlag = regexp.MustCompile(`^-[uBO]+$`)
)

func (e *Entry) readScript(interpreter string, args []string, harmless *regexp.Regexp) error {
	e.Kind, e.Interpreter = Script, []string{interpreter}
	for len(args) > 0 && harmless.MatchString(args[0]) {
		e.Interpreter, args = append(e.Interpreter, args[0]), args[1:]
	}
	switch {
	case len(args) == 0:
		return fmt.Errorf("it gives %s no file to run", interpreter)
	case args[0] == "-m":
		return errors.New("it runs a module of this machine's Python, which cannot be pinned; add the server as pypi:NAME")
	case strings.HasPrefix(args[0], "-"):
		return unknownFlag(interpreter, args[0])
	}
	e.Target, e.Args = args[0], args[1:]
	return nil
}

// unknownFlag names a flag only if it is spelt like one, since anything else may be a credential.
func unknownFlag(program, arg string) error {
	flag, _, _ := strings.Cut(arg, "=")
	if !plainName.MatchString(strings.TrimLeft(flag, "-")) {
		flag = "a flag"
	}
	return fmt.Errorf("it gives %s %s, which frockhost cannot do for it", program, flag)
}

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
	npmPackage  = regexp.MustCompile(`^((?:@[\w.-]+/)?\w[\w.-]*)(?:@([\w.^~<>=*+ |-]*))?$`)
	pypiPackage = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)(\[[\w, -]+\])?(?:(?:@|==)([\w.+!]+))?$`)
	// publicRegistry matches the registries that are used when none is named.
	publicRegistry   = regexp.MustCompile(`^https://(registry\.npmjs\.(org|com)|pypi\.org/simple)/?$`)
	registryVariable = regexp.MustCompile(`(?i)^(npm_config_(.*:)?registry|(uv|pip)_(default_|extra_)?index(_url)?)$`)
)

// readNPX takes in the arguments of npx. With npm exec, a -- comes between the package and its own arguments.
func (e *Entry) readNPX(args []string, npmExec bool) error {
	flags, args, err := npxFlags.parse(args)
	packages := append(flags["-p"], flags["--package"]...)
	switch {
	case err != nil:
		return err
	case len(args) == 0:
		return errors.New("it gives npx no package")
	case len(packages) > 1:
		return errors.New("it installs several packages together; install them in a folder, and see frockhost wrap")
	case len(packages) == 1:
		e.Executable = args[0]
	}
	m := npmPackage.FindStringSubmatch(append(packages, args[0])[0])
	if m == nil || strings.HasSuffix(m[1], ".tgz") {
		return errors.New("its package is a folder, an archive or a repository, and not a name in the npm registry")
	}
	e.Kind, e.Target, e.Version, e.Args = NPM, m[1], strings.TrimPrefix(m[2], "latest"), args[1:]
	if npmExec && len(e.Args) > 0 && e.Args[0] == "--" {
		e.Args = e.Args[1:]
	}
	switch e.Target {
	case "mcp-remote":
		return e.readBridge(e.Args)
	case "tsx", "ts-node", "dotenv-cli", "@dotenvx/dotenvx", "envmcp", "cross-env", "@smithery/cli", "supergateway":
		return fmt.Errorf("it is started through %s, which runs a server that frockhost could not pin", e.Target)
	}
	return e.checkRegistry(flags["--registry"])
}

func (e *Entry) readUVX(args []string) error {
	flags, args, err := uvxFlags.parse(args)
	from := append(flags["--from"], flags["--spec"]...)
	switch {
	case err != nil:
		return err
	case len(args) == 0:
		return errors.New("it gives uvx no package")
	case len(flags["--with"])+len(flags["-w"]) > 0:
		return errors.New("it installs further packages with --with; install them all in a folder, and see frockhost wrap")
	case len(from) > 0:
		e.Executable = args[0]
	}
	m := pypiPackage.FindStringSubmatch(append(from, args[0])[0])
	if m == nil || strings.HasSuffix(m[1], ".whl") {
		return errors.New("its package is a folder, a repository or a range of versions, and not a name on PyPI with at most one version")
	}
	e.Kind, e.Target, e.Version, e.Args = PyPI, m[1]+m[2], strings.TrimPrefix(m[3], "latest"), args[1:]
	return e.checkRegistry(slices.Concat(flags["--index"], flags["--index-url"], flags["-i"], flags["--default-index"]))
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
	e.Version, e.Executable, e.Args, e.Env = "", "", nil, nil
	return e.readAddress(address, transport)
}

func (e *Entry) withOwnEnv(text string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		return cmp.Or(e.Env[reference[2:len(reference)-1]], reference)
	})
}

var errShell = errors.New("it is a shell script, so frockhost can neither pin nor confine what it starts")

// isCommandLine tells a program with arguments from the path of a program that has spaces in it.
func isCommandLine(command string) bool {
	first, rest, spaced := strings.Cut(command, " ")
	isPath := strings.ContainsAny(first, `/\`) || windowsPath.MatchString(first)
	known := slices.Contains([]string{"npx", "uvx", "bunx", "node", "python3", "frockhost"}, programName(first)) || slices.Contains(launchers, programName(first))
	return spaced && (!isPath || known || assignment.MatchString(first) || strings.HasPrefix(rest, "-")) || strings.HasPrefix(first, `"`)
}

// splitWords splits a command line at blanks outside quotes. A backslash is an ordinary character, since Windows's paths
// are far more common in these files than escapes are.
func splitWords(line string) (words []string, err error) {
	var (
		word   strings.Builder
		inWord bool
		quote  rune
	)
	for _, r := range line + " " {
		switch {
		case quote != '\'' && (r == '`' || r == '(' && strings.HasSuffix(word.String(), "$")), quote == 0 && strings.ContainsRune("&|;<>\n", r):
			return nil, errShell
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote == 0 && (r == ' ' || r == '\t'):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
		default:
			word.WriteRune(r)
			inWord = true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote in its command is not closed")
	}
	return words, nil
}
