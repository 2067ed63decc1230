package sdktest

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// Progress keeps all that a plugin reports with [sdk.Progress]. Without it, reports succeed and are dropped. The zero
// value is empty, and it is safe for concurrent use.
type Progress struct {
	mu      sync.Mutex
	reports []Report
}

// A Report holds the arguments of one call to [sdk.Progress].
type Report struct {
	Done, Total float64
	Message     string
}

// Reports returns what the plugin has reported, oldest first.
func (p *Progress) Reports() []Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.reports)
}

func (*Progress) name() string { return "progress" }

func (p *Progress) serve(_ context.Context, _ string, req *wire.Request) (proto.Message, error) {
	var r wire.Progress
	if err := req.Decode(&r); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reports = append(p.reports, Report{Done: r.GetDone(), Total: r.GetTotal(), Message: string(r.GetMessage())})
	return &wire.Empty{}, nil
}
