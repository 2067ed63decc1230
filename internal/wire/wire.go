// Package wire is the protocol between the host and a package: the messages in frockhost.proto,
// and a multiplexer that carries requests both ways over one gRPC stream.
package wire

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/text"
)

// The methods that a package serves.
const (
	MethodDescribe = "describe"
	MethodStart    = "start"
	MethodTool     = "tool"
	MethodHook     = "hook"
)

// The host's methods that belong to no binding of their own file.
const (
	MethodBindings  = "bindings"
	MethodToolsList = "tools.list"
	MethodToolsCall = "tools.call"
)

const (
	// MaxMessage is the most content that one request or reply carries.
	MaxMessage = 16 << 20
	// maxPayload leaves room for the ids and names around the content.
	maxPayload = MaxMessage + 64<<10
	maxFrame   = maxPayload + 64<<10
	// A hook sees a call's arguments and its result at once.
	hookFactor = 2
	// maxFields bounds what decoding allocates: two bytes on the wire can be a whole struct in memory.
	maxFields       = 1 << 16
	maxErrorMessage = 16 << 10
)

// A Code says why a request failed. The set is open.
type Code string

// The codes that the multiplexer itself uses.
const (
	CodeFailed        Code = "failed"
	CodeUnknownMethod Code = "unknown_method"
	CodeMalformed     Code = "malformed"
	CodeTooLarge      Code = "too_large"
	CodeBusy          Code = "busy"
)

// The codes of bindings.
const (
	CodeUnavailable Code = "unavailable" // there is no grant, or no call in flight
	CodeDenied      Code = "denied"      // the use is beyond the grant
	CodeNotFound    Code = "not_found"
	CodeConflict    Code = "conflict" // a condition does not hold
)

// An Error is a failure that crosses the wire with its code.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error].
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the [*Error] in err's chain, or "" if it has none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

func encode(m proto.Message) ([]byte, error) {
	factor := 1
	if call, ok := m.(*HookCall); ok && call.GetCall() != nil {
		factor = hookFactor
	}
	if size := proto.Size(m); size > factor*maxPayload {
		return nil, Errorf(CodeTooLarge, "a message of %d bytes is over the limit of %d MiB", size, factor*MaxMessage>>20)
	}
	return proto.MarshalOptions{UseCachedSize: true}.Marshal(m)
}

// Decode reads a payload from the untrusted side. Only top-level fields are counted, so messages
// that the host reads keep their repeated fields there.
func Decode(payload []byte, m proto.Message) error {
	for rest, fields := payload, 0; len(rest) > 0; fields++ {
		_, _, n := protowire.ConsumeField(rest)
		if n < 0 {
			return Errorf(CodeMalformed, "malformed message: %v", protowire.ParseError(n))
		}
		if fields == maxFields {
			return Errorf(CodeTooLarge, "a message has more than %d parts", maxFields)
		}
		rest = rest[n:]
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(payload, m); err != nil {
		return Errorf(CodeMalformed, "malformed message: %v", err)
	}
	return nil
}

func errorReply(id uint64, err error) *Frame {
	code := CodeOf(err)
	if code == "" {
		code = CodeFailed
	}
	// Invalid UTF-8 in a protobuf string would end the whole stream.
	message := text.Cut(strings.ToValidUTF8(err.Error(), "\uFFFD"), maxErrorMessage)
	return &Frame{Kind: Frame_KIND_REPLY, Id: id, ErrorCode: string(code), ErrorMessage: message}
}
