package tree

import (
	"bufio"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Argv returns a manifest's command with each word that is a path in the tree at root made absolute, since a
// server starts in another folder. The VALUE of "--flag=VALUE" is treated the same way.
func Argv(command []string, root string) []string {
	argv := slices.Clone(command)
	for i, word := range argv {
		flag := ""
		if name, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "-") {
			flag, word = name+"=", value
		}
		if Holds(root, word) {
			argv[i] = flag + filepath.Join(root, filepath.FromSlash(word))
		}
	}
	return argv
}

// Interpreter returns the program outside the tree at root that command runs:
// its first word, or what the "#!" line of that file names. It is "" if there is none.
func Interpreter(command []string, root string) string {
	if len(command) == 0 {
		return ""
	}
	if !Holds(root, command[0]) {
		return command[0]
	}
	f, err := os.Open(filepath.Join(root, filepath.FromSlash(command[0])))
	if err != nil {
		return ""
	}
	defer f.Close()
	first, _ := bufio.NewReader(f).ReadSlice('\n')
	line, isScript := strings.CutPrefix(string(first), "#!")
	for word := range strings.FieldsSeq(line) {
		if isScript && path.Base(word) != "env" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

// Holds reports whether a word of a command is a path in the tree at root. A word without a slash that names a
// folder does not count, since it is more often a subcommand or a module.
func Holds(root, word string) bool {
	if !filepath.IsLocal(word) {
		return false
	}
	info, err := os.Stat(filepath.Join(root, filepath.FromSlash(word)))
	return err == nil && (!info.IsDir() || word == "." || strings.Contains(word, "/"))
}
