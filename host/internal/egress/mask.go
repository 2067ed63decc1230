package egress

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/frockhost/frockhost/host/internal/secret"
)

// maxLine is how much of a reply's line is held back before the start of the line is passed on.
const maxLine = 256 << 10

// masked returns a copy of res in whose headers and body secrets are masked, and which has no trailers. If the body
// is in an encoding that cannot be masked, masked closes it and returns an error.
func masked(res *http.Response, masker secret.Masker) (*http.Response, error) {
	body, err := Decompress(res, true)
	if err != nil {
		_ = res.Body.Close()
		return nil, err
	}
	for _, values := range res.Header {
		for i, value := range values {
			values[i] = masker.Mask(value)
		}
	}
	if res.Request.Method != http.MethodHead {
		res.Header.Del("Content-Length")
	}
	return &http.Response{
		StatusCode: res.StatusCode, Header: res.Header, ContentLength: -1, Request: res.Request,
		Body: &maskedBody{Closer: res.Body, from: body, masker: masker},
	}, nil
}

// A maskedBody masks a reply as it streams, a line at a time. No secret that is sent in a header spans two lines.
//
// What is held back must not depend on the secret, as it does in a [secret.Stream]. A program could otherwise have
// its guess at the start of a secret echoed, and see whether the echo is delayed.
type maskedBody struct {
	io.Closer
	from   io.Reader
	masker secret.Masker
	// line is the unfinished last line. Its first passed bytes have been masked already, and are kept in case a
	// secret begins in them.
	line   []byte
	passed int
	ready  bytes.Buffer
	err    error
}

func (b *maskedBody) Read(p []byte) (int, error) {
	for b.ready.Len() == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.from.Read(p)
		b.add(p[:n])
	}
	if b.ready.Len() == 0 {
		return 0, b.err
	}
	return b.ready.Read(p)
}

// add takes the next piece of the reply, and masks whatever it completes. After an error the unfinished line is never
// passed on, since it may end in the middle of a secret.
func (b *maskedBody) add(piece []byte) {
	b.line = append(b.line, piece...)
	margin, newline := b.masker.Margin(), bytes.LastIndexByte(piece, '\n')
	var end, kept int
	switch {
	case errors.Is(b.err, io.EOF):
		end = len(b.line)
	case newline >= 0:
		end = len(b.line) - len(piece) + newline + 1
	case len(b.line) > maxLine+2*margin:
		end, kept = len(b.line)-margin, margin
	default:
		return
	}
	b.ready.WriteString(b.masker.Excerpt(string(b.line), b.passed, end))
	b.line, b.passed = append(b.line[:0], b.line[end-kept:]...), kept
}

// maxMask is more than the length of any secret's mask, however it is escaped.
const maxMask = 1 << 10

// A masklessBody is a request's body that breaks off before it completes a secret's mask. Otherwise a program that
// fetches a document, edits it and puts it back would overwrite the secret on the server with its mask.
type masklessBody struct {
	io.ReadCloser
	vault *secret.Vault
	// tail is the end of what has been read, in which a mask may have begun.
	tail []byte
}

func (b *masklessBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.tail = append(b.tail, p[:n]...)
	if name := b.vault.MaskedName(b.tail); name != "" {
		return 0, refuse("the body holds %s, which only stands for a secret; send the rest without it", secret.MaskOf(name))
	}
	b.tail = append(b.tail[:0], b.tail[max(0, len(b.tail)-maxMask):]...)
	return n, err
}
