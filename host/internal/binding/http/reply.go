package http

import (
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/wire"
)

// replyOf reads a response whole and masks the secrets in it. If the request carried a secret, a body in an
// unknown encoding is withheld, since it cannot be masked.
func replyOf(res *http.Response, masker secret.Masker, sentSecret bool) (*wire.HTTPResponse, error) {
	decoded, err := egress.Decompress(res, sentSecret)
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
