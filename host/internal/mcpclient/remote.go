package mcpclient

import (
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// An Address says how to reach a remote server.
type Address struct {
	Endpoint Endpoint
	// Mask hides, in each message from the server, the secrets that requests to it have carried.
	Mask   func([]byte) []byte
	Logger hclog.Logger
	// Closed is called once the endpoint is no longer used.
	Closed func()
}

type callIDKey struct{}

// CallID returns the id of the host's call for which an [Endpoint] is given ctx, or "" if the request is for no call.
func CallID(ctx context.Context) string {
	id, _ := ctx.Value(callIDKey{}).(string)
	return id
}

// A Remote is a session with a remote MCP server. The host treats it as a process, which ends only when the host ends
// it: a Remote outlives its connections, and makes a new session if the server forgets the old one. It is safe for
// concurrent use.
type Remote struct {
	*adapter
	end  context.CancelCauseFunc
	done chan struct{}
}

// Connect completes MCP's handshake with a remote server, and lists what the server offers. ctx bounds only that.
func Connect(ctx context.Context, to Address, config Config) (*Remote, error) {
	life, end := context.WithCancelCause(context.Background())
	config.preferred = statelessRevision // Over HTTP, an older server refuses server/discover at once.
	t := &streamable{endpoint: to.Endpoint, mask: to.Mask}
	a := newAdapter(life, config, t, func(junk []byte) {
		to.Logger.Debug("the server sent something that is not MCP", "text", text.Cut(string(junk), 512))
	})
	t.adapter = a
	r := &Remote{adapter: a, end: end, done: make(chan struct{})}
	go r.supervise(t, to.Closed)

	err := a.initialize(ctx)
	if err == nil {
		// Many servers ask for a login only when they are to list their tools, and the caller has to tell that
		// from a fault in the tools.
		_, err = a.describe(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Remote) supervise(t *streamable, closed func()) {
	defer close(r.done)
	defer closed()
	var tasks sync.WaitGroup
	tasks.Go(t.adapter.watch)
	select {
	case <-r.conn.Done():
		r.end(errClosed)
	case <-r.life.Done():
	}
	r.conn.Close(r.Err())
	last := t.wait()
	tasks.Wait()
	// A session that is killed may have lost its grant, so nothing more is sent for it.
	if errors.Is(r.Err(), errClosed) {
		t.leave(last)
	}
}

// Conn returns the connection on which the server answers as a plugin does.
func (r *Remote) Conn() *wire.Conn { return r.conn }

// Done is closed when the session has ended, and makes no more requests.
func (r *Remote) Done() <-chan struct{} { return r.done }

// Err says why the session has ended.
func (r *Remote) Err() error { return context.Cause(r.life) }

// Kill ends the session at once, and fails its calls with reason. It does not wait.
func (r *Remote) Kill(reason error) {
	r.end(reason)
	r.conn.Close(reason)
}

// Close ends the session, tells the server so, and waits for Done. It is idempotent.
func (r *Remote) Close() {
	r.end(errClosed)
	<-r.done
}

// GrantCPU does nothing, since the server does not run on this machine.
func (*Remote) GrantCPU() {}

// Tail returns nothing, since a remote server has no output.
func (*Remote) Tail() []string { return nil }
