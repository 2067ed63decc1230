package edit

import (
	"regexp"
	"strconv"
	"strings"
)

// A yamlValue is something to write into a composition.
type yamlValue interface {
	// flow returns the value on one line, as YAML or as strict JSON.
	flow(asJSON bool) string
}

type (
	yamlText    string // A yamlText is quoted, unless it is a simple path, which YAML cannot take for anything else.
	yamlWord    string // A yamlWord is one of the composition's own words, which need no quotes in YAML.
	yamlTrue    struct{}
	yamlList    []yamlValue
	yamlMapping []yamlField
)

type yamlField struct {
	key   string
	value yamlValue
}

var (
	explicitPath = regexp.MustCompile(`^\.{0,2}/[\w./-]*$`)
	plainKey     = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
)

func (t yamlText) flow(asJSON bool) string {
	switch s := string(t); {
	case asJSON:
		return quote(s)
	case explicitPath.MatchString(s):
		return s
	default:
		return strconv.Quote(s)
	}
}

func (w yamlWord) flow(asJSON bool) string {
	if s := string(w); !asJSON && plainKey.MatchString(s) && !strings.EqualFold(s, "null") {
		return s
	}
	return quote(string(w))
}

func (yamlTrue) flow(bool) string { return "true" }

func (l yamlList) flow(asJSON bool) string {
	items := make([]string, len(l))
	for i, item := range l {
		items[i] = item.flow(asJSON)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (m yamlMapping) flow(asJSON bool) string {
	fields := make([]string, len(m))
	for i, f := range m {
		fields[i] = f.flow(asJSON)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func (f yamlField) flow(asJSON bool) string {
	return yamlWord(f.key).flow(asJSON) + ": " + f.value.flow(asJSON)
}

// block returns the field's lines in a block mapping. Grants and secrets get a line each, as in the docs.
func (f yamlField) block() []string {
	fields, ok := f.value.(yamlMapping)
	if !ok || f.key != "grants" && f.key != "secrets" {
		return []string{f.flow(false)}
	}
	lines := []string{f.key + ":"}
	for _, inner := range fields {
		lines = append(lines, "  "+inner.flow(false))
	}
	return lines
}

func texts(words []string) (list yamlList) {
	for _, word := range words {
		list = append(list, yamlText(word))
	}
	return list
}
