package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A Mismatch is one way in which a running package differs from its manifest.
// Its text is safe for a terminal.
type Mismatch struct {
	Message string
	// Diagnostics compare what the manifest declares with what the package reports, one line for each
	// difference.
	Diagnostics []string
}

// Compare returns the differences between the manifest and what the running package reports of itself: in id,
// version, tools, hooks and MCP. Tools and prompts are compared whole, schemas too. The order of keys, tools, prompts,
// hooks and admission lists does not matter. A manifest without MCP is compared only on what it records.
func (m *Manifest) Compare(r *Report) []Mismatch {
	if m.MCP == nil {
		r = r.WithoutMCP()
	}
	var found []Mismatch
	add := func(message string, diagnostics []string) {
		if len(diagnostics) > 0 {
			found = append(found, Mismatch{message, diagnostics})
		}
	}
	add("id does not match the manifest", compareNames([]string{m.ID}, []string{r.ID}))
	add("version does not match the manifest", compareNames([]string{m.Version}, []string{r.Version}))
	add("tools do not match the manifest", m.compareTools(r.Tools))
	add("hooks do not match the manifest", compareNames(toStrings(m.Hooks), toStrings(r.Hooks)))
	if m.MCP != nil {
		reported := cmp.Or(r.MCP, &Server{})
		add("prompts do not match the manifest", comparePrompts(m.MCP, reported))
		add("the server's instructions or capabilities do not match the manifest", compareServers(m.MCP, reported))
	}
	return found
}

// WithOnly returns a manifest by which to compare a single tool of m, and nothing else that the package offers.
func (m *Manifest) WithOnly(t Tool) *Manifest {
	one := &Manifest{ID: m.ID, Version: m.Version, Runtime: m.Runtime, Tools: []Tool{t}}
	if m.MCP != nil {
		one.MCP = &Server{}
	}
	return one
}

func compareNames(declared, reported []string) []string {
	declared, reported = sorted(declared), sorted(reported)
	if slices.Equal(declared, reported) {
		return nil
	}
	if max(len(declared), len(reported)) > maxListed {
		return []string{"only declared: " + list(without(declared, reported)), "only reported: " + list(without(reported, declared))}
	}
	return []string{"declared: " + list(declared), "reported: " + list(reported)}
}

// without returns the names that are not in the sorted list others.
func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := slices.BinarySearch(others, name)
		return found
	})
}

func (m *Manifest) compareTools(reported []Tool) []string {
	byName := make(map[string]*Tool, len(reported))
	for i := range reported {
		byName[reported[i].Name] = &reported[i]
	}
	var expected, lines []string
	for _, d := range m.Tools {
		if r := byName[d.Name]; r != nil {
			lines = append(lines, compareTool(d, *r)...)
		} else if m.Runtime.Kind == RuntimeMCP && d.checkForServer() != nil {
			continue // The tool is left out of every report, and is not served either.
		}
		expected = append(expected, d.Name)
	}
	return append(compareNames(expected, toolNames(reported)), lines...)
}

func comparePrompts(declared, reported *Server) []string {
	declaredNames, reportedNames := declared.PromptNames(), reported.PromptNames()
	byName := make(map[string]json.RawMessage, len(reportedNames))
	for i, name := range reportedNames {
		byName[name] = reported.Prompts[i]
	}
	lines := compareNames(declaredNames, reportedNames)
	for i, name := range declaredNames {
		if r, ok := byName[name]; ok {
			lines = append(lines, compareJSON(word(name)+": ", "", declared.Prompts[i], r)...)
		}
	}
	return lines
}

func compareServers(d, r *Server) (lines []string) {
	for _, field := range []struct {
		name               string
		declared, reported any
	}{
		{"instructions", d.Instructions, r.Instructions}, {"resources", d.Resources, r.Resources}, {"subscribe", d.Subscribe, r.Subscribe},
		{"completions", d.Completions, r.Completions}, {"logging", d.Logging, r.Logging},
	} {
		if field.declared != field.reported {
			lines = append(lines, difference(field.name, field.declared, field.reported))
		}
	}
	return lines
}

// compareJSON returns a line, which begins with subject, for the first difference between two values of a field.
func compareJSON(subject string, field jsontext.Pointer, declared, reported json.RawMessage) []string {
	if bytes.Equal(declared, reported) {
		return nil
	}
	if at, x, y, ok := firstDifference(field, decodeSchema(declared), decodeSchema(reported)); ok {
		return []string{difference(subject+place(at), x, y)}
	}
	return nil
}

func difference(subject string, declared, reported any) string {
	a, b := contrast(declared, reported)
	return fmt.Sprintf("%s: declared %s, reported %s", subject, a, b)
}

// compareTool returns a line for each field that differs.
func compareTool(d, r Tool) []string {
	var lines []string
	differs := func(field, declared, reported string) {
		lines = append(lines, fmt.Sprintf("%s: %s: declared %s, reported %s", word(d.Name), field, declared, reported))
	}
	flag := func(field string, a, b bool) {
		if a != b {
			differs(field, strconv.FormatBool(a), strconv.FormatBool(b))
		}
	}
	set := func(field string, a, b []string) {
		a, b = sorted(a), sorted(b)
		if !slices.Equal(a, b) {
			differs(field, showSet(a), showSet(b))
		}
	}
	schema := func(field jsontext.Pointer, a, b json.RawMessage) {
		lines = append(lines, compareJSON(word(d.Name)+": ", field, a, b)...)
	}

	if d.Description != r.Description {
		declared, reported := contrast(d.Description, r.Description)
		differs("description", declared, reported)
	}
	schema("/inputSchema", d.InputSchema, r.InputSchema)
	schema("/outputSchema", d.OutputSchema, r.OutputSchema)
	schema("/mcp", soundDetails(d.MCP), soundDetails(r.MCP))
	flag("readOnly", d.ReadOnly, r.ReadOnly)
	flag("idempotent", d.Idempotent, r.Idempotent)
	set("admission.runTypes", d.admission().RunTypes, r.admission().RunTypes)
	set("admission.subagentRoles", d.admission().SubagentRoles, r.admission().SubagentRoles)
	return lines
}

func (t Tool) admission() Admission {
	if t.Admission == nil {
		return Admission{}
	}
	return *t.Admission
}

// absent stands for a member or element that one of two compared JSON values lacks.
type absent struct{}

// decodeSchema decodes a schema into maps and slices. Its numbers are in canonical form, so equal ones compare equal.
func decodeSchema(raw json.RawMessage) any {
	if len(raw) == 0 {
		return absent{}
	}
	canonical, err := canonicalize(raw)
	if err != nil {
		return string(raw)
	}
	dec := json.NewDecoder(bytes.NewReader(canonical))
	dec.UseNumber()
	var tree any
	if err := dec.Decode(&tree); err != nil {
		return string(raw)
	}
	return tree
}

// firstDifference finds the first place at which two JSON trees differ, and
// the values there.
func firstDifference(at jsontext.Pointer, a, b any) (_ jsontext.Pointer, x, y any, found bool) {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return at, a, b, true
	}
	as, ok := children(a)
	if !ok {
		return at, a, b, a != b
	}
	bs, _ := children(b)
	both := maps.Clone(as)
	maps.Copy(both, bs)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if p, x, y, found := firstDifference(at.AppendToken(key), child(as, key), child(bs, key)); found {
			return p, x, y, true
		}
	}
	return "", nil, nil, false
}

// children returns the members of an object or the elements of an array.
func children(v any) (map[string]any, bool) {
	if elements, ok := v.([]any); ok {
		byIndex := make(map[string]any, len(elements))
		for i, e := range elements {
			byIndex[strconv.Itoa(i)] = e
		}
		return byIndex, true
	}
	members, ok := v.(map[string]any)
	return members, ok
}

func child(members map[string]any, key string) any {
	if v, ok := members[key]; ok {
		return v
	}
	return absent{}
}

// contrast formats two values that differ. Long strings are shown from just before their first difference, so
// that text added at the end is seen.
func contrast(a, b any) (string, string) {
	const lead = 20
	x, ok1 := a.(string)
	y, ok2 := b.(string)
	if !ok1 || !ok2 {
		return show(a), show(b)
	}
	same := 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	if same <= 2*lead {
		return quote(x), quote(y)
	}
	from := same - lead
	for from < same && !utf8.RuneStart(x[from]) {
		from++
	}
	return quote("…" + x[from:]), quote("…" + y[from:])
}

func show(v any) string {
	switch v := v.(type) {
	case absent:
		return "nothing"
	case nil:
		return "null"
	case string:
		return quote(v)
	case json.Number:
		return clip(v.String())
	case map[string]any:
		return "an object"
	case []any:
		return "an array"
	default:
		return fmt.Sprint(v)
	}
}

func showSet(names []string) string {
	if len(names) == 0 {
		return show(absent{})
	}
	return "[" + list(names) + "]"
}

func toolNames(tools []Tool) []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	return names
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

// maxListed is the most names that a diagnostic lists.
const maxListed = 256

func list(names []string) string {
	if len(names) == 0 {
		return "(none)"
	}
	var words []string
	for _, name := range names[:min(len(names), maxListed)] {
		words = append(words, word(name))
	}
	if len(names) > maxListed {
		words = append(words, "…")
	}
	return strings.Join(words, ", ")
}
