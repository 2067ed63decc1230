package charset

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	web "golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// xmlDeclaration finds the encoding that an XML document names. It skips names that begin with "u", because a
// declaration that can be read as ASCII is not in UTF-16, whatever it says.
var xmlDeclaration = regexp.MustCompile(`^<\?xml[^>]*\sencoding\s*=\s*["']([^uU"'][^"']*)`)

// DecodePage returns the body of an HTTP reply as a browser shows it: by its byte order mark, or the
// charset in contentType, or the one that an HTML or XML document declares, and otherwise as UTF-8. exact is
// false if some bytes mean nothing in that encoding, and have become U+FFFD.
func DecodePage(body []byte, contentType string) (text string, exact bool) {
	// Where nothing is declared, the library guesses windows-1252 unless it sees UTF-8 beyond ASCII. So it
	// is shown an "é" first, which makes it choose UTF-8.
	head := []byte("é ")
	if contentType == "" || strings.Contains(strings.ToLower(contentType), "html") {
		head = append(head, bytes.ToValidUTF8(body[:min(len(body), 1000)], nil)...)
	}
	declared, _, certain := web.DetermineEncoding(head, contentType)
	if m := xmlDeclaration.FindSubmatch(body[:min(len(body), 200)]); m != nil && !certain {
		if named, _ := web.Lookup(string(m[1])); named != nil {
			declared = named
		}
	}
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), body) // The decoder replaces invalid bytes, and never fails.
	replacement := []byte("\uFFFD")
	exact = utf8.Valid(decoded) && bytes.Count(decoded, replacement) <= bytes.Count(body, replacement)
	return string(bytes.ToValidUTF8(decoded, replacement)), exact
}
