package compact

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

const (
	excerptBytes = 160
	// markerBytes is room for the words that say what was left out. Text within it of its limit stays,
	// so that nothing is cut twice.
	markerBytes = 80
)

// snip keeps the head and the tail of long messages.
func (j *Job) snip(_ context.Context, action string) error {
	limit := max(j.bytes(0.08), 4*excerptBytes)
	j.rewrite(action, len(j.Messages), func(m model.Message) (model.Message, bool) {
		if m.Result != nil && len(m.Result.Content) > limit+markerBytes {
			result := withContent(m.Result, headAndTail(m.Result.Content, limit))
			result.Attachments = m.Result.Attachments
			m.Result = result
			return m, true
		}
		if len(m.Text) > limit+markerBytes {
			m.Text = headAndTail(m.Text, limit)
			return m, true
		}
		return m, false
	})
	return nil
}

// micro leaves an excerpt or an outline of the results before the last two steps.
func (j *Job) micro(_ context.Context, action string) error {
	j.rewrite(action, j.recent(2), func(m model.Message) (model.Message, bool) {
		r := m.Result
		if r == nil || len(r.Content) <= excerptBytes+markerBytes && len(r.Attachments) == 0 {
			return m, false
		}
		short := text.Cut(r.Content, excerptBytes)
		if r.IsJSON {
			short = text.Cut(outline(r.Content), excerptBytes)
		}
		m.Result = withContent(r, fmt.Sprintf("%s\n[shortened from %d bytes and %d attachments]", short, len(r.Content), len(r.Attachments)))
		return m, true
	})
	return nil
}

func withContent(r *sdk.Result, content string) *sdk.Result {
	return &sdk.Result{Content: content, IsError: r.IsError, ErrorKind: r.ErrorKind}
}

func headAndTail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	head, tail := text.Cut(s, limit*2/3), s[len(s)-limit/3:]
	for tail != "" && !utf8.RuneStart(tail[0]) {
		tail = tail[1:]
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// outline gives the shape of a JSON value: its keys, or how many items it has.
func outline(value string) string {
	dec := jsontext.NewDecoder(strings.NewReader(value))
	open, err := dec.ReadToken()
	kind := open.Kind()
	if err != nil || kind != '{' && kind != '[' {
		return value
	}
	var keys []string
	items := 0
	for ; dec.PeekKind() != '}' && dec.PeekKind() != ']'; items++ {
		if kind == '{' {
			key, err := dec.ReadToken()
			if err != nil {
				return value
			}
			keys = append(keys, key.String())
		}
		if dec.SkipValue() != nil {
			return value
		}
	}
	if kind == '[' {
		return fmt.Sprintf("a JSON array of %d items: %s", items, text.Cut(value, excerptBytes))
	}
	return "a JSON object with the keys " + strings.Join(keys, ", ")
}
