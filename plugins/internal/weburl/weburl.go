// Package weburl reads a URL as people type and paste it.
package weburl

import (
	"fmt"
	"net/url"
	"strings"
)

// Parse is [url.Parse] for what a browser accepts: spaces, line breaks, accents and a stray percent sign.
//
// It escapes the path itself. Given one character that needs it, Go would decode the whole path and escape
// that again, and so turn an escaped slash into a real one.
func Parse(text string) (*url.URL, error) {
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
