package secret

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/charset"
)

// isDocument reports whether text begins like a JSON object, array or string. A bare number counts as plain
// text.
func isDocument(text string) bool {
	text = strings.TrimLeft(strings.TrimPrefix(text, charset.Mark), " \t\r\n")
	return text != "" && strings.IndexByte(`{["`, text[0]) >= 0
}

// A member identifies a key of a JSON object, by the offset at which the object starts and by the key without
// its escapes.
type member struct {
	object int
	key    string
}

// replaceInJSON masks spans in doc, which is a series of JSON values, and reports false if doc is not valid
// JSON. Only strings and numbers change, so the layout stays, and a secret that is itself JSON leaves its
// punctuation behind. A masked number becomes a string, and a masked key that would repeat another key gets a
// number added.
func (m Masker) replaceInJSON(doc string, spans []span) (string, bool) {
	var (
		out     strings.Builder
		base    = len(doc) - len(strings.TrimPrefix(doc, charset.Mark))
		decoder = jsontext.NewDecoder(strings.NewReader(doc[base:]), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		// objects holds the offset at which each object that is still open starts.
		objects []int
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

// replaceInString masks spans in the content of a JSON string, and returns the string with its quotes.
func (m Masker) replaceInString(content string, spans []span) string {
	// If the string holds a JSON document, that document is masked as JSON so that it stays valid too, unless a
	// secret begins or ends at the very edge of the string.
	inner, enclosed := unescape(content), spans[0].start > 0 && spans[len(spans)-1].end < len(content)
	if enclosed && isDocument(inner) && jsontext.Value(inner).IsValid() {
		// AppendQuote cannot fail here, since valid JSON is valid UTF-8.
		quoted, _ := jsontext.AppendQuote(nil, m.Mask(inner))
		if !m.Holds(quoted) && string(quoted[1:len(quoted)-1]) != content {
			return string(quoted)
		}
	}
	return `"` + replace(content, widen(content, spans)) + `"`
}

// distinctKey returns a quoted key that is unique in its object, by adding a number if the object already has
// that key. It counts the keys in repeats.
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
