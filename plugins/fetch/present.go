package fetch

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/sdk"
)

// These limits keep one reply from filling a model's context.
const (
	maxText  = 256 << 10
	maxImage = 5 << 20
)

var imageTypes = []string{"image/gif", "image/jpeg", "image/png", "image/webp"}

// A body is what a server sent, as text or as an image.
type body struct {
	text  string
	image *sdk.Attachment
	// flaw says why text is not all of the body, and is otherwise empty.
	flaw string
}

func bodyOf(data []byte, contentType string) body {
	sniffed := http.DetectContentType(data)
	if slices.Contains(imageTypes, sniffed) && len(data) <= maxImage {
		return body{image: &sdk.Attachment{MediaType: sniffed, Data: data}}
	}
	text, exact := charset.DecodePage(data, contentType)
	switch {
	case strings.ContainsRune(text, 0), !exact && !strings.HasPrefix(sniffed, "text/"):
		return body{flaw: fmt.Sprintf("%d bytes of %s, which cannot be shown as text", len(data), sniffed)}
	case !exact:
		return body{text: text, flaw: "some bytes are not valid in the charset that the reply declares, or in UTF-8 if it declares none"}
	}
	return body{text: text}
}

// whole returns the response's body for a calling script or plugin, which gets all of it or an error.
func (b body) whole() sdk.Result {
	switch {
	case b.flaw != "":
		return *sdk.ErrorResult(sdk.KindRecoverable, "the body cannot be given as text: %s", b.flaw)
	case b.image != nil:
		return sdk.Result{Attachments: []sdk.Attachment{*b.image}}
	}
	return sdk.Result{Content: b.text}
}

// page returns a piece of the response's body for a model, with notes on what is left out. onward says where
// fetch_get finds the rest.
func (b body) page(offset int, onward string) sdk.Result {
	if b.image != nil {
		return sdk.Result{Content: fmt.Sprintf("[an image of %d bytes]", len(b.image.Data)), Attachments: []sdk.Attachment{*b.image}}
	}
	if offset > 0 && offset >= len(b.text) {
		return sdk.Result{Content: fmt.Sprintf("[the text ends at byte %d]", len(b.text))}
	}
	start := runeStart(b.text, offset)
	end := runeStart(b.text, start+maxText)
	lines := []string{b.text[start:end]}
	if end < len(b.text) {
		lines = append(lines, fmt.Sprintf("[cut at byte %d of %d; fetch_get takes %s]", end, len(b.text), onward))
	}
	if b.flaw != "" {
		lines = append(lines, "["+b.flaw+"]")
	}
	return sdk.Result{Content: strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")}
}

// runeStart returns the nearest offset at or before i that does not split a character of text.
func runeStart(text string, i int) int {
	if i >= len(text) {
		return len(text)
	}
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}
