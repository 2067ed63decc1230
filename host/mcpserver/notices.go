package mcpserver

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/text"
)

const maxBacklog = 64

// A backlog keeps the latest messages that packages have sent to the user, for clients that are slow or have
// yet to connect. The messages are numbered from 0. A backlog is safe for concurrent use.
type backlog struct {
	mu      sync.Mutex
	dropped int
	kept    []host.Notice
}

func (b *backlog) add(n host.Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.kept) == maxBacklog {
		b.kept = b.kept[1:]
		b.dropped++
	}
	b.kept = append(b.kept, n)
}

// since returns the messages from number n on that the backlog still has, and the number of the first of them.
func (b *backlog) since(n int) (first int, messages []host.Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	first = max(n, b.dropped)
	return first, slices.Clone(b.kept[first-b.dropped:])
}

func (s *server) wakeConns() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		c.news.raise()
	}
}

// tell sends the client, as MCP log messages, any change in [host.Host.Problem] and the packages' messages that it
// has not yet been sent. Whatever cannot be sent now is left for the next call. A stateless client can be sent them only
// with a request that asks for log messages.
//
//nolint:staticcheck // MCP deprecates logging, but clients still use it.
func (c *conn) tell(ctx context.Context, with *request) {
	if with.stateless && with.meta[mcp.MetaKeyLogLevel] == nil {
		return
	}
	c.telling.Lock()
	defer c.telling.Unlock()
	send := func(level mcp.LoggingLevel, from, message string) bool {
		return with.peer.Log(ctx, &mcp.LoggingMessageParams{Level: level, Logger: from, Data: text.Block(message)}) == nil
	}
	if with.peer.InitializeParams() == nil {
		return
	}
	if problem := c.host.Problem(); problem != c.toldProblem {
		level := mcp.LoggingLevel("error")
		if problem == "" {
			level = "notice"
		}
		if !send(level, "frockhost", cmp.Or(problem, "serving what the composition and the lock say again")) {
			return
		}
		c.toldProblem = problem
	}
	first, messages := c.messages.since(c.nextMessage)
	for i, m := range messages {
		if !send("notice", "frockhost/"+m.Package, m.Text) {
			return
		}
		c.nextMessage = first + i + 1
	}
}
