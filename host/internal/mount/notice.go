package mount

import "sync"

// A NoticeKind says what a [Notice] is about. Package host documents each kind.
type NoticeKind string

const (
	NoticeChanged NoticeKind = "changed"
	NoticeProblem NoticeKind = "problem"
	NoticeMessage NoticeKind = "message"
)

// A Notice is something that a host's user should be shown.
type Notice struct {
	Kind    NoticeKind `json:"kind"`
	Package string     `json:"package,omitempty"`
	// Text may come from a package, and may have several lines.
	Text string `json:"text"`
}

// A Noticeboard passes notices to its subscribers. It is safe for concurrent use.
type Noticeboard struct {
	subscribers sync.Map // The keys are of type *func(Notice).
}

// Subscribe calls f with each notice until stop is called.
func (b *Noticeboard) Subscribe(f func(Notice)) (stop func()) {
	b.subscribers.Store(&f, nil)
	return func() { b.subscribers.Delete(&f) }
}

// Publish calls every subscriber with n, and returns when all of them have.
func (b *Noticeboard) Publish(n Notice) {
	for f := range b.subscribers.Range {
		(*f.(*func(Notice)))(n)
	}
}
