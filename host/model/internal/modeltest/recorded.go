package modeltest

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
)

// recordings is the path, from a provider's folder, of the streams recorded from real APIs. They lie beside
// the checkout because they are other projects' files.
const recordings = "../../../../shared/streams"

type expectation struct {
	Text      string
	Stop      string
	ToolCalls []struct {
		Name      string
		Input     json.RawMessage
		Truncated bool
	}
}

// TestRecorded replays each recorded stream, also with its index or id fields removed. It checks the reply
// that the provider makes of it, that the agent runs the calls that are complete, and that the next request is
// valid.
func (a API) TestRecorded(t *testing.T) {
	index, err := os.ReadFile(filepath.Join(recordings, "expected.json"))
	if err != nil {
		t.Skipf("no recorded streams: %v", err)
	}
	var expected map[string]expectation
	if err := json.Unmarshal(index, &expected); err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob(filepath.Join(recordings, a.Name, "*.sse"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no streams of %s: %v", a.Name, err)
	}
	for _, file := range files {
		recorded, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		name := filepath.Base(file)
		for _, removed := range []string{"nothing", "index", "id", "index|id"} {
			stream := regexp.MustCompile(`"(`+removed+`)":`).ReplaceAllString(string(recorded), `"unknown_$1":`)
			t.Run(name+" without "+removed, func(t *testing.T) { a.checkRecorded(t, stream, expected[a.Name+"/"+name]) })
		}
	}
}

func (a API) checkRecorded(t *testing.T, stream string, want expectation) {
	_, reply := a.Exchange(t, &model.Request{Messages: []model.Message{User("Hi")}}, stream)
	Equal(t, reply.Text, want.Text)
	Equal(t, string(reply.Stop), cmp.Or(map[string]string{"stop": "end_turn", "tool_calls": "tool_use"}[want.Stop], want.Stop))
	if len(reply.Calls) != len(want.ToolCalls) || reply.Usage.Input == 0 {
		t.Fatalf("got %+v", reply)
	}
	whole := 0
	for i, c := range want.ToolCalls {
		Equal(t, reply.Calls[i].Name, c.Name)
		Equal(t, reply.Calls[i].CutOff, c.Truncated)
		if !c.Truncated {
			EqualJSON(t, reply.Calls[i].Arguments, string(c.Input))
			whole++
		}
	}

	s := a.Serve(t, fakeapi.Response{Body: stream}, fakeapi.Response{Body: a.Hello})
	outcome, ran := a.run(t, s)
	Equal(t, ran, whole)
	Equal(t, outcome.Reason == agent.Completed, reply.Stop != model.StopRefusal)
	if len(reply.Calls) > 0 {
		Equal(t, outcome.Text, "Hello")
		requests := s.Requests()
		next := requests[len(requests)-1].Body
		Equal(t, strings.Count(next, `"tool_use_id"`)+strings.Count(next, `"tool_call_id"`), len(reply.Calls))
		Equal(t, strings.Contains(next, `"reasoning_content":"`), strings.Contains(stream, `"reasoning_content":"`))
	}
}
