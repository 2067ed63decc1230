package clientconfig

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// restrictions are the settings outside an entry that turn off a server or some of its tools. They name the server, so
// they would stop applying once its tools came from frockhost.
type restrictions struct {
	// allowed, unless it is nil, names the only servers that start.
	allowed, disabled []string
	// rules name tools that may not be called, as each client spells them.
	rules []string
	// anywhere names tools that Gemini CLI excludes in any server. A prefix would give such a tool another name.
	anywhere []string
}

func (f *File) restrictions() (r restrictions) {
	roots := []node{f.doc.root}
	for _, path := range f.settingsFiles() {
		// A file that is missing or malformed restricts nothing in the client either.
		var d document
		if data, err := hostfs.ReadSmall(path, maxSize); err == nil && d.parse(charset.Decode(data)) == nil {
			roots = append(roots, d.root)
		}
	}
	for _, root := range roots {
		r.read(root)
		r.read(root.at("projects", filepath.ToSlash(hostfs.RealPath(f.Workspace))))
	}
	return r
}

// settingsFiles returns the other files that restrict the servers of f.
func (f *File) settingsFiles() []string {
	switch f.Client {
	case ClaudeCode:
		user := append(under(os.Getenv("CLAUDE_CONFIG_DIR"), "settings.json"), under(homeDir(), ".claude/settings.json")...)
		return slices.Concat(under(f.Workspace, ".claude/settings.json", ".claude/settings.local.json"), user, ClaudeCode.UserFiles())
	case Gemini:
		return append(Gemini.UserFiles(), Gemini.ProjectFile(f.Workspace))
	}
	return nil
}

func (r *restrictions) read(settings node) {
	for _, path := range allowLists {
		if r.allowed == nil {
			r.allowed = settings.at(path...).words()
		}
	}
	for _, path := range [][]string{{"mcp", "excluded"}, {"excludeMCPServers"}, {"disabledMcpjsonServers"}, {"disabledMcpServers"}} {
		r.disabled = append(r.disabled, settings.at(path...).words()...)
	}
	excluded := append(settings.at("tools", "exclude").words(), settings.at("excludeTools").words()...)
	r.rules = slices.Concat(r.rules, excluded, settings.at("permissions", "deny").words())
	for _, rule := range excluded {
		if !notInToolName.MatchString(rule) && !slices.Contains(r.anywhere, rule) {
			r.anywhere = append(r.anywhere, rule)
		}
	}
}

// allowLists are the places in which Gemini CLI names the only servers that it starts.
var allowLists = [][]string{{"mcp", "allowed"}, {"allowMCPServers"}}

var notInToolName = regexp.MustCompile(`[^\w-]`)

func (r restrictions) apply(entries []Entry) {
	for i := range entries {
		e := &entries[i]
		e.Disabled = e.Disabled || slices.Contains(r.disabled, e.Name) || r.allowed != nil && !slices.Contains(r.allowed, e.Name)
		e.Exclude = append(e.Exclude, r.anywhere...)
		server := notInToolName.ReplaceAllString(e.Name, "_")
		for _, rule := range r.rules {
			tool := excludedBy(rule, server)
			if tool == "*" {
				e.Disabled = true
			} else if tool != "" && !slices.Contains(e.Exclude, tool) {
				e.Exclude = append(e.Exclude, tool)
			}
		}
	}
}

// excludedBy returns the pattern of the server's tools that a rule names, or "" if the rule is about something else.
func excludedBy(rule, server string) string {
	if rule == "mcp__"+server {
		return "*"
	}
	for _, prefix := range []string{"mcp__" + server + "__", "mcp_" + server + "_", server + "__"} {
		if tool, ok := strings.CutPrefix(rule, prefix); ok {
			tool, _, _ = strings.Cut(tool, "(")
			return tool
		}
	}
	return ""
}
