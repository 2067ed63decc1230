package mcpserver_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/mcpserver"
)

type fields = map[string]any

// A frame is one message from the server.
type frame struct {
	ID     json.RawMessage
	Method string
	Result struct {
		RequestState  string
		InputRequests map[string]json.RawMessage
	}
	line string
}

// A rawClient is an MCP client that shows the server's messages as they were sent, which the MCP SDK's client does not.
type rawClient struct {
	t        *testing.T
	protocol string
	write    func(method, name, message string)
	frames   chan frame
	lastID   atomic.Int64
	aside    []frame // aside holds the messages that came while another was awaited.
}

// A dialer connects a new client of the given revision to one server.
type dialer func(protocol string) *rawClient

func newRawClient(t *testing.T, protocol string) *rawClient {
	return &rawClient{t: t, protocol: protocol, frames: make(chan frame, 1000)}
}

// read takes in the messages of a stream of lines or of server-sent events.
func (w *rawClient) read(r io.Reader) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 1<<25)
	for lines.Scan() {
		f := frame{line: strings.TrimPrefix(lines.Text(), "data: ")}
		if json.Unmarshal([]byte(f.line), &f) == nil {
			w.frames <- f
		}
	}
}

// rawStdio starts a server for each client.
func rawStdio(t *testing.T, h *host.Host) dialer {
	return func(protocol string) *rawClient {
		near, far := net.Pipe()
		background(t, func(ctx context.Context) error {
			defer far.Close()
			return mcpserver.ServeStdio(ctx, h, far, far, nil)
		})
		w := newRawClient(t, protocol)
		w.write = func(_, _, message string) { fmt.Fprintln(near, message) }
		go w.read(near)
		return w.greet()
	}
}

func rawHTTP(t *testing.T, h *host.Host) dialer {
	url := serveHTTP(t, h, nil)
	return func(protocol string) *rawClient {
		w, session := newRawClient(t, protocol), ""
		do := func(verb, method, name, message string) {
			req, _ := http.NewRequestWithContext(t.Context(), verb, url, strings.NewReader(message))
			req.Header = http.Header{
				"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
				"Mcp-Protocol-Version": {protocol}, "Mcp-Session-Id": {session}, "Mcp-Method": {method}, "Mcp-Name": {name},
			}
			resp, err := web.Do(req)
			check(t, err)
			if method == "initialize" {
				session = resp.Header.Get("Mcp-Session-Id")
			}
			go func() {
				defer resp.Body.Close()
				w.read(resp.Body)
			}()
		}
		w.write = func(method, name, message string) { do(http.MethodPost, method, name, message) }
		w.greet()
		if protocol != stateless {
			do(http.MethodGet, "", "", "")
		}
		return w
	}
}

// eachRawClient runs test over both transports, with a session and without.
func eachRawClient(t *testing.T, h *host.Host, test func(*testing.T, *rawClient)) {
	for _, protocol := range []string{withSessions, stateless} {
		t.Run("stdio "+protocol, func(t *testing.T) { test(t, rawStdio(t, h)(protocol)) })
		t.Run("http "+protocol, func(t *testing.T) { test(t, rawHTTP(t, h)(protocol)) })
	}
}

var capable = fields{"elicitation": fields{}, "sampling": fields{}}

func (w *rawClient) greet() *rawClient {
	if w.protocol != stateless {
		w.ask("initialize", fields{"protocolVersion": w.protocol, "capabilities": capable, "clientInfo": fields{"name": "test", "version": "1"}})
		w.write("", "", `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return w
}

// send sends a request, and returns its id.
func (w *rawClient) send(method string, given fields) string {
	params, meta := fields{}, fields{}
	if w.protocol == stateless {
		meta = fields{"io.modelcontextprotocol/protocolVersion": stateless, "io.modelcontextprotocol/clientCapabilities": capable}
	}
	more, _ := given["_meta"].(fields)
	maps.Copy(meta, more)
	maps.Copy(params, given)
	params["_meta"] = meta
	name, _ := params["name"].(string)
	uri, _ := params["uri"].(string)
	id := w.lastID.Add(1)
	w.write(method, name+uri, encode(w.t, fields{"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
	return fmt.Sprint(id)
}

// await returns the first message that is wanted.
func (w *rawClient) await(wanted func(frame) bool) frame {
	w.t.Helper()
	for i := 0; ; i++ {
		if i == len(w.aside) {
			w.aside = append(w.aside, receive(w.t, w.frames))
		}
		if f := w.aside[i]; wanted(f) {
			w.aside = append(w.aside[:i], w.aside[i+1:]...)
			return f
		}
	}
}

func (w *rawClient) response(id string) frame {
	w.t.Helper()
	return w.await(func(f frame) bool { return f.Method == "" && string(f.ID) == id })
}

// next returns the next notification or request with this method.
func (w *rawClient) next(method string) frame {
	w.t.Helper()
	return w.await(func(f frame) bool { return f.Method == method })
}

func (w *rawClient) ask(method string, params fields) frame {
	w.t.Helper()
	return w.response(w.send(method, params))
}

func (w *rawClient) call(tool string, arguments any) frame {
	w.t.Helper()
	return w.ask("tools/call", fields{"name": tool, "arguments": arguments})
}

// retry repeats a call with one answer to every question of its last result.
func (w *rawClient) retry(tool string, arguments any, last frame, answer any) frame {
	w.t.Helper()
	answers := fields{}
	for key := range last.Result.InputRequests {
		answers[key] = answer
	}
	return w.ask("tools/call", fields{"name": tool, "arguments": arguments, "requestState": last.Result.RequestState, "inputResponses": answers})
}

// lacks asserts that text has none of the parts.
func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %s", part, text)
		}
	}
}
