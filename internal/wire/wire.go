// Package wire is the protocol between the host and a package. It holds the messages of frockhost.proto
// and bindings.proto, and [Conn], which carries requests both ways over one gRPC stream.
package wire

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/text"
)

const (
	// MaxMessage is the most content that one request or reply carries.
	MaxMessage = 16 << 20
	// maxPayload leaves room for the ids and names around the content.
	maxPayload = MaxMessage + 64<<10
	maxFrame   = maxPayload + 64<<10
	// hookFactor raises the size limit of a hook's event, which carries both a call's arguments and its result.
	hookFactor = 2
	// maxFields bounds what decoding allocates: two bytes on the wire can be a whole struct in memory.
	maxFields       = 1 << 16
	maxErrorMessage = 16 << 10
)

// A Code says why a request failed. Later versions may add codes.
type Code string

// Any request can fail with these codes.
const (
	CodeFailed        Code = "failed"
	CodeUnknownMethod Code = "unknown_method"
	CodeMalformed     Code = "malformed"
	CodeTooLarge      Code = "too_large"
	CodeBusy          Code = "busy"
)

// A request to a binding can also fail with these codes.
const (
	CodeUnavailable Code = "unavailable" // The binding is not granted, or no call is in flight.
	CodeDenied      Code = "denied"      // The request asks for more than the grant allows.
	CodeNotFound    Code = "not_found"
	CodeConflict    Code = "conflict" // The data to be replaced has changed since it was read.
)

// An Error is a failure that crosses the wire with its code.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error] with the given code and a formatted message.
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

// Decode reads an untrusted payload into m, and refuses one with so many fields that it could exhaust
// memory. It counts only top-level fields, so a message that the host reads must not nest repeated fields.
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
