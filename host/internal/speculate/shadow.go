package speculate

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/sdk"
)

const (
	// rest is the pause between one shadow and the next, which keeps a fast stream from taking a whole processor.
	rest = 20 * time.Millisecond
	// firstPatience is how long a shadow may go on after more code has arrived. Its successor starts from the beginning,
	// so cancelling at once could keep every shadow from reaching its calls. The patience doubles at each cancellation.
	firstPatience = 200 * time.Millisecond
)

// A script is one version of the code as it grows, with the calls that its shadows have asked for.
type script struct {
	step   *Step
	tool   *pipeline.Tool
	manner manner
	budget *binding.Budget // Shared by all the speculative calls of the script.
	newest chan []byte     // Holds the latest code, until a shadow takes it.

	life        context.Context // Ends the script's speculative calls.
	discard     context.CancelFunc
	shadows     context.Context // Ends the script's shadows, which may stop before their calls do.
	stopShadows context.CancelFunc

	mu      sync.Mutex
	entries map[key]*entry
	sealed  bool // runShadows has returned, so no call may start: the step may no longer be waiting for work.
	claimed occurrences
}

func (s *Step) follow(tool *pipeline.Tool, m manner) *script {
	sc := &script{
		step: s, tool: tool, manner: m, budget: &binding.Budget{Limit: tool.SubRequests},
		newest: make(chan []byte, 1), entries: map[key]*entry{},
	}
	sc.life, sc.discard = context.WithCancel(s.ctx)
	sc.shadows, sc.stopShadows = context.WithCancel(sc.life)
	s.work.Go(sc.runShadows)
	return sc
}

// offer gives code to the next shadow, in place of any shorter code that is waiting. The caller must not modify code.
func (sc *script) offer(code []byte) {
	select {
	case <-sc.newest:
	default:
	}
	sc.newest <- code
}

// runShadows runs one shadow at a time, until one reaches a call that cannot be made early, or the reply is complete.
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
				running = false
				if !ok {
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

// shadow runs the code so far, and reports whether more code could lead to more speculative calls.
func (sc *script) shadow(ctx context.Context, code []byte) (further bool) {
	arguments, err := json.Marshal(struct {
		manner
		Code string `json:"code"`
	}{sc.manner, string(code)})
	if err != nil {
		return false
	}
	config := sc.step.config
	sh := &shadow{script: sc}
	req := pipeline.Request{Call: sdk.Call{Name: sc.tool.Name, Arguments: arguments}, Caller: config.Caller, View: config.View}
	return config.Pipeline.Shadow(ctx, req, sh) && !sh.stopped.Load()
}
