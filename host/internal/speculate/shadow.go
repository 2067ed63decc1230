package speculate

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/sdk"
)

const (
	// rest is the pause between shadows, which keeps a fast stream from taking a whole processor.
	rest = 20 * time.Millisecond
	// firstPatience is how long a shadow may keep a newer prefix waiting. The newer one would have to get
	// as far first, so cancelling at once could keep every shadow from its calls. It doubles each time.
	firstPatience = 200 * time.Millisecond
)

// A script is one version of the code as it grows, with the calls that its shadows have asked for.
type script struct {
	step   *Step
	tool   *pipeline.Tool
	reset  bool
	budget *binding.Budget // of all its speculative calls
	newest chan []byte     // holds the prefix that no shadow has had

	life        context.Context // of its calls
	discard     context.CancelFunc
	shadows     context.Context // ends with life, or sooner
	stopShadows context.CancelFunc

	mu      sync.Mutex
	entries map[key]*entry
	sealed  bool // runShadows has ended, so the step may have stopped waiting for work
	claimed occurrences
}

func (s *Step) follow(tool *pipeline.Tool, reset bool) *script {
	sc := &script{
		step: s, tool: tool, reset: reset, budget: &binding.Budget{Limit: tool.SubRequests},
		newest: make(chan []byte, 1), entries: map[key]*entry{},
	}
	sc.life, sc.discard = context.WithCancel(s.ctx)
	sc.shadows, sc.stopShadows = context.WithCancel(sc.life)
	s.work.Go(sc.runShadows)
	return sc
}

// offer replaces any prefix that is waiting. The bytes of code must not change.
func (sc *script) offer(code []byte) {
	select {
	case <-sc.newest:
	default:
	}
	sc.newest <- code
}

// runShadows runs one shadow at a time, until a longer prefix can lead no further.
func (sc *script) runShadows() {
	defer sc.seal()
	for patience := firstPatience; ; {
		var code []byte
		select {
		case code = <-sc.newest:
		case <-sc.shadows.Done():
			return
		}
		ctx, cancel := context.WithCancel(sc.shadows)
		further := make(chan bool, 1)
		go func() { further <- sc.shadow(ctx, code) }()
		ticker := time.NewTicker(patience)
		for running := true; running; {
			select {
			case ok := <-further:
				if running = false; !ok {
					sc.stopShadows()
				}
			case <-ticker.C:
				if len(sc.newest) > 0 {
					cancel()
					ticker.Stop()
					patience *= 2
				}
			}
		}
		ticker.Stop()
		cancel()
		select {
		case <-time.After(rest):
		case <-sc.shadows.Done():
			return
		}
	}
}

func (sc *script) seal() {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	sc.sealed = true
}

// shadow runs a prefix, and reports whether a longer one may get further.
func (sc *script) shadow(ctx context.Context, code []byte) (further bool) {
	arguments, err := json.Marshal(struct {
		Code  string `json:"code"`
		Reset bool   `json:"reset,omitzero"`
	}{string(code), sc.reset})
	if err != nil {
		return false
	}
	config := sc.step.config
	var asked occurrences
	var stopped atomic.Bool
	req := pipeline.Request{Call: sdk.Call{Name: sc.tool.Name, Arguments: arguments}, Origin: config.Origin, View: config.View}
	return config.Pipeline.Shadow(ctx, req, func(ctx context.Context, g pipeline.Guess) *sdk.Result {
		res := sc.answer(ctx, g, &asked)
		if res == nil && ctx.Err() == nil {
			stopped.Store(true)
		}
		return res
	}) && !stopped.Load()
}
