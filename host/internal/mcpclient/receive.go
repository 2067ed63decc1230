package mcpclient

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A server's output may hold anything: its own log lines, and answers that are not quite JSON-RPC. A log line must not
// fail a call, and a broken answer must not leave its call to wait for the deadline. So whatever can be recognised
// as the answer to an open request ends that request, and the rest is junk, which goes to the host's log.

// edge is how many bytes at each end of an unreadable message are searched for its id.
const edge = 256

// receive handles one message from the server. stream is the request on whose own stream the message arrived, or
// zero if the transport does not tell. receive reports whether that request has now been answered.
func (c *rpc) receive(line []byte, stream requestID) (answered bool) {
	if batch := elementsOf(line); len(batch) > 0 && batch[0].Kind() == '{' { // MCP 2025-03-26 has batches.
		for _, one := range batch {
			c.dispatch(one, stream)
		}
	} else {
		c.dispatch(line, stream)
	}
	return stream != 0 && c.open(stream) == nil
}

func (c *rpc) dispatch(line []byte, stream requestID) {
	// If the server printed something without a newline, that text comes in front of the next message, so the
	// message is taken to start at the first brace.
	start := max(bytes.IndexByte(line, '{'), 0)
	var m message
	if err := json.Unmarshal(line[start:], &m, lenient); err != nil {
		c.junk(line)
		c.unreadable(line[start:], stream)
		return
	}
	isAnswer := m.Method == "" && (m.Result != nil || m.Error != nil)
	if m.Version != "2.0" {
		c.junk(line)
		if isAnswer {
			c.fail(idOf(m.ID), `it lacks "jsonrpc": "2.0"`)
		}
		return
	}
	if start > 0 {
		c.junk(line[:start])
	}
	anonymous := m.ID == nil || m.ID.Kind() == 'n'
	switch {
	case m.Method != "" && anonymous:
		c.inbox.notified(&m, c.open(stream))
	case m.Method != "":
		c.inbox.requested(&m, c.open(stream))
	case anonymous:
		c.junk(line)
		c.anonymous(&m, stream)
	case m.Error != nil:
		c.deliver(idOf(m.ID), answer{err: m.Error})
	default:
		c.deliver(idOf(m.ID), answer{result: m.Result})
	}
}

// idOf returns the request that a server means by an id or a progress token, or zero. Servers also write 3 as "3" or
// as 3.0.
func idOf(id jsontext.Value) requestID {
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.Trim(string(id), `"`), ".0"), 10, 64)
	if err != nil {
		return 0
	}
	return requestID(n)
}

// anonymous handles an answer that has no id. Simple servers send one for each notification that they do not know, so
// on a shared stream it fails a request only if it is another error, and only if that request is the one call open.
func (c *rpc) anonymous(m *message, stream requestID) {
	switch {
	case stream != 0 && m.Error != nil:
		c.deliver(stream, answer{err: m.Error})
	case stream != 0:
		c.fail(stream, "it has no id")
	case m.Error == nil || m.Error.Code == codeMethodNotFound:
	case c.inbox.shared(): // The error's text may be about another client's call.
		c.fail(c.soleCall(), "it has no id; the host's log has its text")
	default:
		c.fail(c.soleCall(), fmt.Sprintf("it has no id, and says: %v", m.Error))
	}
}

// unreadable fails the request, if any, that a line of invalid JSON was meant to answer. The error quotes none of
// the line, since a secret that was cut in half could not be masked.
func (c *rpc) unreadable(line []byte, stream requestID) {
	ends := line
	if len(line) > 2*edge {
		ends = append(line[:edge:edge], line[len(line)-edge:]...)
	}
	if !bytes.Contains(ends, []byte(`"jsonrpc"`)) || bytes.Contains(line[:min(edge, len(line))], []byte(`"method"`)) {
		return
	}
	if stream == 0 {
		stream = idAtEdge(ends)
	}
	c.fail(stream, "it is not valid JSON")
}

// edgeID matches the id of an answer at the start or the end of a line, since servers write the id either before
// the result or after it.
var edgeID = sync.OnceValue(func() *regexp.Regexp {
	const id, version = `"id"\s*:\s*"?(\d+)(?:\.0)?"?\s*`, `"jsonrpc"\s*:\s*"2\.0"\s*`
	return regexp.MustCompile(`^\{\s*(?:` + version + `,\s*)?` + id + `,\s*"(?:jsonrpc|result|error)"` +
		`|` + id + `(?:,\s*` + version + `)?\}\s*$`)
})

// idAtEdge returns the id of the answer that has these two ends, or zero.
func idAtEdge(ends []byte) requestID {
	m := edgeID().FindSubmatch(ends)
	if m == nil {
		return 0
	}
	return idOf(jsontext.Value(string(m[1]) + string(m[2])))
}

// soleCall returns the request that is made for a call, if no other request is waiting for an answer. Otherwise it
// returns zero.
func (c *rpc) soleCall() (sole requestID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, r := range c.pending {
		if r.acknowledged != nil { // A subscription waits for no answer.
			continue
		}
		if sole != 0 || r.call == nil {
			return 0
		}
		sole = id
	}
	return sole
}

// deliver hands an answer to the caller that waits for it. An answer whose id matches no open request is
// dropped.
func (c *rpc) deliver(id requestID, a answer) {
	if r := c.take(id); r != nil {
		r.answered <- a
	}
}

// fail ends a request whose answer is malformed.
func (c *rpc) fail(id requestID, why string) {
	if r := c.take(id); r != nil {
		r.answered <- answer{err: malformed(r.method, why)}
	}
}
