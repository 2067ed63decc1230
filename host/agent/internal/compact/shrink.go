package compact

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

const (
	excerptBytes = 160
	// markerBytes is room for the words that say what was left out.
	markerBytes = 80

	gapOpen, gapClose = "\n[", " bytes left out]\n"
	// shortenedOpen begins the object that stands for long arguments, since an API takes only an object.
	shortenedOpen = `{"[arguments shortened]":`
)

// snip keeps the head and the tail of long texts, results and arguments.
func (j *Job) snip(_ context.Context, action string) error {
	limit, last := max(j.allowance(0.08), 4*excerptBytes), j.recent(1)
	j.rewrite(action, len(j.Messages), func(i int, m model.Message) (model.Message, bool) {
		if _, ok := summaryIn(m); ok {
			return m, false
		}
		before := llm.Estimate(m)
		m.Text = snipText(m.Text, limit)
		if r := m.Result; r != nil {
			if content := snipText(r.Content, limit); content != r.Content {
				m.Result = withContent(r, content)
				m.Result.Attachments = r.Attachments
			}
		}
		m.Calls = slices.Clone(m.Calls)
		for n, c := range m.Calls {
			m.Calls[n].Arguments = snipArguments(c.Arguments, limit)
		}
		// Signed thinking cannot be cut, and an API may insist on that of the last step.
		if m.Native != nil && len(m.Native.Data) > limit && i < last {
			m.Native = nil
		}
		return m, llm.Estimate(m) < before
	})
	return nil
}

func snipText(s string, limit int) string {
	if len(s) <= limit+markerBytes || snipped(s) {
		return s
	}
	head, tail := ends(s, limit)
	return head + gapOpen + strconv.Itoa(len(s)-len(head)-len(tail)) + gapClose + tail
}

// snipped looks for the gap where snipText leaves it, since the limit differs from round to round.
func snipped(s string) bool {
	at := len(s) * 2 / 3
	return strings.Contains(s[max(at-markerBytes, 0):min(at+markerBytes, len(s))], gapClose)
}

func snipArguments(args []byte, limit int) []byte {
	if len(args) <= limit+markerBytes || bytes.HasPrefix(args, []byte(shortenedOpen)) {
		return args
	}
	head, tail := ends(string(args), limit/2) // quoting can double JSON
	// Its only error is that it has replaced invalid UTF-8.
	short, _ := jsontext.AppendQuote([]byte(shortenedOpen), head+" … "+tail)
	return append(short, '}')
}

// micro leaves an excerpt or an outline of the results before the last two steps.
func (j *Job) micro(_ context.Context, action string) error {
	j.rewrite(action, j.recent(2), func(_ int, m model.Message) (model.Message, bool) {
		r := m.Result
		if r == nil || len(r.Content) <= excerptBytes+markerBytes && len(r.Attachments) == 0 {
			return m, false
		}
		short := r.Content
		if r.IsJSON && len(short) > excerptBytes {
			short = outline(short)
		}
		note := "\n[an old result, shortened]"
		if len(r.Attachments) > 0 {
			note = "\n[an old result, shortened, without its attachments]"
		}
		m.Result = withContent(r, text.Cut(short, excerptBytes)+note)
		return m, true
	})
	return nil
}

func withContent(r *sdk.Result, content string) *sdk.Result {
	return &sdk.Result{Content: content, IsError: r.IsError, ErrorKind: r.ErrorKind}
}

// ends splits limit bytes, two to one, between the start and the end of s, which is longer.
func ends(s string, limit int) (head, tail string) {
	head, tail = text.Cut(s, limit*2/3), s[len(s)-limit/3:]
	for tail != "" && !utf8.RuneStart(tail[0]) {
		tail = tail[1:]
	}
	return head, tail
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
