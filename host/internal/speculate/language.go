package speculate

import (
	"encoding/json"
	"slices"

	"github.com/frockhost/frockhost/host/internal/pipeline"
)

// A manner holds the arguments, besides the code, that decide what a script does. Shadows that ran in one manner say
// nothing about a script in another.
type manner struct {
	Language string `json:"language,omitzero"`
	Reset    bool   `json:"reset,omitzero"`
}

// languages is the schema of a script tool's argument "language". It is empty if the tool has no such argument.
type languages struct {
	Enum    []string `json:"enum"`
	Default string   `json:"default"`
}

func languagesOf(t *pipeline.Tool) languages {
	var schema struct {
		Properties struct {
			Language languages `json:"language"`
		} `json:"properties"`
	}
	_ = json.Unmarshal(t.InputSchema, &schema) // The schema is a builtin's, and the pipeline has compiled it.
	return schema.Properties.Language
}

// manner returns the manner of the arguments that d has decoded so far. It reports false while their language is not
// known, and if the tool does not run that language.
func (l languages) manner(d *decoder) (_ manner, known bool) {
	m := manner{Reset: d.reset}
	switch {
	case len(l.Enum) == 0:
		return m, true
	case d.named:
		m.Language = string(d.language)
	case len(l.Enum) == 1:
		m.Language = l.Enum[0]
	case d.closed:
		m.Language = l.Default
	}
	return m, slices.Contains(l.Enum, m.Language)
}
