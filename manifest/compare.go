package manifest

import (
	"bytes"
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
// version, tools and hooks. Tools are compared whole, schemas too. The order of keys, tools, hooks and admission
// lists does not matter.
func (m *Manifest) Compare(r *Report) []Mismatch {
	var found []Mismatch
	add := func(message string, diagnostics []string) {
		if len(diagnostics) > 0 {
			found = append(found, Mismatch{message, diagnostics})
		}
	}
	add("id does not match the manifest", compareNames([]string{m.ID}, []string{r.ID}))
	add("version does not match the manifest", compareNames([]string{m.Version}, []string{r.Version}))
	add("tools do not match the manifest", compareTools(m.Tools, r.Tools))
	add("hooks do not match the manifest", compareNames(toStrings(m.Hooks), toStrings(r.Hooks)))
	return found
}

func compareNames(declared, reported []string) []string {
	declared, reported = sorted(declared), sorted(reported)
	if slices.Equal(declared, reported) {
		return nil
	}
	return []string{"declared: " + list(declared), "reported: " + list(reported)}
}

func compareTools(declared, reported []Tool) []string {
	lines := compareNames(toolNames(declared), toolNames(reported))
	for _, d := range declared {
		if i := slices.IndexFunc(reported, func(r Tool) bool { return r.Name == d.Name }); i >= 0 {
			lines = append(lines, compareTool(d, reported[i])...)
		}
	}
	return lines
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
		if bytes.Equal(a, b) {
			return
		}
		if at, x, y, ok := firstDifference(field, decodeSchema(a), decodeSchema(b)); ok {
			declared, reported := contrast(x, y)
			differs(place(at), declared, reported)
		}
	}

	if d.Description != r.Description {
		declared, reported := contrast(d.Description, r.Description)
		differs("description", declared, reported)
	}
	schema("/inputSchema", d.InputSchema, r.InputSchema)
	schema("/outputSchema", d.OutputSchema, r.OutputSchema)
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

// decodeSchema decodes a schema into maps and slices. Its numbers become floats and lose nothing, since Parse
// refuses every number that a float would round.
func decodeSchema(raw json.RawMessage) any {
	if len(raw) == 0 {
		return absent{}
	}
	var tree any
	if err := json.Unmarshal(raw, &tree); err != nil {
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
	case float64:
		return jsontext.Float(v).String()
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

func list(names []string) string {
	if len(names) == 0 {
		return "(none)"
	}
	var words []string
	for _, name := range names[:min(len(names), maxTools)] {
		words = append(words, word(name))
	}
	if len(names) > maxTools {
		words = append(words, "…")
	}
	return strings.Join(words, ", ")
}
