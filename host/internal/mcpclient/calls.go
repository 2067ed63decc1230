package mcpclient

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// A server's log messages and requests are for one client, but on stdio they do not say which call they belong to.
// A server may also send one long after the call that caused it has ended. So such a message is given to a call in
// flight only if every call that the server has ever had was one client's.

const (
	// A call holds at most maxNotices notifications, of maxNoticeBytes in all, that have yet to be passed on.
	maxNotices, maxNoticeBytes = 256, 1 << 20
	// A server may send logBurst log messages at once, and logsPerSecond in the long run.
	logsPerSecond, logBurst = 100, 1000
)

var (
	errNoCall    = errors.New("it came outside any call")
	errAmbiguous = errors.New("the server has had calls from several clients, and does not say which this is for; give it scope: session")
)

// A call is one of the host's calls, while the adapter serves it.
type call struct {
	// ctx is that of the host's request. A binding that is called under it knows the call and its client.
	ctx    context.Context
	client *wire.Client
	// serial is greater for a call that began later.
	serial int
	// asking counts the server's requests that are being put to the call's client. The lock of calls guards it.
	asking int

	mu sync.Mutex
	// notices holds the notifications that wait to be passed on, and size is their total in bytes.
	notices []notice
	size    int
	// passing reports that a goroutine is emptying notices. passed waits for that goroutine.
	passing, ended bool
	passed         sync.WaitGroup
}

// A notice is a request to a binding that tells the client something.
type notice struct {
	method string
	body   proto.Message
}

// calls holds the calls that a server has in flight. It is safe for concurrent use.
type calls struct {
	logs *rate.Limiter

	mu    sync.Mutex
	begun int
	open  []*call // Oldest first.
	// client is the id of the latest call's client, and several reports that an earlier call was another's.
	client  string
	several bool
}

func newCalls() calls {
	return calls{logs: rate.NewLimiter(logsPerSecond, logBurst)}
}

func (cs *calls) begin(ctx context.Context, client *wire.Client) *call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.several = cs.several || cs.begun > 0 && cs.client != client.GetId()
	cs.client = client.GetId()
	cs.begun++
	c := &call{ctx: ctx, client: client, serial: cs.begun}
	cs.open = append(cs.open, c)
	return c
}

// end returns when the call's notifications have been passed on, so that none comes after its result.
func (cs *calls) end(c *call) {
	cs.mu.Lock()
	cs.open = slices.DeleteFunc(cs.open, func(other *call) bool { return other == c })
	cs.mu.Unlock()

	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	c.passed.Wait()
}

// shared implements [inbox].
func (a *adapter) shared() bool {
	a.calls.mu.Lock()
	defer a.calls.mu.Unlock()
	return a.calls.several
}

// owner returns the call that a server's message belongs to. on is the request on whose stream it arrived, or nil.
// Among one client's calls, owner takes the newest that is not asking a question already.
func (cs *calls) owner(on *request) (*call, error) {
	if on != nil && on.call != nil {
		return on.call, nil
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if on != nil || len(cs.open) == 0 {
		return nil, errNoCall
	}
	if cs.several {
		return nil, errAmbiguous
	}
	chosen := cs.open[0]
	for _, c := range cs.open {
		if c.asking <= chosen.asking {
			chosen = c
		}
	}
	return chosen, nil
}

// successor returns the call that takes over a question from ended, and counts the question there. That is the newest
// of the same client's earlier calls, or nil if none is left.
func (cs *calls) successor(ended *call) *call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range slices.Backward(cs.open) {
		if c.serial < ended.serial && c.client.GetId() == ended.client.GetId() {
			c.asking++
			return c
		}
	}
	return nil
}

func (cs *calls) countAsking(c *call, n int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.asking += n
}

// notified implements [inbox].
func (a *adapter) notified(m *message, on *request) {
	params := objectOf(m.Params)
	switch m.Method {
	case "notifications/tools/list_changed", "notifications/prompts/list_changed":
		a.announce()
	case "notifications/progress":
		if r := a.rpc.open(idOf(params.get("progressToken"))); r != nil && r.call != nil {
			done, _ := strconv.ParseFloat(string(params.get("progress")), 64) // A missing or odd number counts as zero.
			total, _ := strconv.ParseFloat(string(params.get("total")), 64)
			progress := &wire.Progress{Done: done, Total: total, Message: []byte(stringOf(params.get("message")))}
			r.call.tell(a.host, notice{wire.MethodProgressReport, progress})
		}
	case "notifications/message":
		a.logged(m.Method, params, on)
	case "notifications/elicitation/complete":
		if c, err := a.calls.owner(on); err == nil && a.config.Grants.Elicitation {
			body := object{}.with("elicitationId", normalized(params.get("elicitationId"))).encode()
			c.tell(a.host, notice{wire.MethodClientTell, &wire.ClientMessage{Method: m.Method, Body: body}})
		}
	case "notifications/resources/list_changed":
		a.subscriptions.listChanged.Store(true)
		signal(a.subscriptions.changed)
	case "notifications/resources/updated":
		a.subscriptions.updated(stringOf(params.get("uri")))
	case "notifications/subscriptions/acknowledged":
		if on == nil {
			on = a.rpc.open(idOf(objectOf(params.get("_meta")).get(metaPrefix + "subscriptionId")))
		}
		if on != nil {
			signal(on.acknowledged)
		}
	case "notifications/cancelled":
		a.questions.cancel(string(params.get("requestId")))
	}
}

// logged passes a log message to the client that it is for. If there is no such client, or if the server logs too
// much, the message goes to the host's log.
func (a *adapter) logged(method string, params object, on *request) {
	body := normalized(params.without("_meta").encode())
	c, err := a.calls.owner(on)
	forClient := err == nil && c.client != nil && a.config.Manifest.MCP != nil && a.calls.logs.Allow()
	if !forClient || !c.tell(a.host, notice{wire.MethodClientTell, &wire.ClientMessage{Method: method, Body: body}}) {
		a.rpc.junk(body)
	}
}

// tell queues a notice for the call's client, and reports whether there was room for it.
func (c *call) tell(host *wire.Conn, n notice) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Progress supersedes progress, so a backlog keeps only the latest and leaves room for log messages.
	if last := len(c.notices) - 1; last >= maxNotices/8 && n.method == wire.MethodProgressReport && c.notices[last].method == n.method {
		c.size -= proto.Size(c.notices[last].body)
		c.notices = c.notices[:last]
	}
	size := c.size + proto.Size(n.body)
	if c.ended || len(c.notices) == maxNotices || size > maxNoticeBytes {
		return false
	}
	c.notices, c.size = append(c.notices, n), size
	if !c.passing {
		c.passing = true
		c.passed.Go(func() {
			for n, ok := c.next(); ok; n, ok = c.next() {
				// A notice that the host refuses is lost, and the call goes on.
				_ = host.Call(c.ctx, n.method, n.body, &wire.Empty{})
			}
		})
	}
	return true
}

func (c *call) next() (n notice, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passing = len(c.notices) > 0
	if c.passing {
		n, c.notices = c.notices[0], c.notices[1:]
		c.size -= proto.Size(n.body)
	}
	return n, c.passing
}
