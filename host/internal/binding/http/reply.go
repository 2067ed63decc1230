package http

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/wire"
)

// replyOf reads a response whole and masks the secrets in it. If the request carried a secret, a body in an
// unknown encoding is withheld, since it cannot be masked.
func replyOf(res *http.Response, masker secret.Masker, sentSecret bool) (*wire.HTTPResponse, error) {
	decoded, err := decode(res, sentSecret)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(decoded, wire.MaxMessage+1))
	if err != nil {
		return nil, fmt.Errorf("read the reply: %w", err)
	}
	if len(body) > wire.MaxMessage {
		return nil, wire.Errorf(wire.CodeTooLarge, "the reply's body is over the limit of %d MiB", wire.MaxMessage>>20)
	}
	body = masker.MaskBytes(body)
	if len(body) > 0 {
		res.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	headers := wire.EncodeHeader(res.Header)
	for _, h := range headers {
		h.Value = masker.MaskBytes(h.GetValue())
	}
	return &wire.HTTPResponse{Status: int32(res.StatusCode), Headers: headers, Body: body}, nil
}

// decode returns a response's body without the gzip or deflate compression that a server applied unasked. If
// must is set, any other encoding is refused.
func decode(res *http.Response, must bool) (io.Reader, error) {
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
		return nil, binding.Deny("the reply is withheld: it is in an encoding other than gzip or deflate, where a secret cannot be masked")
	}
	return body, nil
}
