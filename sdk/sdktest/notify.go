package sdktest

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// An Inbox fakes the notify binding, with no limits. The zero value is empty, and it is safe for
// concurrent use.
type Inbox struct {
	mu       sync.Mutex
	messages []string
}

// Messages returns what the plugin has sent, oldest first.
func (in *Inbox) Messages() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.messages)
}

func (*Inbox) name() string { return "notify" }

func (in *Inbox) serve(_ context.Context, _ string, req *wire.Request) (proto.Message, error) {
	var n wire.Notification
	if err := req.Decode(&n); err != nil {
		return nil, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.messages = append(in.messages, string(n.GetText()))
	return &wire.Empty{}, nil
}
