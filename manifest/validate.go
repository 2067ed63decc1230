package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/Masterminds/semver/v3"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/suggest"
)

var (
	idPattern       = regexp.MustCompile(`^[a-z][a-z0-9-]{0,63}$`)
	toolNamePattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`)
)

// ValidID reports whether id can name a package.
func ValidID(id string) bool { return idPattern.MatchString(id) }

// ValidToolName reports whether name can name a tool.
func ValidToolName(name string) bool { return toolNamePattern.MatchString(name) }

// A fault is a broken rule, and the place in the document that breaks it.
type fault struct {
	at      jsontext.Pointer
	message string
}

func faultf(at jsontext.Pointer, format string, args ...any) *fault {
	return &fault{at, fmt.Sprintf(format, args...)}
}

func missing(at jsontext.Pointer, example string) *fault {
	return faultf(at, "%s is required, such as %q: %s", place(at), at.LastToken(), example)
}

// validate returns the first rule that the fields break, or nil.
func (m *Manifest) validate() *fault {
	return cmp.Or(
		m.validateIdentity(),
		m.Runtime.validate(),
		m.validateRanges(),
		validateSet("/permissions", "permission", m.Permissions, permissions),
		validateSchema("/configSchema", m.ConfigSchema),
		validateTools(m.Tools),
		validateSet("/hooks", "hook", m.Hooks, events),
		m.OnHookFailure.validate(),
		m.validateServer(),
	)
}

func (m *Manifest) validateIdentity() *fault {
	switch {
	case m.SchemaVersion == 0:
		return missing("/schemaVersion", strconv.Itoa(SchemaVersion))
	case m.SchemaVersion != SchemaVersion:
		return faultf("/schemaVersion", "schemaVersion must be %d", SchemaVersion)
	case m.ID == "":
		return missing("/id", `"my-package"`)
	case !ValidID(m.ID):
		return invalidID("/id", m.ID)
	case m.Version == "":
		return missing("/version", `"1.0.0"`)
	}
	if _, err := semver.StrictNewVersion(m.Version); err != nil {
		return faultf("/version", `version %s is not a semantic version, such as "1.0.0"`, quote(m.Version))
	}
	return nil
}

func invalidID(at jsontext.Pointer, id string) *fault {
	return faultf(at, "invalid id %s: use up to 64 lower-case letters, digits and hyphens, starting with a letter", quote(id))
}

func (m *Manifest) validateRanges() *fault {
	if r := m.Compatibility.Frockhost; r != "" {
		if f := validateRange("/compatibility/frockhost", r); f != nil {
			return f
		}
	}
	if n := len(m.Dependencies); n > maxDependencies {
		return faultf("/dependencies", "%d dependencies are more than the limit of %d", n, maxDependencies)
	}
	for _, id := range slices.Sorted(maps.Keys(m.Dependencies)) {
		at := jsontext.Pointer("/dependencies").AppendToken(id)
		if !ValidID(id) {
			return invalidID(at, id)
		}
		if id == m.ID {
			return faultf(at, "package %q cannot depend on itself", id)
		}
		if f := validateRange(at, m.Dependencies[id]); f != nil {
			return f
		}
	}
	return nil
}

func validateRange(at jsontext.Pointer, r string) *fault {
	if _, err := semver.NewConstraint(r); err != nil || strings.ContainsFunc(r, unicode.IsControl) {
		return faultf(at, `%s: %s is not a version range, such as "^1.2.0" or ">=0.1.0"`, place(at), quote(r))
	}
	return nil
}

var platformVariables = strings.NewReplacer("${os}", "os", "${arch}", "arch")

// validate applies the same rules on every system, so that a manifest that
// passes on one cannot leave its folder on another.
func (r Runtime) validate() *fault {
	if r.Kind == "" && r.Entry == "" && r.Command == nil {
		return missing("/runtime", `{"kind": "go", "entry": "."}`)
	}
	if r.Kind == "" {
		return missing("/runtime/kind", `"go"`)
	}
	if f := validateChoice("/runtime/kind", "runtime kind", r.Kind, runtimeKinds); f != nil {
		return f
	}
	if r.Kind == RuntimeMCP {
		return r.validateCommand()
	}
	if r.Command != nil {
		return faultf("/runtime/command", `runtime.command is for the kind "mcp"; the kind %q has an entry`, r.Kind)
	}
	const at = "/runtime/entry"
	entry := path.Clean(r.Entry)
	if r.Kind == RuntimeExec {
		if entry = platformVariables.Replace(entry); entry == "." {
			return faultf(at, `runtime.entry must name the program, such as "bin/${os}-${arch}/plugin"`)
		}
	}
	switch {
	case r.Kind == RuntimeJS && entry == ".":
		return faultf(at, `runtime.entry must name the module that defines the package, such as "index.ts"`)
	case strings.Contains(entry, "${"):
		return faultf(at, `runtime.entry %s: the only variables are ${os} and ${arch}, for the kind "exec"`, quote(r.Entry))
	case strings.ContainsAny(r.Entry, `\:`) || strings.ContainsFunc(r.Entry, unicode.IsControl):
		return faultf(at, "runtime.entry %s must be a relative path with forward slashes and no colon", quote(r.Entry))
	case path.IsAbs(entry) || entry == ".." || strings.HasPrefix(entry, "../"):
		return faultf(at, "runtime.entry %s must stay inside the package's folder", quote(r.Entry))
	}
	return nil
}

func (r Runtime) validateCommand() *fault {
	const at = "/runtime/command"
	switch {
	case r.Entry != "":
		return faultf("/runtime/entry", `the kind "mcp" has no entry; name the file in runtime.command`)
	case len(r.Command) == 0 || r.Command[0] == "":
		return missing(at, `["node", "dist/index.js"]`)
	}
	for i, word := range r.Command {
		if strings.ContainsRune(word, 0) {
			return faultf(element(at, i), "runtime.command cannot hold a NUL character")
		}
	}
	if program := path.Clean(r.Command[0]); strings.HasPrefix(program+"/", "../") {
		return faultf(element(at, 0), "the program %s must be inside the package's folder, or on the PATH", quote(r.Command[0]))
	}
	return nil
}

// validateServer refuses what an MCP server has no way to use.
func (m *Manifest) validateServer() *fault {
	if m.Runtime.Kind != RuntimeMCP {
		return nil
	}
	switch {
	case len(m.Hooks) > 0:
		return faultf("/hooks", "an MCP server cannot have hooks; put them in a package of their own")
	case m.ConfigSchema != nil:
		return faultf("/configSchema", "an MCP server gets no config; give it args or grants.env in the composition")
	}
	usable := []Permission{PermWorkspaceRead, PermWorkspaceWrite, PermHTTP}
	for i, p := range m.Permissions {
		if !slices.Contains(usable, p) {
			return faultf(element("/permissions", i), "an MCP server cannot use the permission %q; it can use: %s", p, strings.Join(toStrings(usable), ", "))
		}
	}
	return nil
}

func (o OnFailure) validate() *fault {
	if o == "" {
		return nil
	}
	return validateChoice("/onHookFailure", "onHookFailure", o, []OnFailure{Skip, Block})
}

// validateToolList checks what must hold before tools are looked up by name.
func validateToolList(tools []Tool) *fault {
	if len(tools) > maxTools {
		return faultf("/tools", "%d tools are more than the limit of %d; split the package", len(tools), maxTools)
	}
	seen := make(map[string]bool, len(tools))
	for i, t := range tools {
		if seen[t.Name] && t.Name != "" {
			return faultf(element("/tools", i)+"/name", "two tools are named %s; rename one", quote(t.Name))
		}
		seen[t.Name] = true
	}
	return nil
}

func validateTools(tools []Tool) *fault {
	f := validateToolList(tools)
	for i := 0; f == nil && i < len(tools); i++ {
		f = tools[i].validate(element("/tools", i))
	}
	return f
}

func (t Tool) validate(at jsontext.Pointer) *fault {
	switch {
	case t.Name == "":
		return missing(at+"/name", `"count_words"`)
	case !ValidToolName(t.Name):
		return faultf(at+"/name", "invalid tool name %s: use up to 64 letters, digits, _ and -, starting with a letter", quote(t.Name))
	case t.InputSchema == nil:
		return missing(at+"/inputSchema", `{"type": "object"}`)
	}
	// Model APIs and MCP want these very words, not a schema that implies them.
	var root struct {
		Type string `json:"type"`
	}
	if err := jsonv2.Unmarshal(t.InputSchema, &root); err != nil || root.Type != "object" {
		return faultf(at+"/inputSchema", `tool %q: inputSchema must describe an object; give it "type": "object"`, t.Name)
	}
	return cmp.Or(validateSchema(at+"/outputSchema", t.OutputSchema), t.Admission.validate(at+"/admission"))
}

func (a *Admission) validate(at jsontext.Pointer) *fault {
	// An empty list reads as "none", but would be encoded as absent: "all".
	const empty = "%s is empty; leave it out to admit all"
	switch {
	case a == nil:
		return nil
	case a.RunTypes != nil && len(a.RunTypes) == 0:
		return faultf(at+"/runTypes", empty, place(at+"/runTypes"))
	case a.SubagentRoles != nil && len(a.SubagentRoles) == 0:
		return faultf(at+"/subagentRoles", empty, place(at+"/subagentRoles"))
	}
	if i := slices.Index(a.SubagentRoles, ""); i >= 0 {
		return faultf(element(at+"/subagentRoles", i), "a role needs a name")
	}
	return validateSet(at+"/runTypes", "run type", a.RunTypes, runTypes)
}

func validateSchema(at jsontext.Pointer, schema json.RawMessage) *fault {
	if k := jsontext.Value(schema).Kind(); schema != nil && k != '{' && k != 't' && k != 'f' {
		return faultf(at, `%s must be a JSON Schema, such as {"type": "object"}`, place(at))
	}
	return nil
}

func validateSet[T ~string](at jsontext.Pointer, what string, values, known []T) *fault {
	for i, v := range values {
		if f := validateChoice(element(at, i), what, v, known); f != nil {
			return f
		}
		if slices.Contains(values[:i], v) {
			return faultf(element(at, i), "%s %q is listed twice", what, v)
		}
	}
	return nil
}

func validateChoice[T ~string](at jsontext.Pointer, what string, v T, known []T) *fault {
	if slices.Contains(known, v) {
		return nil
	}
	names := toStrings(known)
	remedy := cmp.Or(suggest.Hint(string(v), names), "; use one of: "+strings.Join(names, ", "))
	return faultf(at, "unknown %s %s%s", what, quote(string(v)), remedy)
}

func element(array jsontext.Pointer, i int) jsontext.Pointer {
	return array.AppendToken(strconv.Itoa(i))
}

func toStrings[T ~string](values []T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}
