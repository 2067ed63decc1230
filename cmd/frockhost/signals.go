package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

// interruptible returns a context that the first signal to stop cancels, so
// that a command can dispose of its plugins. A second one ends the process.
func (a *app) interruptible() context.Context {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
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

	// A reader that goes away becomes a write error, not sudden death. Unlike
	// signal.Ignore, this is not inherited by children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx
}

// catchInterrupt returns a context that the next Ctrl-C cancels instead of the
// command's, until stop is called.
func (a *app) catchInterrupt(ctx context.Context) (_ context.Context, stop func()) {
	return catch(ctx, &a.onInterrupt)
}

// catchTerminate is catchInterrupt for SIGTERM.
func (a *app) catchTerminate(ctx context.Context) (_ context.Context, stop func()) {
	return catch(ctx, &a.onTerminate)
}

func catch(ctx context.Context, slot *atomic.Pointer[context.CancelFunc]) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	slot.Store(&cancel)
	return ctx, func() {
		slot.Store(nil)
		cancel()
	}
}
