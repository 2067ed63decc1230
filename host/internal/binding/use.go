package binding

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

const maxLogged = 512

// A Use is one request to a binding.
type Use struct {
	// Op is the request's method without the binding's name: "write" for "workspace.write".
	Op string
	// Call is the tool call or hook that the request came with. It is nil only for an operation that
	// [Kind.Detached] lists.
	Call *Call

	req *wire.Request
	set *Set
	// over returns an error once the request's call has ended or its grant is revoked. The request's context is
	// cancelled for the same reasons, but a moment later.
	over func() error
	// wanted is [Kind.Wanted] of the request's binding.
	wanted func(*Env, *Use) (advice.Refusal, bool)
}

// Decode reads the request's message into m.
func (u *Use) Decode(m proto.Message) error { return u.req.Decode(m) }

// Unknown returns the error for a request whose operation the binding does not have.
func (u *Use) Unknown() error { return u.req.Unknown() }

// Conn returns the connection that the request arrived on. It identifies the package's process, and ends when
// that process does.
func (u *Use) Conn() *wire.Conn { return u.req.Conn }

// Effect must be called before a binding changes anything. It refuses during a read-only call, and once the
// call or the grant has ended. Otherwise it logs the request with target, which must hold no body and no query
// string.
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

// Record logs a binding request that changes nothing, such as an HTTP GET. If the request leaves the machine,
// [Call.Depart] must be called next to store the log.
func (u *Use) Record(target string) { u.Call.Run.Log(u.entry(target)) }

// Spend charges the request to the outermost call's budget of sub-requests, and refuses it if none is left.
func (u *Use) Spend() error { return u.Call.spend() }

func (c *Call) spend() error {
	if b := c.Budget; !b.Take(1) {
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

// Deny returns the error for a request that goes beyond the grant. The message is logged, so it must hold no
// body and no query string.
func Deny(format string, args ...any) error { return wire.Errorf(wire.CodeDenied, format, args...) }

// Unavailable returns the error for a request to a binding that the package cannot use at all.
func Unavailable(format string, args ...any) error {
	return wire.Errorf(wire.CodeUnavailable, format, args...)
}
