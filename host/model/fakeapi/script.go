package fakeapi

import (
	"context"
	"sync/atomic"

	"github.com/frockhost/frockhost/host/model"
)

// A Reply is what a scripted model does for one request, in any of the APIs.
type Reply struct {
	Thinking, Text string
	Calls          []model.Call
	// Stop may be left empty for a reply that ends by itself.
	Stop model.Stop
	// Err makes the request fail. With Thinking or Text, it fails in the stream, after those.
	Err *Error
}

// Script returns a model that gives the replies in order, one for each accepted request, and then fails.
func Script(replies ...Reply) model.Provider {
	var next atomic.Int64
	return ScriptFunc(func(*model.Request) Reply {
		if n := int(next.Add(1)); n <= len(replies) {
			return replies[n-1]
		}
		return Reply{Err: invalid("The script has no reply left.")}
	})
}

// A ScriptFunc is a model that chooses its reply from the request.
type ScriptFunc func(*model.Request) Reply

// Stream implements [model.Provider].
func (f ScriptFunc) Stream(_ context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	r := f(req)
	onDelta(model.Delta{Kind: model.DeltaThinking, Text: r.Thinking})
	onDelta(model.Delta{Kind: model.DeltaText, Text: r.Text})
	if r.Err != nil {
		return nil, r.Err
	}
	return &model.Reply{Text: r.Text, Calls: r.Calls, Stop: r.Stop}, nil
}
