package clientconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	variable = regexp.MustCompile(`\$\{[^{}]*\}`)
	// bareVariable is the form of Gemini CLI and of shells. Only capitals count, so that pa$sword stays a password.
	bareVariable    = regexp.MustCompile(`\$([A-Z_][A-Z0-9_]*)\b`)
	windowsVariable = regexp.MustCompile(`%([A-Z_][A-Z0-9_]{2,})%`)
	envVariable     = regexp.MustCompile(`(?s)^(?:env:)?([A-Za-z_]\w*)(:-(.*))?$`)
	inputVariable   = regexp.MustCompile(`^input:([\w. /-]+)$`)
	// editorVariable matches what only a running editor or a client's plugin knows.
	editorVariable = regexp.MustCompile(`^(file[A-Z]\w*|file|relativeFile\w*|lineNumber|selectedText|execPath|extensionPath|CLAUDE_PLUGIN_\w+)$`)
	otherVariable  = regexp.MustCompile(`^(secret|config|command|workspaceFolder):`)
)

// A Variable is a value that the client takes from its environment, or that VS Code asks the user for.
type Variable struct {
	// Name is the environment variable's name, or the input's id.
	Name  string
	Input bool
	// Default, if HasDefault is set, stands in for an environment variable that is not set.
	Default    string
	HasDefault bool
}

// Expand replaces the variables in a text of one of f's entries. Those that name the workspace or the user's home become
// absolute paths, and each other becomes what lookup returns.
//
// A ${ in the result is always one that lookup wrote whole, so a file cannot spell a reference to a composition's secret.
func (f *File) Expand(text string, lookup func(Variable) string) (string, error) {
	var (
		fault      error
		references int
	)
	expanded := variable.ReplaceAllStringFunc(text, func(reference string) string {
		content := reference[2 : len(reference)-1]
		env, input := envVariable.FindStringSubmatch(content), inputVariable.FindStringSubmatch(content)
		var value string
		switch {
		case content == "/":
			return "/"
		case input != nil:
			value = lookup(Variable{Name: input[1], Input: true})
		case env == nil || editorVariable.MatchString(env[1]):
			fault = unknownVariable(content)
		case f.place(env[1]) != "":
			return f.place(env[1])
		default:
			value = lookup(Variable{Name: env[1], Default: env[3], HasDefault: env[2] != ""})
		}
		references += strings.Count(value, "${")
		return value
	})
	if fault == nil && strings.Count(expanded, "${") != references {
		fault = errors.New("it has a ${ that is not closed, or one variable inside another")
	}
	return expanded, fault
}

// place returns the value of a variable that says where things are, or "" for any other.
func (f *File) place(name string) string {
	switch name {
	case "workspaceFolder", "workspaceRoot", "workspacePath", "cwd", "PWD", "CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR":
		return f.Workspace
	case "workspaceFolderBasename":
		return filepath.Base(f.Workspace)
	case "userHome", "HOME", "USERPROFILE":
		return homeDir()
	case "pathSeparator":
		return "/"
	}
	return ""
}

// unknownVariable names a variable only as far as it is known not to be a credential.
func unknownVariable(content string) error {
	name, _, _ := strings.Cut(content, ":-")
	switch {
	case editorVariable.MatchString(name):
	case otherVariable.MatchString(content):
		name = otherVariable.FindString(content) + "..."
	default:
		name = "..."
	}
	return fmt.Errorf("it uses a variable, ${%s}, whose value frockhost cannot know", name)
}
