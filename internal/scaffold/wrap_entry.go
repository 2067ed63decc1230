package scaffold

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/manifest"
)

// Needs are the arguments, variables, folders and hosts that the user wants to give an MCP server. Folders are
// relative to the working directory.
type Needs struct {
	Args        []string
	Env         map[string]string
	Read, Write []string
	Hosts       []string
}

// Permissions returns the permissions that a server's manifest must ask for before it can be granted n.
func (n Needs) Permissions() []manifest.Permission {
	var all []manifest.Permission
	if len(n.Read)+len(n.Write) > 0 {
		all = append(all, manifest.PermWorkspaceRead)
	}
	if len(n.Write) > 0 {
		all = append(all, manifest.PermWorkspaceWrite)
	}
	if len(n.Hosts) > 0 {
		all = append(all, manifest.PermHTTP)
	}
	return all
}

// Entry returns the lines that list the server in dir under "packages:" of the composition file.
func (n Needs) Entry(dir, file string) []string {
	folder := func(path string) string { return scalar(relativeOrAbsolute(path, filepath.Dir(file))) }
	var args, roots, hosts, variables []string
	for _, arg := range n.Args {
		args = append(args, scalar(arg))
	}
	for _, path := range n.Read {
		roots = append(roots, "{path: "+folder(path)+", access: read}")
	}
	for _, path := range n.Write {
		roots = append(roots, "{path: "+folder(path)+", access: write}")
	}
	for _, host := range n.Hosts {
		hosts = append(hosts, "{host: "+strconv.Quote(host)+"}")
	}
	for _, name := range slices.Sorted(maps.Keys(n.Env)) {
		variables = append(variables, name+": "+strconv.Quote(n.Env[name]))
	}

	lines := []string{"- source: " + folder(dir)}
	add := func(format string, items []string) {
		if len(items) > 0 {
			lines = append(lines, fmt.Sprintf(format, strings.Join(items, ", ")))
		}
	}
	add("  args: [%s]", args)
	if len(roots)+len(hosts)+len(variables) > 0 {
		lines = append(lines, "  grants:")
	}
	add("    workspace: [%s]", roots)
	add("    http: [%s]", hosts)
	add("    env: {%s}", variables)
	return lines
}

// relativeOrAbsolute returns the way from the folder base to path, or path itself if it is on another drive.
func relativeOrAbsolute(path, base string) string {
	path, _ = filepath.Abs(path)
	base, _ = filepath.Abs(base)
	if rel, err := relative(base, path); err == nil {
		return rel
	}
	return filepath.ToSlash(path)
}

var explicitPath = regexp.MustCompile(`^\.{0,2}/[\w./-]*$`)

// scalar returns s as a YAML value. It quotes everything but simple paths, which YAML cannot take for anything
// else.
func scalar(s string) string {
	if explicitPath.MatchString(s) {
		return s
	}
	return strconv.Quote(s)
}
