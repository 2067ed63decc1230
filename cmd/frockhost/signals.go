package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

// interruptible returns a context that is cancelled by the first SIGINT, SIGTERM or SIGHUP, so that a command
// can stop its plugins. A second signal ends the process.
func (a *app) interruptible() context.Context {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup, SIGHUP is ignored and must stay so.
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		defer signal.Stop(signals)
		for {
			var caught *context.CancelFunc
			switch <-signals {
			case os.Interrupt:
				caught = a.onInterrupt.Swap(nil)
			case syscall.SIGTERM:
				caught = a.onTerminate.Swap(nil)
			}
			if caught == nil {
				return
			}
			(*caught)()
		}
	}()

	// Catching SIGPIPE turns a closed pipe into a write error, where it would end the process at once. Unlike
	// signal.Ignore, this is not inherited by child processes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx
}

// catch returns a context that is cancelled by the next signal of one kind: Ctrl-C if slot is &a.onInterrupt, or
// SIGTERM if it is &a.onTerminate. Until stop is called, that signal does not stop the whole command.
func catch(ctx context.Context, slot *atomic.Pointer[context.CancelFunc]) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	slot.Store(&cancel)
	return ctx, func() {
		slot.Store(nil)
		cancel()
	}
}
