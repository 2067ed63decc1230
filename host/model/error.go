package model

import (
	"time"

	"github.com/frockhost/frockhost/internal/journal"
)

// An Error is a failed attempt at a request to a model.
type Error struct {
	Kind ErrorKind
	// Message says what happened and, if the user can fix it, how. It must not contain an API key.
	Message string
	// RetryAfter is how long the API asked the caller to wait before trying again, or zero if it did not say.
	RetryAfter time.Duration
	// Mend, if it has a name, is a change that would make the request acceptable. The host tries again with it at
	// once. Kind matters only if the request had that mend already.
	Mend Mend
}

func (e *Error) Error() string { return e.Message }

// An ErrorKind is a string that says what can be done about an [Error]. Later releases may add kinds.
type ErrorKind = journal.ErrorKind

// These are the kinds of [Error].
const (
	// Transient marks a failure that is worth trying again: a rate limit, an overload, a server's error or a
	// broken stream.
	Transient ErrorKind = "transient"
	// TooLong means that the request does not fit the model's context window.
	TooLong ErrorKind = "too_long"
	// BadReplay means that the API rejected the [Native] data of an earlier message, such as its signed
	// thinking.
	BadReplay ErrorKind = "bad_replay"
	// Rejected means that the API found fault with the request itself, for a reason that has no other kind. The agent
	// tries the conversation without its latest part.
	Rejected ErrorKind = "rejected"
	// Permanent marks a failure that will recur until the user changes something, such as a key or the model's
	// name.
	Permanent ErrorKind = "permanent"
)
