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
	Message string
	// Diagnostics holds the last lines of the plugin's output, the likely causes, and the remedy.
	Diagnostics []string
	// Machine is set if the program never ran because of something on this machine, and not because of a fault
	// in the package.
	Machine bool
	cause   error
}

func (e *StartError) Error() string { return e.Message }

// Unwrap returns the cause, such as a *sandbox.UnavailableError, a *LimitError
// or the error of Start's context.
func (e *StartError) Unwrap() error { return e.cause }

// A LimitError reports that a process was killed for going over its memory or CPU limit.
type LimitError struct {
	// Limit is "memory" or "cpu", as the limit is named in the composition.
	Limit  string
	detail string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the plugin was stopped by its %s (limits.%s)", e.detail, e.Limit)
}

func memoryError(limit int64, how string) error {
	return &LimitError{Limit: "memory", detail: fmt.Sprintf("memory limit of %s: %s", size(limit), how)}
}

// AllocationError returns the *LimitError for a process that was refused an allocation under a memory limit.
func AllocationError(limit int64) error { return memoryError(limit, "it asked for more") }

func cpuError(limit time.Duration) error {
	return &LimitError{Limit: "cpu", detail: fmt.Sprintf("CPU limit of %s a call", limit)}
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%dKiB", bytes>>10)
	}
	return fmt.Sprintf("%dMiB", bytes>>20)
}

// explain returns why the process ended, once it has been reaped. If it died of SIGKILL and shows no other
// cause of death, explain returns suspected.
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
	// A failed allocation or an oversized file is reported as exceeding the memory limit, since the kernel's
	// resource limits can stop a program before the host's periodic measurement sees it grow.
	case p.spec.Memory > 0 && !state.Success() && (outOfMemory || fileTooLarge(wait)):
		return AllocationError(p.spec.Memory)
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

	// If there was no handshake, go-plugin returns only once the process has ended, so the message says how it
	// ended. After a handshake, the message gives go-plugin's own error.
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
