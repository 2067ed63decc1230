package sdk

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

// HTTPClient returns a client whose requests the host makes, within the `http` grant. Bodies are
// sent and received whole, up to 16 MiB. The client follows redirects, and the host checks each.
//
// A request belongs to the call that its own context came with, or else to that of ctx. So a client
// can be kept across calls if its requests carry their call's context.
func HTTPClient(ctx context.Context) *http.Client {
	return &http.Client{Transport: &httpTransport{fallback: ctx}}
}

type httpTransport struct{ fallback context.Context }

func (t *httpTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := requestBody(req)
	if err != nil {
		return nil, err
	}
	ctx := req.Context()
	if _, err := guest.ScopeOf(ctx); err != nil {
		var cancel context.CancelFunc
		ctx, cancel = lifetime.Within(t.fallback, req.Context())
		defer cancel()
	}
	if req.Context().Err() != nil && ctx.Err() == nil {
		// A merged context ends on another goroutine, too late to stop a request that is already cancelled.
		return nil, context.Cause(req.Context())
	}
	var reply wire.HTTPResponse
	if err := guest.Invoke(ctx, wire.MethodHTTPDo, &wire.HTTPRequest{
		Method: []byte(cmp.Or(req.Method, http.MethodGet)), Url: []byte(req.URL.String()),
		Headers: wire.EncodeHeader(req.Header), Body: body,
	}, &reply); err != nil {
		return nil, err
	}
	status := int(reply.GetStatus())
	res := &http.Response{
		Status: strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status))), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: wire.DecodeHeader(reply.GetHeaders()),
		Body:   io.NopCloser(bytes.NewReader(reply.GetBody())), ContentLength: int64(len(reply.GetBody())),
	}
	if req.Method == http.MethodHead {
		if _, err := fmt.Sscan(res.Header.Get("Content-Length"), &res.ContentLength); err != nil {
			res.ContentLength = -1
		}
	}
	return res, nil
}

func requestBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	defer req.Body.Close()
	body, err := io.ReadAll(io.LimitReader(req.Body, wire.MaxMessage+1))
	if len(body) > wire.MaxMessage {
		return nil, fmt.Errorf("the request's body is over the limit of %d MiB", wire.MaxMessage>>20)
	}
	return body, err
}
