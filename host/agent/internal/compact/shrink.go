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
	// markerBytes is the room that a shortened text needs for the note that says what was left out.
	markerBytes = 80

	gapOpen, gapClose = "\n[", " bytes left out]\n"
	// shortenedOpen begins the JSON object that replaces a call's long arguments. A model API takes only an
	// object as arguments.
	shortenedOpen = `{"[arguments shortened]":`
)

// snip cuts the middle out of long texts, tool results and arguments, and keeps their start and end.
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
		// Signed thinking cannot be shortened, so it is dropped whole. The last step keeps its thinking, since
		// an API may require that.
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

// snipped reports whether snipText has already shortened s. It looks for the "bytes left out" marker two thirds of
// the way in. The length of s cannot tell, because the limit differs from one compaction to the next.
func snipped(s string) bool {
	at := len(s) * 2 / 3
	return strings.Contains(s[max(at-markerBytes, 0):min(at+markerBytes, len(s))], gapClose)
}

func snipArguments(args []byte, limit int) []byte {
	if len(args) <= limit+markerBytes || bytes.HasPrefix(args, []byte(shortenedOpen)) {
		return args
	}
	// Only half of the byte limit is kept, because quoting the JSON arguments as a string can double their size.
	head, tail := ends(string(args), limit/2)
	// AppendQuote fails only on invalid UTF-8, which it replaces, so its output is still good.
	short, _ := jsontext.AppendQuote([]byte(shortenedOpen), head+" … "+tail)
	return append(short, '}')
}

// micro replaces each long tool result from before the last two steps with an excerpt or, for JSON, an
// outline.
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

// ends returns the start and the end of s, which must be longer than limit. The start has two thirds of limit
// bytes, and the end one third.
func ends(s string, limit int) (head, tail string) {
	head, tail = text.Cut(s, limit*2/3), s[len(s)-limit/3:]
	for tail != "" && !utf8.RuneStart(tail[0]) {
		tail = tail[1:]
	}
	return head, tail
}

// outline describes a JSON object by its keys, and a JSON array by its length and its start. It returns any
// other text unchanged.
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
