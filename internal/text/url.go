package text

import (
	"fmt"
	"net/url"
	"strings"
)

// ParseURL is like [url.Parse], and also accepts what people paste into a browser: spaces, line breaks,
// accents and a stray percent sign.
//
// ParseURL escapes the path itself. Given one character that needs escaping, package url would decode the
// whole path and escape it again, and so turn an escaped slash into a real one.
func ParseURL(text string) (*url.URL, error) {
	text = strings.NewReplacer("\t", "", "\n", "", "\r", "").Replace(strings.TrimSpace(text))
	query := strings.IndexAny(text+"?", "?#")
	var b strings.Builder
	for i, c := range []byte(text) {
		stray := c == '%' && !isEscape(text[i:])
		if stray || c <= ' ' || c > '~' || strings.IndexByte(`"<>`, c) >= 0 || i < query && strings.IndexByte("\\^`{|}", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return url.Parse(b.String())
}

func isEscape(text string) bool {
	_, err := url.PathUnescape(text[:min(len(text), len("%20"))])
	return err == nil
}
