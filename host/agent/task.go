package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/journal"
)

const (
	// maxCriteria bounds the bytes of a task's criteria in all. Every request repeats them, and compaction cannot
	// shorten them.
	maxCriteria = 16 << 10
	maxMetadata = 8 << 10
)

// A Task is what a run or a sub-agent is asked to do.
type Task struct {
	// Prompt is the user's message, or a sub-agent's goal.
	Prompt string
	// Criteria say what the finished work must be like, in up to 16 KiB. The model is told them in every step, and
	// the milestones' verifiers are told them too.
	Criteria []string
	// Metadata, unless it is empty, is a JSON object of up to 8 KiB. It is logged, and the task's model never sees it.
	Metadata json.RawMessage
}

// check says what is wrong with the task. promptName is what the caller calls the prompt.
func (t Task) check(promptName string) error {
	size := 0
	for _, criterion := range t.Criteria {
		size += len(criterion)
	}
	metadata := jsontext.Value(t.Metadata)
	switch blank := slices.IndexFunc(t.Criteria, isBlank); {
	case isBlank(t.Prompt):
		return fmt.Errorf("the %s is empty", promptName)
	case len(t.Prompt) > history.MaxInput:
		return fmt.Errorf("the %s has %d bytes, and the limit is %d MiB", promptName, len(t.Prompt), history.MaxInput>>20)
	case blank >= 0:
		return fmt.Errorf("criterion %d is empty", blank+1)
	case size > maxCriteria:
		return fmt.Errorf("the criteria have %d bytes, and the limit is %d KiB; put the details in the %s", size, maxCriteria>>10, promptName)
	case len(metadata) > maxMetadata:
		return fmt.Errorf("the metadata has %d bytes, and the limit is %d KiB", len(metadata), maxMetadata>>10)
	case len(metadata) > 0 && (metadata.Kind() != '{' || !metadata.IsValid()):
		return errors.New("the metadata is not a valid JSON object")
	}
	return nil
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

// start returns the event that begins a run of the task, with secrets masked.
func (t Task) start(vault *secret.Vault) journal.RunStarted {
	e := journal.RunStarted{Prompt: vault.Mask(t.Prompt), Metadata: t.maskedMetadata(vault)}
	for _, criterion := range t.Criteria {
		e.Criteria = append(e.Criteria, vault.Mask(strings.ToValidUTF8(criterion, "\uFFFD")))
	}
	return e
}

func (t Task) maskedMetadata(vault *secret.Vault) json.RawMessage {
	if len(t.Metadata) == 0 {
		return nil
	}
	return json.RawMessage(vault.With().MaskJSON(string(t.Metadata)))
}

// criteriaPrompt tells the model a task's criteria. It goes in the system prompt, where compaction cannot remove it.
func criteriaPrompt(criteria []string) string {
	return "Whoever set the current task will judge the finished work by these criteria:" + bullets(criteria)
}

// bullets lists items, each on a new line. An item's own further lines are indented, so it cannot end the list.
func bullets(items []string) string {
	var b strings.Builder
	for _, item := range items {
		b.WriteString("\n- " + strings.ReplaceAll(item, "\n", "\n  "))
	}
	return b.String()
}
