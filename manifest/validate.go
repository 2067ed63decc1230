package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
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
		m.validateRemote(),
		m.validateServer(),
	)
}

func (m *Manifest) validateIdentity() *fault {
	switch {
	case m.SchemaVersion == 0:
		return missing("/schemaVersion", "1")
	case m.SchemaVersion < 1 || m.SchemaVersion > SchemaVersion:
		return faultf("/schemaVersion", "schemaVersion must be 1 or %d", SchemaVersion)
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

func (o OnFailure) validate() *fault {
	if o == "" {
		return nil
	}
	return validateChoice("/onHookFailure", "onHookFailure", o, []OnFailure{Skip, Block})
}

// validateToolList checks that there are not too many tools and that their names are unique, so that they can be
// looked up by name.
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
	// Model APIs and MCP require a literal "type": "object" at the root, not merely a schema that implies it.
	var root struct {
		Type string `json:"type"`
	}
	if err := jsonv2.Unmarshal(t.InputSchema, &root); err != nil || root.Type != "object" {
		return faultf(at+"/inputSchema", `tool %q: inputSchema must describe an object; give it "type": "object"`, t.Name)
	}
	return cmp.Or(validateSchema(at+"/outputSchema", t.OutputSchema), t.Admission.validate(at+"/admission"), validateDetails(at+"/mcp", t.MCP))
}

func (a *Admission) validate(at jsontext.Pointer) *fault {
	// An empty list is refused. It reads as "admit none", but would be encoded as an absent list, which admits
	// all.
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
