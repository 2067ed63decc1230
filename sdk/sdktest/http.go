package sdktest

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// HTTP fakes the http binding: handler answers every request, whatever its host, with no network.
func HTTP(handler http.Handler) Binding { return fakeHTTP{handler} }

type fakeHTTP struct{ handler http.Handler }

func (fakeHTTP) name() string { return "http" }

func (f fakeHTTP) serve(ctx context.Context, _ string, req *wire.Request) (proto.Message, error) {
	var m wire.HTTPRequest
	if err := req.Decode(&m); err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, string(m.GetMethod()), string(m.GetUrl()), bytes.NewReader(m.GetBody()))
	if err != nil {
		return nil, err
	}
	r.Header = wire.DecodeHeader(m.GetHeaders())
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, r)
	return &wire.HTTPResponse{Status: int32(w.Code), Headers: wire.EncodeHeader(w.Result().Header), Body: w.Body.Bytes()}, nil
}
