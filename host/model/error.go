package model

import (
	"time"

	"github.com/frockhost/frockhost/internal/journal"
)

// An Error is a failed attempt at a request.
type Error struct {
	Kind ErrorKind
	// Message says what happened and, where the user can mend it, how. It holds no key.
	Message string
	// RetryAfter is how long the API asked the caller to wait, if it did.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// An ErrorKind is a string that says what can be done about an [Error]. Later releases may add kinds.
type ErrorKind = journal.ErrorKind

// The kinds of error.
const (
	// Transient is worth trying again: a rate limit, an overload, a server's error or a broken stream.
	Transient ErrorKind = "transient"
	// TooLong means that the request does not fit the model's window.
	TooLong ErrorKind = "too_long"
	// BadReplay means that the API rejected the native blocks of an earlier message.
	BadReplay ErrorKind = "bad_replay"
	// Permanent will fail again until the user changes something, such as a key or the model's name.
	Permanent ErrorKind = "permanent"
)
