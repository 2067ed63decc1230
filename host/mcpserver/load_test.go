package mcpserver_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

const patientA = "packages: [{source: ./a, limits: {deadline: 10m}}]"

// heavy returns arguments of under 1 MB that have so many JSON values that they take half of the memory for
// large calls.
func heavy(do string) map[string]any { return map[string]any{"do": do, "pad": make([]int, 400_000)} }

// start makes a call in the background. The returned channel gets the call's text or its error.
func (c *client) start(ctx context.Context, tool string, arguments any) <-chan string {
	ended := make(chan string, 1)
	go func() {
		res, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil {
			ended <- err.Error()
			return
		}
		ended <- result{res, c.t}.text()
	}()
	return ended
}

func callLine(t *testing.T, id int, arguments any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":%s}}`, id, encode(t, arguments))
}

func cancelLine(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

// A lineClient talks to a stdio server over unbuffered pipes, and reads only when the test tells it to.
type lineClient struct {
	t       *testing.T
	typed   io.Writer
	printed *bufio.Scanner
}

func openLines(t *testing.T, h *host.Host) *lineClient {
	near, far := net.Pipe()
	background(t, func(ctx context.Context) error { return mcpserver.ServeStdio(ctx, h, far, far, nil) })
	t.Cleanup(func() { near.Close() })
	check(t, near.SetDeadline(time.Now().Add(4*patience)))
	c := &lineClient{t, near, bufio.NewScanner(near)}
	c.send(initialize)
	c.next()
	return c
}

func (c *lineClient) send(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		_, err := fmt.Fprintln(c.typed, line)
		check(c.t, err)
	}
}

// next returns the server's next response, and skips its notifications.
func (c *lineClient) next() string {
	c.t.Helper()
	for c.printed.Scan() {
		if strings.Contains(c.printed.Text(), `"id":`) {
			return c.printed.Text()
		}
	}
	c.t.Fatal("no response came:", c.printed.Err())
	return ""
}

func TestAWaitingCallHoldsUpNoSmallMessageAndCanBeCancelled(t *testing.T) {
	c := openLines(t, patientHost(t).Host)
	c.send(callLine(t, 1, heavy("wait")), callLine(t, 2, heavy("wait")), callLine(t, 3, step{Do: "waiting", N: 2}))
	hosttest.Contains(t, c.next(), `"id":3`)

	c.send(callLine(t, 4, heavy("count")), callLine(t, 5, heavy("count")), callLine(t, 6, step{Do: "count"}))
	hosttest.Contains(t, c.next(), `"id":6`, `"text":"1"`)
	c.send(cancelLine(4))
	hosttest.Contains(t, c.next(), `"id":4`, "did not run", string(sdk.KindInterrupt))
	c.send(cancelLine(1))
	hosttest.Contains(t, c.next()+c.next(), `"id":1`, `"id":5,"result":{"content":[{"type":"text","text":"2"}]`)
}

func TestAnOpenQuestionHoldsUpNoOtherClient(t *testing.T) {
	h := hosttest.New(t, patientA+"\npolicy: {rules: [{tool: guarded, action: ask}]}", hosttest.Package("a", "echo", "guarded")).Start()
	url := serveHTTP(t, h.Host, nil)
	asked, approve := make(chan struct{}, 3), make(chan struct{})
	undecided := connect(t, dial(url), func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		asked <- struct{}{}
		<-approve
		return approval, nil
	})
	var calls []<-chan string
	for range cap(asked) {
		calls = append(calls, undecided.start(t.Context(), "guarded", heavy("size")))
	}
	receive(t, asked)

	size := strconv.Itoa(len(encode(t, heavy("size"))))
	equal(t, receive(t, connect(t, dial(url), nil).start(t.Context(), "echo", heavy("size"))), size)
	equal(t, undecided.call("echo", nil).ok(), "{}")
	equal(t, len(asked), 0)
	close(approve)
	for _, call := range calls {
		equal(t, receive(t, call), size)
	}
}

func TestSlowSendersHoldUpNobody(t *testing.T) {
	url := serveHTTP(t, echoHost(t), nil)
	line := callLine(t, 1, heavy("size"))
	size := `"text":"` + strconv.Itoa(len(encode(t, heavy("size")))) + `"`
	var slow sync.WaitGroup
	var rests []*io.PipeWriter
	for i := range 6 {
		req := request(t, "POST", url, "", sessionHeader, send(t, "POST", url, initialize).session)
		body, rest := io.Pipe()
		req.Body, req.GetBody, req.ContentLength = body, nil, []int64{-1, int64(len(line))}[i%2]
		slow.Go(func() {
			var answer []byte
			resp, err := web.Do(req)
			if err == nil {
				defer resp.Body.Close()
				answer, err = io.ReadAll(resp.Body)
			}
			if !bytes.Contains(answer, []byte(size)) {
				t.Errorf("got %q and %v", answer, err)
			}
		})
		io.WriteString(rest, line[:len(line)-1])
		rests = append(rests, rest)
	}
	hosttest.Contains(t, send(t, "POST", url, line, sessionHeader, send(t, "POST", url, initialize).session).body, size)
	for _, rest := range rests {
		io.WriteString(rest, "}")
		rest.Close()
	}
	slow.Wait()
}

// A call's memory is released when its handler's context ends. The MCP SDK does not promise to end that
// context only after the response is written, so this test checks that it does.
func TestACallKeepsItsRoomUntilItsAnswerIsRead(t *testing.T) {
	h := patientHost(t)
	run, c := h.Run(nil), openLines(t, h.Host)
	c.send(callLine(t, 1, heavy("wait")), callLine(t, 2, heavy("wait")))
	run.Call("echo", step{Do: "waiting", N: 2}).OK()
	run.Call("echo", step{Do: "release"}).OK()
	run.Call("echo", step{Do: "waiting"}).OK()

	// The test reads no answer here, so the plugin's count of calls is the only sign that the server has read
	// a given line.
	counted := 0
	sendAndSettle := func(id int, line string) {
		c.send(line, callLine(t, id, step{Do: "count"}))
		hosttest.Eventually(t, "a small call to run", func() bool {
			counted++
			return run.Call("echo", step{Do: "count"}).OK() != strconv.Itoa(counted)
		})
		counted++
	}
	sendAndSettle(4, callLine(t, 3, heavy("size")))
	sendAndSettle(5, cancelLine(3))
	hosttest.Contains(t, c.next()+c.next()+c.next()+c.next()+c.next(), `"id":3,"result":{"_meta":{"frockhost/errorKind":"user_interrupt"`)
}

func TestNestedCallsDoNotWaitForTheirCallersRoom(t *testing.T) {
	a, h := hosttest.Package("a", "echo"), hosttest.Package("h", testplugin.Post)
	site := hosttest.New(t, `packages:
  - {source: ./a, grants: {tools: [inner]}, limits: {deadline: 10m}}
  - {source: ./b}
  - {source: ./h, grants: {tools: [inner]}, hooks: {deadline: 1m}}`, a, h, hosttest.Package("b", "inner"))
	for _, spec := range []testplugin.Spec{a, h} {
		site.Declare(spec.ID, spec, map[string]any{"permissions": []string{"tools"}})
	}
	// The call's arguments use up the session's memory limit for arguments, and each tool result uses up its
	// separate limit for results.
	const size = 3 << 20
	arguments := heavy("relay")
	arguments["text"], arguments["then"] = "inner", step{Do: "say", Text: "<", N: size}
	arguments["post"] = steps{"h": {Do: "relay", Text: "inner"}}
	equal(t, len(connect(t, overHTTP(t, site.Start().Host), nil).call("echo", arguments).ok()), size)
}

func TestManyLargeCallsAreAllAnswered(t *testing.T) {
	h := patientHost(t)
	eachTransport(t, func(t *testing.T, via transport) {
		c := connect(t, via(t, h.Host), nil)
		const size = 800 << 10
		var calls []<-chan string
		for i := range 16 {
			arguments := map[string]any{"do": "say", "text": string(rune('a' + i)), "n": size, "pad": strings.Repeat("x", i%2*size)}
			calls = append(calls, c.start(t.Context(), "echo", arguments))
		}
		for i, call := range calls {
			if got := receive(t, call); got != strings.Repeat(string(rune('a'+i)), size) {
				t.Errorf("call %d got %d bytes: %.100q", i, len(got), got)
			}
		}
	})
}

func TestCallsAreAnsweredWhenTheInputEnds(t *testing.T) {
	h := patientHost(t)
	hosttest.Contains(t, converse(t, h.Host, callWait), `"id":8,"result"`, "the client's input ended")
}
