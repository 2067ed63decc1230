// Package events says what a hook may do to each of the agent's events.
package events

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// required decodes a replacement that must have the field, so that {} is nonsense and not an empty value.
func required[V any](replacement []byte, field string) (V, error) {
	v, err := waterfall.Decode[V](replacement)
	if err != nil {
		return v, err
	}
	members, err := waterfall.Decode[map[string]ignored](replacement)
	if _, ok := members[field]; err == nil && !ok {
		err = fmt.Errorf("it has no %q", field)
	}
	return v, err
}

type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// PreStep is agent/pre-step. A rejection's reason comes to name the package that gave it.
var PreStep = waterfall.Event[sdk.PreStep]{
	Name:   manifest.EventPreStep,
	Change: inputsChange,
	Encode: waterfall.JSON[sdk.PreStep],
	Accept: func(before sdk.PreStep, replacement []byte, by string) (sdk.PreStep, error) {
		after, err := required[sdk.PreStep](replacement, "inputs")
		switch {
		case err != nil:
			return before, err
		case before.Rejected && !after.Rejected:
			return before, errors.New("a hook may not lift a rejection")
		case before.Rejected:
			return before, nil
		case after.Rejected:
			after.Reason = by + " rejected the step: " + text.Cut(cmp.Or(after.Reason, "no reason given"), waterfall.MaxMessage)
		}
		return after, nil
	},
}

// SystemPrompt is system-prompt/assemble.
var SystemPrompt = waterfall.Event[sdk.SystemPrompt]{
	Name:   manifest.EventSystemPrompt,
	Change: sectionsChange,
	Encode: waterfall.JSON[sdk.SystemPrompt],
	Accept: func(before sdk.SystemPrompt, replacement []byte, _ string) (sdk.SystemPrompt, error) {
		after, err := required[sdk.SystemPrompt](replacement, "sections")
		if err != nil {
			return before, err
		}
		named := map[string]bool{"": true}
		for _, s := range after.Sections {
			if named[s.Name] {
				return before, fmt.Errorf("each section needs a name of its own, and one has %.80q", s.Name)
			}
			named[s.Name] = true
		}
		return after, nil
	},
}

// ToolExposure is agent/tool-exposure. The tools keep their order, which a provider's cache depends on.
var ToolExposure = waterfall.Event[sdk.ToolExposure]{
	Name:   manifest.EventToolExposure,
	Change: toolsChange,
	Encode: waterfall.JSON[sdk.ToolExposure],
	Accept: func(before sdk.ToolExposure, replacement []byte, _ string) (sdk.ToolExposure, error) {
		after, err := required[sdk.ToolExposure](replacement, "tools")
		if err != nil {
			return before, err
		}
		wording := make(map[string]string, len(after.Tools))
		for _, t := range after.Tools {
			if _, twice := wording[t.Name]; twice {
				return before, fmt.Errorf("it lists the tool %.80q twice", t.Name)
			}
			wording[t.Name] = t.Description
		}
		var kept []sdk.ExposedTool
		for _, t := range before.Tools {
			if description, ok := wording[t.Name]; ok {
				t.Description = description
				kept = append(kept, t)
				delete(wording, t.Name)
			}
		}
		if i := slices.IndexFunc(after.Tools, func(t sdk.ExposedTool) bool { _, left := wording[t.Name]; return left }); i >= 0 {
			return before, fmt.Errorf("a hook may not add a tool, and %.80q was not there", after.Tools[i].Name)
		}
		return sdk.ToolExposure{Tools: kept}, nil
	},
}

// StepContinuation is agent/step-continuation.
var StepContinuation = waterfall.Event[sdk.StepContinuation]{
	Name:   manifest.EventStepContinuation,
	Change: continuationChange,
	Encode: waterfall.JSON[sdk.StepContinuation],
	Accept: func(before sdk.StepContinuation, replacement []byte, _ string) (sdk.StepContinuation, error) {
		after, err := required[struct {
			Continue *bool  `json:"continue"`
			Message  string `json:"message"`
		}](replacement, "continue")
		if err != nil {
			return before, err
		} else if after.Continue == nil {
			return before, errors.New(`"continue" must be true or false`)
		}
		before.Continue, before.Message = *after.Continue, after.Message
		return before, nil
	},
}
