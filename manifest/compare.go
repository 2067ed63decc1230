package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/review"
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
	if d.Instructions != r.Instructions {
		lines = append(lines, difference("instructions", briefString(d.Instructions), briefString(r.Instructions)))
	}
	for _, field := range []struct {
		name               string
		declared, reported bool
	}{
		{"resources", d.Resources, r.Resources}, {"subscribe", d.Subscribe, r.Subscribe},
		{"completions", d.Completions, r.Completions}, {"logging", d.Logging, r.Logging},
	} {
		if field.declared != field.reported {
			lines = append(lines, fmt.Sprintf("%s: declared %t, reported %t", field.name, field.declared, field.reported))
		}
	}
	return lines
}

// maxPlaces is the most differences that a diagnostic names in one field.
const maxPlaces = 8

// compareJSON returns a line, which begins with subject, for each difference between two values of a field.
func compareJSON(subject string, field jsontext.Pointer, declared, reported json.RawMessage) (lines []string) {
	if bytes.Equal(declared, reported) {
		return nil
	}
	for p := range review.Places(canonicalOrRaw(declared), canonicalOrRaw(reported)) {
		if len(lines) == maxPlaces {
			return append(lines, subject+"and it differs in more places")
		}
		lines = append(lines, difference(subject+place(field+p.At), p.Before, p.After))
	}
	return lines
}

// canonicalOrRaw returns a value in canonical form, in which equal numbers are spelt alike, if it has one.
func canonicalOrRaw(raw json.RawMessage) []byte {
	if canonical, err := canonicalize(raw); err == nil {
		return canonical
	}
	return raw
}

func briefString(s string) review.Brief { return review.Brief{Text: s, IsString: true} }

func difference(subject string, declared, reported review.Brief) string {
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
		declared, reported := contrast(briefString(d.Description), briefString(r.Description))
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

// contrast formats two values that differ. Long strings are shown from just before their first difference, so
// that text added at the end is seen.
func contrast(a, b review.Brief) (string, string) {
	const lead = 20
	x, y := a.Text, b.Text
	if !a.IsString || !b.IsString {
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

func show(v review.Brief) string {
	if v.IsString {
		return quote(v.Text)
	}
	return clip(v.Text)
}

func showSet(names []string) string {
	if len(names) == 0 {
		return "nothing"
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
