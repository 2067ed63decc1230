package tree

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var scriptExtensions = []string{".js", ".mjs", ".cjs", ".ts", ".py", ".sh"}

// IsScript reports whether a word of a server's command looks like the path of a script.
func IsScript(word string) bool {
	return slices.Contains(scriptExtensions, path.Ext(word)) || strings.HasPrefix(path.Clean(word), "node_modules/")
}

// Missing names a file or folder that a server's command evidently needs, and that the tree at root lacks, as it does
// in a fresh clone before the server is installed. It returns "" if there is none. This is a guess, for explaining
// why a tree differs from its pin.
func Missing(command []string, root string) string {
	absent := func(name string) bool {
		_, err := os.Lstat(filepath.Join(root, filepath.FromSlash(name)))
		return err != nil
	}
	for i, word := range command {
		isProgram := i == 0 && strings.Contains(word, "/")
		if (isProgram || IsScript(word)) && !strings.HasPrefix(word, "-") && filepath.IsLocal(word) && absent(word) {
			return word
		}
	}
	var npm struct{ Dependencies map[string]string }
	if file := filepath.Join(root, "package.json"); isRegular(file) {
		data, _ := os.ReadFile(file) // A file that cannot be read or parsed names no dependency.
		_ = json.Unmarshal(data, &npm)
	}
	if len(npm.Dependencies) > 0 && absent("node_modules") {
		return "node_modules"
	}
	return ""
}

func isRegular(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular()
}

// InstallRemedy says how to install the server in the folder that a composition names as source.
func InstallRemedy(source string) string {
	return "Install it in " + source + " as it was when it was locked. For a server from npm, run there: npm ci --ignore-scripts"
}
