package secret

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/charset"
)

// isDocument reports whether text begins as JSON with some structure does. A bare number is taken for text.
func isDocument(text string) bool {
	text = strings.TrimLeft(strings.TrimPrefix(text, charset.Mark), " \t\r\n")
	return text != "" && strings.IndexByte(`{["`, text[0]) >= 0
}

// A member is a key, without its escapes, of the object that starts at an offset.
type member struct {
	object int
	key    string
}

// replaceInJSON masks spans in a series of JSON values, and reports false if doc is not one. Only strings
// and numbers change, so the layout stays and a value that is JSON itself leaves its punctuation. A
// masked number becomes a string, and a masked key that would repeat another gets a number.
func (m Masker) replaceInJSON(doc string, spans []span) (string, bool) {
	var (
		out     strings.Builder
		base    = len(doc) - len(strings.TrimPrefix(doc, charset.Mark))
		decoder = jsontext.NewDecoder(strings.NewReader(doc[base:]), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		objects []int // the offsets of those that are open
		repeats = map[member]int{}
		written int
	)
	for end := base; ; {
		token, err := decoder.ReadToken()
		if err != nil {
			out.WriteString(doc[written:])
			return out.String(), errors.Is(err, io.EOF)
		}
		start := len(doc) - len(strings.TrimLeft(doc[end:], " \t\r\n,:"))
		end = base + int(decoder.InputOffset())
		for len(spans) > 0 && spans[0].end <= start {
			spans = spans[1:]
		}

		masked := doc[start:end]
		switch token.Kind() {
		case '{':
			objects = append(objects, start)
		case '}':
			objects = objects[:len(objects)-1]
		case '0':
			if inside := within(spans, start, end); len(inside) > 0 {
				masked = `"` + replace(masked, inside) + `"`
			}
		case '"':
			if inside := within(spans, start+1, end-1); len(inside) > 0 {
				masked = m.replaceInString(doc[start+1:end-1], inside)
			}
			container, tokens := decoder.StackIndex(decoder.StackDepth())
			if isKey := container == '{' && tokens%2 == 1; isKey && strings.Contains(unescape(masked), maskPrefix) {
				masked = distinctKey(masked, objects[len(objects)-1], repeats)
			}
		}
		if masked != doc[start:end] {
			out.WriteString(doc[written:start])
			out.WriteString(masked)
			written = end
		}
	}
}

// replaceInString returns the JSON string, quotes and all, that has spans masked in this content.
func (m Masker) replaceInString(content string, spans []span) string {
	// A document inside a string has to stay valid too, unless a value reaches out of it.
	inner, enclosed := unescape(content), spans[0].start > 0 && spans[len(spans)-1].end < len(content)
	if enclosed && isDocument(inner) && jsontext.Value(inner).IsValid() {
		quoted, _ := jsontext.AppendQuote(nil, m.Mask(inner)) // valid JSON is valid UTF-8
		if !m.Holds(quoted) && string(quoted[1:len(quoted)-1]) != content {
			return string(quoted)
		}
	}
	return `"` + replace(content, widen(content, spans)) + `"`
}

// distinctKey returns a quoted key, with a number added if its object has it already, and counts it in repeats.
func distinctKey(quoted string, object int, repeats map[member]int) string {
	for {
		k := member{object, unescape(quoted)}
		repeats[k]++
		if repeats[k] == 1 {
			return quoted
		}
		quoted = fmt.Sprintf(`%s#%d"`, strings.TrimSuffix(quoted, `"`), repeats[k])
	}
}
