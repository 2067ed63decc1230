// Memory is a plugin that keeps an agent's notes from one conversation to the next, in the store binding.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/frockhost/frockhost/sdk"
)

func main() { newPlugin().Serve() }

func newPlugin() *sdk.Plugin {
	p := sdk.New("memory", "1.0.0")
	sdk.AddTool(p, sdk.Tool{
		Name:        "remember",
		Description: "Keep a note for later conversations, such as a decision or a preference. It is added to the topic's earlier notes.",
	}, remember)
	sdk.AddTool(p, sdk.Tool{
		Name:        "recall",
		Description: "Search the notes kept in earlier conversations, best match first. With no query, list the newest.",
		ReadOnly:    true,
	}, recall)
	sdk.AddTool(p, sdk.Tool{
		Name:        "forget",
		Description: "Delete all the notes on a topic.",
		Idempotent:  true,
	}, forget)
	return p
}

type (
	rememberInput struct {
		Topic   string `json:"topic" jsonschema:"A few words that name what the note is about."`
		Text    string `json:"text" jsonschema:"The note."`
		Replace bool   `json:"replace,omitempty" jsonschema:"Drop the topic's earlier notes."`
	}
	forgetInput struct {
		Topic string `json:"topic" jsonschema:"The topic, as recall gives it."`
	}
	// A note is all that is known of one topic. It is stored as JSON.
	note struct {
		Topic   string    `json:"topic"`
		Text    string    `json:"text"`
		Updated time.Time `json:"updated"`
	}
)

const (
	keyPrefix = "note/"
	// maxText keeps what recall returns small enough for a model's window.
	maxText = 8 << 10
)

// normal returns a topic in lower case with single spaces, so that different spellings name one note.
func normal(topic string) string { return strings.ToLower(strings.Join(strings.Fields(topic), " ")) }

func remember(ctx context.Context, in rememberInput) (string, error) {
	topic, text := normal(in.Topic), strings.TrimSpace(in.Text)
	if topic == "" || text == "" {
		return "", errors.New("a note needs a topic and some text")
	}
	// Another conversation may add to the same topic between StoreGet and StoreSwap. StoreSwap then fails, and the
	// loop tries again.
	for {
		old, err := sdk.StoreGet(ctx, keyPrefix+topic)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		n := note{Topic: topic, Text: text, Updated: time.Now().UTC()}
		if old != nil && !in.Replace {
			var earlier note
			if err := json.Unmarshal(old, &earlier); err != nil {
				return "", err
			}
			n.Text = earlier.Text + "\n" + text
		}
		if len(n.Text) > maxText {
			return "", fmt.Errorf("the notes on %q would be over %d KiB; replace them with a summary, or use another topic", topic, maxText>>10)
		}
		value, err := json.Marshal(n)
		if err != nil {
			return "", err
		}
		if err := sdk.StoreSwap(ctx, keyPrefix+topic, old, value); !errors.Is(err, sdk.ErrConflict) {
			return fmt.Sprintf("Remembered under %q.", topic), err
		}
	}
}

func forget(ctx context.Context, in forgetInput) (string, error) {
	topic := normal(in.Topic)
	if _, err := sdk.StoreGet(ctx, keyPrefix+topic); errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("There are no notes on %q.", topic), nil
	}
	return fmt.Sprintf("Forgot %q.", topic), sdk.StoreDelete(ctx, keyPrefix+topic)
}
