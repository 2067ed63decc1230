package failure

import "errors"

// A Reason says why a call to a package has no answer.
type Reason int

const (
	// Refused means that the package answered with a protocol error or with nonsense.
	Refused Reason = iota
	// TooLarge means that the request or the answer is over the size limit.
	TooLarge
	// Overran means that the deadline passed.
	Overran
	// Cancelled means that the caller left, or that the package was stopped.
	Cancelled
	// Crashed means that the process ended, or that no process could be started.
	Crashed
	// Unlogged means that the call could not be stored in the log, and so was not sent.
	Unlogged
)

// ErrStopped is wrapped by the error of a call that was cut short because the host stopped the package.
// The package is not to blame.
var ErrStopped = errors.New("the package has been stopped")

// A CallError is a call to a package that got no usable answer.
type CallError struct {
	Reason Reason
	// Sent reports that the package may have acted on the call.
	Sent bool
	// Answered reports that a script which overran did answer when told to stop, so the reply is filled in.
	Answered bool
	// Crash is the same number for all the calls that one crash has failed, and 0 if nothing crashed.
	Crash int
	Err   error
}

func (e *CallError) Error() string { return e.Err.Error() }
func (e *CallError) Unwrap() error { return e.Err }
