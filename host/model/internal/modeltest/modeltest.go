// Package modeltest has the tests that every provider must pass against the strict fake of its API.
package modeltest

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
)

// An API is a provider under test.
type API struct {
	Name     string
	New      model.Factory
	Protocol fakeapi.API
	// These are sample streams in the API's format. Hello says "Hello", CutOff ends within a call to the tool
	// add, and Empty holds no content.
	Hello, CutOff, Empty string
}

// Serve starts a strict fake that gives the responses in order. It fails the test if a request is not valid, or if it
// has no response left.
func (a API) Serve(t *testing.T, responses ...fakeapi.Response) *fakeapi.Server {
	s := fakeapi.Start(t, a.Protocol, nil, fakeapi.Options{Verbatim: responses})
	t.Cleanup(func() {
		for i, r := range s.Requests() {
			if r.Refusal != nil || i >= len(responses) {
				t.Errorf("request %d of %d: %v\n%s", i+1, len(responses), r.Refusal, r.Body)
			}
		}
	})
	return s
}

// provider returns a provider for the model "m" at the fake s, with no API key.
func (a API) provider(t *testing.T, s *fakeapi.Server) model.Provider {
	t.Helper()
	config := model.Config{Name: "m", BaseURL: s.URL}
	if a.Protocol != fakeapi.Anthropic {
		config.API = string(a.Protocol)
	}
	p, err := a.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Exchange has the provider send req to a server that answers with stream. It returns the request's body and
// the reply, and checks that the streamed deltas add up to that reply.
func (a API) Exchange(t *testing.T, req *model.Request, stream string) (sent string, reply *model.Reply) {
	t.Helper()
	s := a.Serve(t, fakeapi.Response{Body: stream})
	text, arguments := "", map[int]string{}
	reply, err := a.provider(t, s).Stream(t.Context(), req, func(d model.Delta) {
		switch d.Kind {
		case model.DeltaText:
			text += d.Text
		case model.DeltaArguments:
			arguments[d.Call] += d.Text
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	Equal(t, text, reply.Text)
	for i, c := range reply.Calls {
		Equal(t, arguments[i], c.Arguments)
	}
	return s.Requests()[0].Body, reply
}

// Events returns a stream of server-sent events, one for each piece of data.
func Events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

// EqualJSON fails the test unless got and want are the same JSON value.
func EqualJSON(t *testing.T, got, want string) {
	t.Helper()
	var g, w any
	if json.Unmarshal([]byte(got), &g) != nil || json.Unmarshal([]byte(want), &w) != nil || !reflect.DeepEqual(g, w) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
