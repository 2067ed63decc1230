package clientconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// A Client is a program that starts MCP servers, and whose project configuration frockhost can join.
type Client struct {
	// Name is how the command line spells the client, and Title is how its makers do.
	Name, Title string
	// file is the client's file in a project, and section is the member of it that lists the servers.
	file, section string
	// older holds patterns of other files in a project from which the client starts servers.
	older []string
	// reference is the format in which the file refers to an environment variable.
	reference string
	// workspace is what the client replaces with the project's folder, or "" if it has no such variable.
	workspace string
}

// The clients that [Clients] lists.
var (
	// Claude Code would pass an unset ${NAME} on as that very text, which would then count as the secret.
	ClaudeCode = &Client{Name: "claude-code", Title: "Claude Code", file: ".mcp.json", section: "mcpServers", reference: "${%s:-}"}
	Cursor     = &Client{
		Name: "cursor", Title: "Cursor", file: ".cursor/mcp.json", section: "mcpServers",
		reference: "${env:%s}", workspace: "${workspaceFolder}",
	}
	VSCode = &Client{
		Name: "vscode", Title: "VS Code", file: ".vscode/mcp.json", section: "servers", older: []string{".vscode/settings.json", "*.code-workspace"},
		reference: "${env:%s}", workspace: "${workspaceFolder}",
	}
	Gemini = &Client{Name: "gemini", Title: "Gemini CLI", file: ".gemini/settings.json", section: "mcpServers", reference: "${%s}"}
)

// Clients returns every client.
func Clients() []*Client { return []*Client{ClaudeCode, Cursor, VSCode, Gemini} }

// ProjectFile returns the path of the file that frockhost joins in the folder project. It need not exist.
func (c *Client) ProjectFile(project string) string { return filepath.Join(project, c.file) }

// OlderFiles returns the other files in the folder project from which the client starts servers.
func (c *Client) OlderFiles(project string) (paths []string) {
	for _, pattern := range c.older {
		dir := filepath.Join(project, filepath.Dir(pattern))
		entries, _ := os.ReadDir(dir) // A folder that cannot be listed holds nothing for the client either.
		for _, e := range entries {
			if matches, _ := filepath.Match(filepath.Base(pattern), e.Name()); matches {
				paths = append(paths, filepath.Join(dir, e.Name()))
			}
		}
	}
	return paths
}

// UserFiles returns the files from which the client starts servers in all of the user's projects. They need not exist.
func (c *Client) UserFiles() []string {
	switch c {
	case ClaudeCode:
		return under(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), homeDir()), ".claude.json")
	case VSCode:
		return under(configDir(), "Code/User/mcp.json", "Code/User/settings.json")
	}
	return under(homeDir(), c.file)
}

// DesktopFiles returns the files of Claude Desktop, which has no projects. They need not exist.
func DesktopFiles() []string { return under(configDir(), "Claude/"+desktopFile) }

const desktopFile = "claude_desktop_config.json"

// homeDir and configDir return "" for a user who has no such folder.
func homeDir() string   { dir, _ := os.UserHomeDir(); return dir }
func configDir() string { dir, _ := os.UserConfigDir(); return dir }

func under(dir string, names ...string) (paths []string) {
	if dir == "" {
		return nil
	}
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// recognize returns the client that keeps a file at the absolute path, or nil. It also returns the folder of the project
// that the file belongs to, or "" if the file serves all projects or is in no usual place.
func recognize(path string) (client *Client, project string) {
	for _, c := range Clients() {
		if slices.Contains(c.UserFiles(), path) {
			return c, ""
		}
		for _, pattern := range append([]string{c.file}, c.older...) {
			dir := filepath.Dir(path)
			if filepath.Dir(pattern) != "." {
				dir = filepath.Dir(dir)
			}
			name, _ := filepath.Rel(dir, path) // Both are absolute, and dir is above path.
			if matches, _ := filepath.Match(filepath.FromSlash(pattern), name); matches {
				return c, dir
			}
		}
	}
	return nil, ""
}
