package mcpserver

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/frockhost/frockhost/internal/lifetime"
)

// traffic follows an HTTP server's requests and connections, so that shutdown can end them in an order that
// loses no answer. [http.Server.Shutdown] alone would wait for streams of notices, which never end by
// themselves, and for connections that a client keeps as spares. traffic is safe for concurrent use.
type traffic struct {
	streams    context.Context // Ending streams ends every GET request, which is how a client listens for notices.
	endStreams context.CancelFunc

	posts    atomic.Int64 // posts counts the POST requests that have yet to be answered.
	answered signal
	unused   sync.Map // unused is the set of connections that have sent no request.
}

func newTraffic() *traffic {
	t := &traffic{answered: newSignal()}
	t.streams, t.endStreams = context.WithCancel(context.Background())
	return t
}

func (t *traffic) follow(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodGet:
			ctx, cancel := lifetime.Within(r.Context(), t.streams)
			defer cancel()
			r = r.WithContext(ctx)
		case http.MethodPost:
			t.posts.Add(1)
			defer t.answered.raise()
			defer t.posts.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
}

func (t *traffic) connState(c net.Conn, state http.ConnState) {
	if state == http.StateNew {
		t.unused.Store(c, nil)
	} else {
		t.unused.Delete(c)
	}
}

// finish closes the unused connections, waits for the open calls to be answered, and then ends the streams of
// notices. The server must have stopped accepting connections. The streams end last, since a client may take
// their end for that of its session and give up on its calls.
func (t *traffic) finish(ctx context.Context) {
	defer t.endStreams()
	for c := range t.unused.Range {
		_ = c.(net.Conn).Close()
	}
	t.answered.until(ctx, func() bool { return t.posts.Load() == 0 })
}
