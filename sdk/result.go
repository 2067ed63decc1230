package sdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// A Result is what a tool call gives back, whether it worked or not.
type Result struct {
	Content   string    `json:"content"`
	IsError   bool      `json:"isError"`
	ErrorKind ErrorKind `json:"errorKind,omitempty"`
	// IsJSON says that Content is a JSON value. The host clears the flag if Content is not valid JSON.
	IsJSON      bool         `json:"isJSON,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// MCP is a wrapped server's result as the server sent it, or {"error": ...} for a protocol error. It is nil if a
	// hook or masking has changed anything. Only a program that embeds the host sees it, and plugins never do.
	MCP json.RawMessage `json:"-"`
}

// An Attachment is binary content of a result, such as an image.
type Attachment struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// IsText reports whether the attachment is plain text, which models and clients are shown as text.
func (a Attachment) IsText() bool {
	return a.MediaType == "text/plain" && len(a.Data) > 0 && utf8.Valid(a.Data)
}

// An ErrorKind says what sort of error a [Result] is. Later releases may add kinds.
type ErrorKind string

// A tool's own error is recoverable or fatal. Only the host gives the other kinds.
const (
	// KindRecoverable is an ordinary failure that the caller can work around.
	KindRecoverable ErrorKind = "recoverable"
	// KindFatal is a failure that repeating the call will not mend.
	KindFatal ErrorKind = "fatal"
	// KindDenied means that admission, policy, a hook or a person refused the call.
	KindDenied ErrorKind = "governance_denied"
	// KindHookFailed means that a blocking hook crashed, overran or returned an error.
	KindHookFailed ErrorKind = "hook_failed"
	// KindProviderFailure means that the package behind the tool crashed or would not start.
	KindProviderFailure ErrorKind = "provider_failure"
	// KindTimeout means that the call overran its deadline and is safe to repeat.
	KindTimeout ErrorKind = "timeout"
	// KindInterrupt means that the caller gave up and the call is safe to repeat.
	KindInterrupt ErrorKind = "user_interrupt"
	// KindOutcomeUnknown means that a call with effects started and never answered.
	KindOutcomeUnknown ErrorKind = "outcome_unknown"
)

// ErrorResult returns an error result of the given kind.
func ErrorResult(kind ErrorKind, format string, args ...any) *Result {
	return &Result{Content: fmt.Sprintf(format, args...), IsError: true, ErrorKind: kind}
}

// Fatal marks err so that a tool that returns it gives a result of [KindFatal].
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func resultOf(err error) *Result {
	if errors.As(err, new(fatalError)) {
		return ErrorResult(KindFatal, "%v", err)
	}
	return ErrorResult(KindRecoverable, "%v", err)
}
