package fetch

import (
	"bytes"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/sdk"
)

// These keep one reply from filling a model's context.
const (
	maxText  = 256 << 10
	maxImage = 5 << 20
)

var imageTypes = []string{"image/gif", "image/jpeg", "image/png", "image/webp"}

// present turns a body into a result: text from offset on, an image as an attachment, and a
// description of anything else.
func present(res *http.Response, body []byte, offset int) sdk.Result {
	result := sdk.Result{IsError: res.StatusCode >= http.StatusBadRequest}
	switch sniffed := http.DetectContentType(body); {
	case slices.Contains(imageTypes, sniffed) && len(body) <= maxImage:
		result.Content = fmt.Sprintf("[an image of %d bytes]", len(body))
		result.Attachments = []sdk.Attachment{{MediaType: sniffed, Data: body}}
	case bytes.IndexByte(body, 0) >= 0 || !utf8.Valid(body) && !strings.HasPrefix(sniffed, "text/"):
		result.Content = fmt.Sprintf("[%d bytes of %s, which cannot be shown as text]", len(body), sniffed)
	default:
		result.Content = page(asText(body, res.Header.Get("Content-Type")), offset)
	}
	return result
}

func asText(body []byte, contentType string) string {
	_, params, _ := mime.ParseMediaType(contentType) // without one, the body is taken as UTF-8
	if charset := strings.ToLower(params["charset"]); utf8.Valid(body) || charset != "iso-8859-1" {
		return strings.ToValidUTF8(strings.TrimPrefix(string(body), "\ufeff"), "\uFFFD")
	}
	var text strings.Builder
	for _, b := range body {
		text.WriteRune(rune(b))
	}
	return text.String()
}

func page(text string, offset int) string {
	if offset > 0 && offset >= len(text) {
		return fmt.Sprintf("[the text ends at byte %d]", len(text))
	}
	start := runeStart(text, offset)
	if len(text)-start <= maxText {
		return text[start:]
	}
	end := runeStart(text, start+maxText)
	return fmt.Sprintf("%s\n[cut at byte %d of %d; fetch_get takes an offset]", text[start:end], end, len(text))
}

func runeStart(text string, i int) int {
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}
