package egress

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Decompress returns a response's body without the gzip or deflate compression that a server applied unasked. If
// must is set, any other encoding is refused.
func Decompress(res *http.Response, must bool) (io.Reader, error) {
	body := bufio.NewReader(res.Body)
	encoding := strings.ToLower(strings.Join(res.Header.Values("Content-Encoding"), ", "))
	if encoding == "" || encoding == "identity" {
		return body, nil
	}
	if _, err := body.Peek(1); err == io.EOF {
		return body, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the reply: %w", err)
	}
	switch encoding {
	case "gzip", "x-gzip":
		res.Header.Del("Content-Encoding")
		return gzip.NewReader(body)
	case "deflate":
		res.Header.Del("Content-Encoding")
		return zlib.NewReader(body)
	}
	if must {
		return nil, refuse("the reply is withheld: it is in an encoding other than gzip or deflate, where a secret cannot be masked")
	}
	return body, nil
}
