package process

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/text"
)

// A StartError says why a plugin did not start. Its text is safe to print.
type StartError struct {
	Message     string
	Diagnostics []string // the tail of its output, likely causes, and the remedy
	// Machine says that the program never ran, because of something on this machine.
	Machine bool
	cause   error
}

func (e *StartError) Error() string { return e.Message }

// Unwrap returns the cause, such as a *sandbox.UnavailableError, a *LimitError
// or the error of Start's context.
func (e *StartError) Unwrap() error { return e.cause }

// A LimitError is the end of a process that went over a limit.
type LimitError struct {
	Limit  string // "memory" or "cpu", as in the composition's limits
	detail string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the plugin was stopped by its %s (limits.%s)", e.detail, e.Limit)
}

func memoryError(limit int64, how string) error {
	return &LimitError{Limit: "memory", detail: fmt.Sprintf("memory limit of %s: %s", size(limit), how)}
}

func cpuError(limit time.Duration) error {
	return &LimitError{Limit: "cpu", detail: fmt.Sprintf("CPU limit of %s a call", limit)}
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%dKiB", bytes>>10)
	}
	return fmt.Sprintf("%dMiB", bytes>>20)
}

// explain says why the reaped process ended.
func (p *Process) explain(suspected error) error {
	p.mu.Lock()
	reason := p.reason
	p.mu.Unlock()
	if reason != nil {
		return reason
	}
	state, err := p.child.Wait()
	if err != nil {
		return fmt.Errorf("the plugin ended, and its status is lost: %w", err)
	}
	wait, _ := state.Sys().(syscall.WaitStatus)
	crash, outOfMemory := p.output.crash()
	switch {
	// The kernel's ceiling can stop a program before the monitor sees it grow.
	case p.spec.Memory > 0 && !state.Success() && (outOfMemory || fileTooLarge(wait)):
		return memoryError(p.spec.Memory, "it asked for more")
	case suspected != nil && wait.Signaled() && wait.Signal() == syscall.SIGKILL:
		return suspected
	case crash != "" && !state.Success():
		return fmt.Errorf("the plugin crashed (%s): %s", state, crash)
	default:
		return fmt.Errorf("the plugin exited (%s)", state)
	}
}

const notAPlugin = "A plugin's main calls Serve from the frockhost SDK. Check that runtime.entry names such a program, and that nothing before Serve exits, blocks, or needs files or the network."

// abandon cleans up after a failed start, and describes the failure.
func (p *Process) abandon(ctx context.Context, failure error) *StartError {
	if p.child == nil {
		e := &StartError{Message: text.Line(failure.Error()), cause: p.release(failure)}
		if refusal, ok := errors.AsType[*sandbox.UnavailableError](failure); ok {
			e.Diagnostics, e.Machine = []string{refusal.Remedy()}, true
		}
		return e
	}

	// Without a handshake go-plugin returns only once the process has ended, so
	// how it ended is the news. After one, the failure itself is.
	e := &StartError{cause: p.release(failure)}
	remedy := notAPlugin
	_, limited := errors.AsType[*LimitError](e.cause)
	switch {
	case limited:
		e.Message, remedy = e.cause.Error(), "Raise that limit for this package, or make its start cheaper."
	case ctx.Err() != nil:
		e.cause = context.Cause(ctx)
		e.Message = "the plugin did not complete the handshake: " + e.cause.Error()
	case !p.output.sawHandshake():
		e.Message = "no handshake: " + p.explain(nil).Error()
	default:
		e.Message = "the handshake failed: " + text.Cut(text.Line(failure.Error()), maxLine)
		remedy = "Build the plugin with the SDK of this version of frockhost."
	}
	for _, line := range p.Tail() {
		e.Diagnostics = append(e.Diagnostics, "output: "+line)
	}
	e.Diagnostics = append(e.Diagnostics, remedy)
	return e
}
