package binding

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	// A tool call's first progressBurst reports all reach its client, however quick. After that the client gets one
	// in each progressInterval.
	progressBurst    = 32
	progressInterval = 100 * time.Millisecond

	maxProgressMessage = 4 << 10
)

// Progress is the binding through which a tool says how far it has got. Every package has it.
var Progress = Kind{
	Name:  "progress",
	Grant: func(*Env) (any, bool) { return nil, true },
	Open:  func(env *Env) (Service, error) { return progressService{env}, nil },
}

type progressService struct{ env *Env }

func (s progressService) Serve(ctx context.Context, use *Use) (proto.Message, error) {
	if use.Op != "report" {
		return nil, use.Unknown()
	}
	var req wire.Progress
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	message := string(req.GetMessage())
	if len(message) > maxProgressMessage { // Masking comes first, since the part of a secret that a cut leaves cannot be found.
		message = text.Cut(s.env.Masker().Mask(message), maxProgressMessage)
	}
	if err := use.Call.Report(ctx, req.GetDone(), req.GetTotal(), message); err != nil {
		return nil, wire.Errorf(wire.CodeMalformed, "%v", err)
	}
	return &wire.Empty{}, nil
}

func (progressService) Close() {}

// FollowProgress makes [Call.Report] work for a tool of the package whose id is given. ctx is that of the tool call.
// finish delivers the report that is being held back, if any. Once it has returned, no more reports are delivered.
func (c *Call) FollowProgress(ctx context.Context, id string) (finish func()) {
	c.progress = &progressFeed{ctx: ctx, run: c.Run, from: id}
	return c.progress.finish
}

// Report renews the deadlines of a tool call and of the calls above it, and tells the client how far the tool has
// got. total is 0 if it is not known. In a hook, Report does nothing.
func (c *Call) Report(ctx context.Context, done, total float64, message string) error {
	params, err := text.JSON(struct {
		Progress float64 `json:"progress"`
		Total    float64 `json:"total,omitempty"`
		Message  string  `json:"message,omitempty"`
	}{done, total, strings.ToValidUTF8(message, "\uFFFD")})
	if err != nil {
		return fmt.Errorf("progress needs finite numbers, not %v of %v", done, total)
	}
	if c.progress != nil {
		lifetime.Renew(ctx)
		c.progress.offer(params)
	}
	return nil
}

// ReportLine is like [Call.Report] for one line out of a longer text. The line is left out if a hook reviews the call,
// since a hook that would redact a whole key could not recognise one line of it.
func (c *Call) ReportLine(ctx context.Context, done int64, line string) {
	if c.progress != nil && c.Run.Reviewed() {
		line = ""
	}
	_ = c.Report(ctx, float64(done), 0, line) // Only a number that is not finite is refused.
}

// A progressFeed passes one tool call's reports to its client, in order and at a bounded rate. Each report must pass
// the hooks, so a tool that reported in a tight loop would otherwise spend its time on that. A report that comes too
// soon is held back, and a newer one replaces it, so the client always gets the latest.
type progressFeed struct {
	ctx  context.Context // The tool call's context. A report that is held back outlives its own request.
	run  Run
	from string

	mu       sync.Mutex // Held during a delivery, which keeps the reports in order.
	limit    *rate.Limiter
	held     []byte      // The params of the report that is held back, or nil.
	timer    *time.Timer // Delivers held.
	finished bool
}

func (f *progressFeed) offer(params []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.finished {
		return
	}
	waiting := f.held != nil
	f.held = params
	if waiting {
		return
	}
	if f.limit == nil {
		f.limit = rate.NewLimiter(rate.Every(progressInterval), progressBurst)
	}
	wait := f.limit.Reserve().Delay()
	if wait == 0 {
		f.deliver()
		return
	}
	f.timer = time.AfterFunc(wait, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.deliver()
	})
}

// deliver sends the report that is held, if there is one. The caller holds f.mu.
func (f *progressFeed) deliver() {
	if f.held != nil && f.ctx.Err() == nil {
		f.run.Tell(f.ctx, caller.Message{Package: f.from, Method: "notifications/progress", Params: f.held})
	}
	f.held = nil
}

func (f *progressFeed) finish() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer != nil {
		f.timer.Stop()
	}
	f.deliver()
	f.finished = true
}
