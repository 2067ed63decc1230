package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/lifetime"
)

var errStalled = errors.New("the transfer stalled")

// uploadPatience multiplies the patience for an upload, which a registry hashes and moves before it answers.
const uploadPatience = 10

// A guard refuses plain HTTP that would leave this machine, and ends requests that stall. It is a transport, so it
// also sees redirects and the requests for tokens.
type guard struct {
	base     http.RoundTripper
	patience time.Duration
	local    bool // local says that the registry is on this machine.
}

func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && (!g.local || !composition.IsLoopback(request.URL.Hostname())) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, fmt.Errorf("it leads to %s over plain HTTP, which is only for a registry on this machine", request.URL.Host)
	}
	patience := g.patience
	if request.Method == http.MethodPut {
		patience *= uploadPatience
	}
	w := newWatchdog(request.Context(), patience)
	request = request.WithContext(w.ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = watchedBody{request.Body, w}
	}
	reply, err := g.base.RoundTrip(request)
	if err != nil {
		defer w.stop()
		return nil, w.blame(err)
	}
	reply.Body = watchedReply{watchedBody{reply.Body, w}}
	return reply, nil
}

// leastProgress is how many bytes must move to renew the patience, so that a trickle counts as a stall too.
const leastProgress = 4 << 10

// A watchdog cancels its context when next to nothing has moved for a while.
type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	patience time.Duration
	timer    *lifetime.Timer
	moved    atomic.Int64 // moved counts the bytes since the timer was last set.
}

func newWatchdog(ctx context.Context, patience time.Duration) *watchdog {
	w := &watchdog{patience: patience}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = lifetime.AfterFunc(patience, func() { w.cancel(fmt.Errorf("%w for %v", errStalled, patience)) })
	return w
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// blame returns the stall in place of err, if a stall has caused err.
func (w *watchdog) blame(err error) error {
	if cause := context.Cause(w.ctx); err != nil && errors.Is(cause, errStalled) {
		return cause
	}
	return err
}

// A watchedBody tells its watchdog of each byte that moves.
type watchedBody struct {
	io.ReadCloser
	watchdog *watchdog
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.watchdog.moved.Add(int64(n)) >= leastProgress {
		b.watchdog.moved.Store(0)
		b.watchdog.timer.Reset(b.watchdog.patience)
	}
	return n, b.watchdog.blame(err)
}

// A watchedReply is the body whose closing ends the request.
type watchedReply struct{ watchedBody }

func (r watchedReply) Close() error {
	defer r.watchdog.stop()
	return r.ReadCloser.Close()
}
