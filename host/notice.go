package host

import (
	"maps"
	"slices"
	"sync"
)

// A NoticeKind says what a [Notice] is about. Later releases may add kinds.
type NoticeKind string

// The kinds of notice.
const (
	// NoticeChanged means that new runs may see other tools than before.
	NoticeChanged NoticeKind = "changed"
	// NoticeProblem means that the host is not serving what the composition and the lock say.
	NoticeProblem NoticeKind = "problem"
	// NoticeMessage is a package's message to the user.
	NoticeMessage NoticeKind = "message"
)

// A Notice is something that a host's user should be shown.
type Notice struct {
	Kind    NoticeKind `json:"kind"`
	Package string     `json:"package,omitempty"`
	// Text may come from a package, and may have several lines.
	Text string `json:"text"`
}

// Subscribe calls f with each notice until stop is called. f may be called concurrently, and must not
// block or call the host's Reload or Close.
func (h *Host) Subscribe(f func(Notice)) (stop func()) { return h.site.notices.subscribe(f) }

type noticeboard struct {
	mu          sync.Mutex
	subscribers map[*func(Notice)]bool
}

func (b *noticeboard) subscribe(f func(Notice)) (stop func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscribers == nil {
		b.subscribers = map[*func(Notice)]bool{}
	}
	b.subscribers[&f] = true
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.subscribers, &f)
	}
}

func (b *noticeboard) publish(n Notice) {
	b.mu.Lock()
	subscribers := slices.Collect(maps.Keys(b.subscribers))
	b.mu.Unlock()
	for _, f := range subscribers {
		(*f)(n)
	}
}
