package composition

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/manifest"
)

const (
	codeBuiltin = "code"
	codeTool    = "run_code"
)

var prefixPattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9_-]{0,62})?$`)

func decodeMembers(v value) []Member {
	if len(v.items) > maxPackages {
		v.errorf("there are %d packages, and the most is %d", len(v.items), maxPackages)
		return nil
	}
	lines := make(map[string]int) // lines holds the line that first lists each folder or builtin.
	return listOf(v, func(v value) Member {
		if source, ok := v.lookup("source"); ok && source.kind == scalarNode {
			name := strings.TrimPrefix(strings.ReplaceAll(source.text, `\`, "/"), builtinScheme)
			v = v.withOwner("package %s", quote(path.Base(name)))
		}
		m := decodeMember(v)
		place := cmp.Or(m.Dir, m.Source)
		if line, ok := lines[place]; ok && place != "" {
			v.errorf("duplicate package: %s is already listed on line %d", quote(m.Source), line)
		} else {
			lines[place] = m.Position.Line
		}
		return m
	})
}

func decodeMember(v value) Member {
	m := Member{Position: v.pos, Config: json.RawMessage(emptyObject)}
	v.fields(fields{
		"source": func(v value) { m.Source, m.Reference = decodeSource(v) },
		"prefix": func(v value) {
			m.Prefix = v.matching(prefixPattern, "the start of a tool name: a letter, then up to 62 letters, digits, _ or -")
		},
		"config": func(v value) { m.Config = v.object() },
		"args":   func(v value) { m.Args = listOf(v, value.serverArgument) },
		"tools":  m.decodeTools,
		"scope":  m.Scope.decode,
		"limits": m.Limits.decode,
		"hooks":  m.Hooks.decode,
		"grants": m.Grants.decode,
	}, "source")
	m.Grants.ArgSecrets = SecretsIn(m.Args...)
	return m
}

// decodeTools keeps an empty list apart from a missing field. An empty list registers no tool, which leaves the
// package only its hooks.
func (m *Member) decodeTools(v value) {
	if v.kind == nullNode {
		v.errorf("name some tools, write [] for none, or leave the field out for every tool")
	}
	m.Tools = append([]string{}, sorted(listOf(v, value.toolPattern))...)
}

// Registers reports whether a tool passes the member's "tools" filter. The tool is named without its prefix.
func (m *Member) Registers(tool string) bool { return m.Tools == nil || MatchesAny(m.Tools, tool) }

// RunsScripts reports whether the member is builtin:code.
func (m *Member) RunsScripts() bool { return m.Builtin == codeBuiltin }

// A Language is one that builtin:code runs scripts in.
type Language string

// These are the values of builtin:code's config.languages.
const (
	JavaScript Language = "js"
	Python     Language = "py"
)

// Languages returns the languages of the member's scripts, or nil if it runs none. The first is that of a script
// which names no language.
func (m *Member) Languages() []Language {
	if !m.RunsScripts() {
		return nil
	}
	var config struct {
		Languages []Language `json:"languages"`
	}
	// A config that does not decode is reported when it is checked against the manifest's schema.
	if json.Unmarshal(m.Config, &config) != nil || len(config.Languages) == 0 {
		return []Language{JavaScript}
	}
	return sorted(config.Languages)
}

// RunsPython reports whether the member is builtin:code with Python turned on.
func (m *Member) RunsPython() bool { return slices.Contains(m.Languages(), Python) }

// ResourceTool returns the name of the tool by which a server's resources are read, or "" if it offers none.
func (pkg *Package) ResourceTool() string {
	return pkg.madeUpTool("__resource", pkg.Manifest.MCP != nil && pkg.Manifest.MCP.Resources)
}

// PromptTool returns the name of the tool by which a server's prompts are fetched, or "" if it offers none.
func (pkg *Package) PromptTool() string {
	return pkg.madeUpTool("__prompt", pkg.Manifest.MCP != nil && len(pkg.Manifest.MCP.Prompts) > 0)
}

// madeUpTool names a tool after the package's id. The "tools" filter applies to it, so that a package which is cut
// down to a few tools offers nothing else. An id that is too long is cut, and a digest keeps it apart from others.
func (pkg *Package) madeUpTool(suffix string, offered bool) string {
	const maxName = 64
	name := pkg.Manifest.ID + suffix
	if len(name) > maxName {
		suffix = "-" + manifest.Sum([]byte(pkg.Manifest.ID)).Short() + suffix
		name = name[:maxName-len(suffix)] + suffix
	}
	if !offered || !pkg.Registers(name) {
		return ""
	}
	return name
}

// registered returns those of the manifest's tools that pass the member's "tools" filter.
func (pkg *Package) registered() []manifest.Tool {
	return slices.DeleteFunc(slices.Clone(pkg.Manifest.Tools), func(t manifest.Tool) bool { return !pkg.Registers(t.Name) })
}

func (h *HookSettings) decode(v value) {
	v.fields(fields{
		"onFailure": func(v value) {
			h.OnFailure = manifest.OnFailure(v.oneOf(string(manifest.Skip), string(manifest.Block)))
		},
		"deadline": func(v value) { h.Deadline = v.duration() },
		"tools": func(v value) {
			if v.kind == listNode && len(v.items) == 0 {
				v.errorf("the list is empty, so the hooks would see no call; name some tools, or leave the field out for every tool")
			}
			h.Tools = sorted(listOf(v, value.toolPattern))
		},
	})
}

func (h HookSettings) withDefaults(m *manifest.Manifest) HookSettings {
	h.OnFailure = cmp.Or(h.OnFailure, m.OnHookFailure)
	if h.OnFailure == "" && !h.OnFailure.BlocksAny(m.Hooks) {
		// None of the package's hooks blocks by default, so leaving onFailure out means the same as "skip". Both
		// spellings must give the same generation id.
		h.OnFailure = manifest.Skip
	}
	h.Deadline = cmp.Or(h.Deadline, defaultDeadline)
	return h
}

func (h HookSettings) covers(tool string) bool { return h.Tools == nil || MatchesAny(h.Tools, tool) }

func (v value) toolName() string {
	s, ok := v.str()
	if ok && !manifest.ValidToolName(s) {
		v.errorf("%s is not a tool name: a letter, then up to 63 letters, digits, _ or -", quote(s))
	}
	return s
}

func (v value) toolPattern() string {
	s, ok := v.str()
	if err := validatePattern(s); ok && err != nil {
		v.errorf("%v", err)
	}
	return s
}
