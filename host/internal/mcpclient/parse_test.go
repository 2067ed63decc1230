package mcpclient

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

type noAudience struct{}

func (noAudience) Client() *caller.Client { return nil }

// awaiting returns an adapter with no server, and its one open request, which has the given id.
func awaiting(t *testing.T, id requestID) (*adapter, *request) {
	config := Config{Manifest: &manifest.Manifest{MCP: &manifest.Server{}}, Audience: noAudience{}}
	a := newAdapter(t.Context(), config, newStdio(), func([]byte) {})
	t.Cleanup(func() { a.conn.Close(nil) })
	r := &request{method: "tools/call", call: a.calls.begin(t.Context(), &wire.Client{}), answered: make(chan answer, 1)}
	a.rpc.pending[id] = r
	return a, r
}

func TestEveryToolGetsANameOfItsOwn(t *testing.T) {
	long := strings.Repeat("x", 100)
	var all []*descriptor
	for _, name := range []string{"a.b", "a_b", "a/b", "c.d", "3d", "", "é", long, long + "y"} {
		all = append(all, &descriptor{Name: name})
	}
	names := namesOf(all)
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(all) || names[1] != "a_b" || names[3] != "c_d" || names[4] != "tool_3d" {
		t.Errorf("the names are %v", names)
	}
	slices.Reverse(all)
	slices.Reverse(names)
	for i, name := range namesOf(all) {
		if !manifest.ValidToolName(name) || names[i] != name {
			t.Errorf("%q is named %q, which is invalid or depends on the order", all[i].Name, name)
		}
	}
}

// outputs maps a line of a server's output to what it makes of the open request 7: its result, a part of its error,
// or "" if the request stays open.
var outputs = map[string]string{
	`{"jsonrpc":"2.0","id":"7","result":{"a":1}}`:                                `{"a":1}`,
	`{"jsonrpc":"2.0","id":7.0,"result":{"a":2},"error":null}`:                   `{"a":2}`,
	`[{"jsonrpc":"2.0","method":"x"},{"jsonrpc":"2.0","id":7,"result":{"a":3}}]`: `{"a":3}`,
	`{"jsonrpc": "2.0", "id": 7, "result": {"a": Infinity}}`:                     "not valid JSON",
	`{"result":{"a":undefined},"jsonrpc":"2.0","id":7}`:                          "not valid JSON",
	`{"jsonrpc":"2.0","id":7,"result":{"text":"a line that breaks`:               "not valid JSON",
	`{"id":7,"result":{}}`:                                                       `lacks "jsonrpc"`,
	`{"jsonrpc":"2.0","id":7,"error":"out of paper"}`:                            "out of paper",
	`{"jsonrpc":"2.0","id":7,"error":{"code":"EPIPE","message":"gone"}}`:         "EPIPE",
	`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"bad input"}}`:  "has no id, and says: bad input",
	`{"jsonrpc":"2.0","error":{"code":-32601,"message":"unknown notification"}}`: "",
	`{"level":"info","msg":"handling","id":7}`:                                   "",
	`got {"id":7,"jsonrpc":"2.0","method":"tools/call","params":{"na...`:         "",
	`{"jsonrpc":"2.0","id":8,"result":{"a":NaN}}`:                                "",
}

func TestOnlyAnAnswerEndsARequestAndEveryAnswerDoes(t *testing.T) {
	for line, want := range outputs {
		a, r := awaiting(t, 7)
		a.rpc.receive([]byte(line), 0)
		got := ""
		if len(r.answered) > 0 {
			answer := <-r.answered
			got = fmt.Sprintf("%s %v", []byte(answer.result), answer.err)
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gave %q, want %q", line, got, want)
		}
	}
}

func TestAMessageBelongsToACallOnlyIfNoOtherClientCouldHaveCausedIt(t *testing.T) {
	cs := newCalls()
	check := func(on *request, want *call, wantErr error) {
		t.Helper()
		if got, err := cs.owner(on); got != want || !errors.Is(err, wantErr) {
			t.Errorf("got %p and %v, want %p and %v", got, err, want, wantErr)
		}
	}
	check(nil, nil, errNoCall)
	older, newer := cs.begin(t.Context(), &wire.Client{Id: "a"}), cs.begin(t.Context(), &wire.Client{Id: "a"})
	check(nil, newer, nil)
	cs.countAsking(newer, 1)
	check(nil, older, nil)

	other := cs.begin(t.Context(), &wire.Client{Id: "b"})
	check(nil, nil, errAmbiguous)
	check(&request{call: other}, other, nil)
	cs.end(other)
	cs.begin(t.Context(), &wire.Client{Id: "a"})
	check(nil, nil, errAmbiguous)
}

func TestAnErrorWithNoIDIsNotQuotedOnceClientsShareTheServer(t *testing.T) {
	a, r := awaiting(t, 7)
	a.calls.end(a.calls.begin(t.Context(), &wire.Client{Id: "another"}))
	a.rpc.receive([]byte(`{"jsonrpc":"2.0","error":{"code":-32603,"message":"private"}}`), 0)
	if got := (<-r.answered).err.Error(); !strings.Contains(got, "no id") || strings.Contains(got, "private") {
		t.Errorf("the call failed with %q", got)
	}
}

// An endless is a server that answers each request with an empty page and a new cursor.
type endless struct {
	transport
	client *rpc
}

func (e endless) send(_ context.Context, m *outgoing) error {
	e.client.deliver(m.id, answer{result: fmt.Appendf(nil, `{"nextCursor":"%d"}`, m.id)})
	return nil
}

func TestAListThatNeverEndsFails(t *testing.T) {
	a, _ := awaiting(t, 0)
	a.rpc.transport = endless{client: a.rpc}
	a.agreed.Store(&agreement{revision: "2025-11-25"})
	_, err := a.listAll(t.Context(), request{method: "tools/list"}, "tools")
	if !strings.Contains(fmt.Sprint(err), "does not end") {
		t.Errorf("got %v", err)
	}
}

func TestWhatWaitsForAClientIsBounded(t *testing.T) {
	a, r := awaiting(t, 1)
	r.call.passing = true // Nothing empties the queue, as when the client does not read.
	for i := range 2 * maxNotices {
		a.rpc.receive(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":%d}}`, i), 0)
	}
	last := r.call.notices[len(r.call.notices)-1].body.(*wire.Progress)
	if len(r.call.notices) > maxNotices/4 || last.GetDone() != 2*maxNotices-1 {
		t.Errorf("%d reports wait, and the last is %v", len(r.call.notices), last)
	}
	for _, size := range append(slices.Repeat([]int{maxNoticeBytes / 3}, 5), slices.Repeat([]int{1}, maxNotices)...) {
		a.rpc.receive(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"%*s"}}`, size, ""), 0)
	}
	if len(r.call.notices) != maxNotices || r.call.size > maxNoticeBytes {
		t.Errorf("%d notices of %d bytes wait", len(r.call.notices), r.call.size)
	}
	for i := range maxQuestions + 1 {
		if got := a.questions.admit(&message{ID: fmt.Append(nil, i)}, func() {}); got != (i < maxQuestions) {
			t.Errorf("question %d: admitted: %t", i, got)
		}
	}
}

func TestASchemaGainsOnlyItsType(t *testing.T) {
	for given, want := range map[string]string{
		`null`:                         `{"type":"object"}`,
		`{ }`:                          `{"type":"object"}`,
		`{"maximum":9007199254740993}`: `{"type":"object","maximum":9007199254740993}`,
		`{"type":"string"}`:            `{"type":"string"}`,
		`[]`:                           `[]`,
	} {
		if got := string(objectSchema(jsontext.Value(given))); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

func TestALongLineIsCutToItsEnds(t *testing.T) {
	filler := strings.Repeat("x", maxLine)
	in := bufio.NewReader(strings.NewReader(filler + "\r\n" + `{"jsonrpc":"2.0","id":4,"result":"` + filler + "\"}\n"))
	if line, cut, _ := readLine(in); cut || len(line) != maxLine+2 {
		t.Errorf("a line at the limit has %d bytes, cut: %t", len(line), cut)
	}
	ends, cut, _ := readLine(in)
	if !cut || len(ends) != 2*edge {
		t.Fatalf("a line over the limit has %d bytes, cut: %t", len(ends), cut)
	}
	a, r := awaiting(t, 4)
	a.rpc.oversized(ends)
	if len(r.answered) == 0 || wire.CodeOf((<-r.answered).err) != wire.CodeTooLarge {
		t.Error("its call did not fail as too large")
	}
}

func TestAListIsBounded(t *testing.T) {
	for n, ok := range map[int]bool{maxElements: true, maxElements + 1: false} {
		var l list[struct{}]
		if err := json.Unmarshal([]byte("["+strings.Repeat("{},", n-1)+"{}]"), &l); (err == nil) != ok {
			t.Errorf("%d elements: %v", n, err)
		}
	}
}

func FuzzServerOutput(f *testing.F) {
	for line := range outputs {
		f.Add(line)
	}
	for _, body := range []string{
		`"method":"notifications/progress","params":{"progressToken":7,"progress":1e999}`,
		`"method":"notifications/message","params":{"level":"info","data":["\ud83d"]}`,
		`"method":"notifications/subscriptions/acknowledged","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":7}}`,
		`"method":"notifications/cancelled","params":{"requestId":"a"}`,
		`"id":"a","method":"roots/list"`, `"id":1,"method":"elicitation/create","params":[]`, `"id":7,"error":{"data":{"a":1,"a":2}}`,
	} {
		f.Add(`x{"jsonrpc":"2.0",` + body + "}\n")
	}
	f.Fuzz(func(t *testing.T, output string) {
		a, r := awaiting(t, 7)
		a.rpc.readLines(strings.NewReader(output))
		a.calls.end(r.call)
		if len(r.answered) == 0 {
			return
		}
		if refusal, ok := errors.AsType[*rpcError]((<-r.answered).err); ok {
			checkResult(t, a.refusalResult(refusal))
		}
	})
}

func FuzzServerResult(f *testing.F) {
	f.Add(`{"content":[{"type":"image","data":"AA=="},{"type":"text","text":"\u0061"}],"structuredContent":{"a":1},"resultType":"complete"}`)
	f.Add(`{"contents":[{"uri":"a:b","text":"a","blob":"AA"}],"messages":[{"content":{"type":"resource","resource":{"text":"b"}}}]}`)
	f.Add(`{"tools":[{"name":"a.b","inputSchema":{"a":1},"annotations":7},null,{"name":"c"},{"name":"c"}],"prompts":[null,{"name":"p"}]}`)
	f.Add(`{"roots":[{"uri":"file:///granted/../a"},{"uri":"file:"},7]}`)
	f.Fuzz(func(t *testing.T, result string) {
		raw := jsontext.Value(strings.TrimSpace(result))
		if !raw.IsValid(lenient) || raw.Kind() != '{' {
			return
		}
		for _, convert := range []func(jsontext.Value) (*wire.ToolResult, error){toolResult, readResult, promptResult} {
			if res, err := convert(raw); err == nil {
				checkResult(t, res)
				addAdvice(res, "advice")
				checkResult(t, res)
			}
		}
		checkResult(t, jsonResult(raw))

		a, _ := awaiting(t, 1)
		a.config.Roots = []string{"/granted"}
		if roots := a.rootsWithinGrants(raw); !roots.IsValid(lenient) {
			t.Errorf("%q is not JSON", roots)
		}
		c, err := a.catalogOf(&agreement{revision: defaultRevision}, elementsOf(objectOf(raw).get("tools")), elementsOf(objectOf(raw).get("prompts")))
		if err == nil {
			_, err = manifest.ParseServerReport(c.report)
		}
		if err != nil {
			t.Errorf("one descriptor spoils the whole report: %v", err)
		}
	})
}

func checkResult(t *testing.T, res *wire.ToolResult) {
	if original := jsontext.Value(res.GetMcp()); original != nil && (!original.IsValid() || original.Kind() != '{') {
		t.Errorf("%q is not a strict JSON object", original)
	}
}
