package waterfall

import (
	"fmt"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

func inputsChange(before, after sdk.PreStep) string {
	if after.Rejected && !before.Rejected {
		return "rejected the step"
	}
	return resized("inputs", before.Inputs, after.Inputs, func(input string) int { return len(input) })
}

func sectionsChange(before, after sdk.SystemPrompt) string {
	return resized("sections", before.Sections, after.Sections, func(s sdk.Section) int { return len(s.Text) })
}

func toolsChange(before, after sdk.ToolExposure) string {
	return resized("tools", before.Tools, after.Tools, func(t sdk.ExposedTool) int { return len(t.Description) })
}

func windowChange(before, after []model.Message) string {
	return resized("messages", before, after, func(m model.Message) int {
		if m.Result != nil {
			return len(m.Text) + len(m.Result.Content)
		}
		return len(m.Text)
	})
}

func continuationChange(_, after sdk.StepContinuation) string {
	if after.Continue {
		return "the run goes on"
	}
	return "the run stops"
}

// resized says how a list's length and the size of its text have changed.
func resized[T any](noun string, before, after []T, size func(T) int) string {
	total := func(items []T) (n int) {
		for _, item := range items {
			n += size(item)
		}
		return n
	}
	return fmt.Sprintf("%d to %d %s, %d to %d bytes", len(before), len(after), noun, total(before), total(after))
}
