package binding

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

const maxLogged = 512

// A Use is one request to a binding.
type Use struct {
	// Op is the method without its binding: "write" of "workspace.write".
	Op string
	// Call is nil only for an operation that [Kind.Detached] lists.
	Call *Call

	req *wire.Request
	set *Set
	// over says why the use may no longer act, or returns nil. Its context learns of that a moment later.
	over func() error
}

// Decode reads the request's message into m.
func (u *Use) Decode(m proto.Message) error { return u.req.Decode(m) }

// Unknown returns the answer to an operation that the binding does not have.
func (u *Use) Unknown() error { return u.req.Unknown() }

// Conn identifies the process that asks. It ends when that process does.
func (u *Use) Conn() *wire.Conn { return u.req.Conn }

// Effect must come before anything that writes. It refuses during a read-only call, or once the call or
// the grant has ended, and otherwise logs the use. target holds no body and no query string.
func (u *Use) Effect(target string) error {
	if err := u.over(); err != nil {
		return err
	}
	if u.Call.ReadOnly {
		return Deny("%s %s has effects, and this call is read-only", u.req.Method, target)
	}
	used := u.entry(target)
	used.Effect = true
	u.Call.AddEffect(strings.TrimSpace(used.Operation + " " + used.Target))
	u.Call.Run.Log(used)
	if u.Call.Commit != nil {
		return u.Call.Commit()
	}
	return nil
}

// Record logs a use that has no effects. If the use leaves the machine, [Call.Depart] must follow.
func (u *Use) Record(target string) { u.Call.Run.Log(u.entry(target)) }

// Spend takes one of the sub-requests that the outermost call has.
func (u *Use) Spend() error {
	if b := u.Call.Budget; !b.Take(1) {
		return Deny("the call has used its %d sub-requests; raise limits.subRequests if it needs more", b.Limit)
	}
	return nil
}

func (u *Use) entry(target string) journal.BindingUsed {
	return journal.BindingUsed{CallID: u.Call.ID, Package: u.set.id, Operation: u.set.loggable(u.req.Method), Target: u.set.loggable(target)}
}

func (s *Set) loggable(untrusted string) string {
	return text.Cut(s.env.Masker().Mask(untrusted), maxLogged)
}

// Deny returns a refusal of something beyond the grant. It is logged, so it holds no body or query string.
func Deny(format string, args ...any) error { return wire.Errorf(wire.CodeDenied, format, args...) }

// Unavailable returns a refusal because the binding itself is not to be had.
func Unavailable(format string, args ...any) error {
	return wire.Errorf(wire.CodeUnavailable, format, args...)
}
