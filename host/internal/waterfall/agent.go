package waterfall

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// required decodes a replacement that must have the given field, so that {} is refused instead of emptying the value.
func required[V any](replacement []byte, field string) (V, error) {
	v, err := Decode[V](replacement)
	if err != nil {
		return v, err
	}
	members, err := Decode[map[string]ignored](replacement)
	if _, ok := members[field]; err == nil && !ok {
		err = fmt.Errorf("it has no %q", field)
	}
	return v, err
}

type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// PreStep is the event agent/pre-step. The id of a package that rejects the step is added to the reason.
var PreStep = Event[sdk.PreStep]{
	Name:   manifest.EventPreStep,
	Change: inputsChange,
	Encode: JSON[sdk.PreStep],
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
			after.Reason = by + " rejected the step: " + text.Cut(cmp.Or(after.Reason, "no reason given"), failure.MaxMessage)
		}
		return after, nil
	},
}

// SystemPrompt is the event system-prompt/assemble.
var SystemPrompt = Event[sdk.SystemPrompt]{
	Name:   manifest.EventSystemPrompt,
	Change: sectionsChange,
	Encode: JSON[sdk.SystemPrompt],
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

// ToolExposure is the event agent/tool-exposure. Hooks cannot reorder tools, since that would void a provider's cache.
var ToolExposure = Event[sdk.ToolExposure]{
	Name:   manifest.EventToolExposure,
	Change: toolsChange,
	Encode: JSON[sdk.ToolExposure],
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

// StepContinuation is the event agent/step-continuation.
var StepContinuation = Event[sdk.StepContinuation]{
	Name:   manifest.EventStepContinuation,
	Change: continuationChange,
	Encode: JSON[sdk.StepContinuation],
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
