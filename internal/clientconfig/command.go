package clientconfig

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	assignment  = regexp.MustCompile(`(?s)^(\w[\w.:-]*)=(.*)`)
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
		return e.readScript(args)
	case python.MatchString(name):
		return errors.New("it needs the packages of this machine's Python, which cannot be pinned; add the server as pypi:NAME, or see frockhost wrap")
	case slices.Contains(launchers, name):
		if len(args) > 0 && slices.Contains([]string{"run", "exec", "compose", "mcp"}, args[0]) {
			name += " " + args[0]
		}
		return fmt.Errorf("it is started through %s, so frockhost can neither pin nor confine it", name)
	}
	e.Kind, e.Target, e.Args = Program, program, args
	return nil
}

// nodeFlag matches the flags of Node.js that take no separate value and load no code.
var nodeFlag = regexp.MustCompile(`^--(no-[a-z-]+|experimental-[a-z-]+|enable-source-maps|use-[a-z]+-ca|max-old-space-size=\d+)$`)

func (e *Entry) readScript(args []string) error {
	e.Kind, e.Interpreter = Script, []string{"node"}
	for len(args) > 0 && nodeFlag.MatchString(args[0]) {
		e.Interpreter, args = append(e.Interpreter, args[0]), args[1:]
	}
	switch {
	case len(args) == 0:
		return errors.New("it gives node no file to run")
	case strings.HasPrefix(args[0], "-"):
		return unknownFlag("node", args[0])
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
