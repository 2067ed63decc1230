package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/manifest"
)

func (a *app) serveCommand() *cobra.Command {
	return a.serverCommand(false, &cobra.Command{
		Use:   "serve",
		Short: "Offer the tools to an MCP client",
		Long: `Serve is an MCP server, on standard input and output or over HTTP. Every call goes
through policy and hooks. It follows the composition and the lock as they change,
and makes the calls that packages have scheduled.

Over HTTP it serves only you, on a loopback address, unless it has a bearer token
from $` + envToken + ` or --token-file. It also answers /healthz and /metrics,
and on SIGTERM it takes no new calls and lets those in flight finish.`,
		Example: `  frockhost serve -f /path/to/frockhost.yaml
  frockhost serve --http 127.0.0.1:8765`,
	})
}

func (a *app) devCommand() *cobra.Command {
	return a.serverCommand(true, &cobra.Command{
		Use:   "dev",
		Short: "Serve, and lock again whenever a source changes",
		Long: `Dev is serve for a plugin's author. It writes the lock when it starts, and again
whenever the composition or a package's source changes. While a build fails, it
goes on serving the last one that worked.`,
	})
}

func (a *app) serverCommand(dev bool, cmd *cobra.Command) *cobra.Command {
	var flags httpFlags
	flags.addTo(cmd)
	upward := cmd.Flags().Bool("upward", false, "find the composition from the nearest folder, going up, that also has a .mcp.json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *upward {
			a.File = findUpward(a.File)
		}
		// The port is opened first, so that one in use is reported before anything is built.
		web, err := flags.listen(cmd)
		if err != nil {
			return err
		}
		opts := a.hostOptions()
		opts.FallBack, opts.InstallLate = true, true
		if web != nil {
			defer func() { _ = web.listener.Close() }() // ServeHTTP closes the listener too, so a second close may fail.
			opts.Trace, web.opts.Logger = web.metrics.trace(), opts.Logger
		}
		if flags.tokenFile != "" {
			opts.SecretFiles = []string{flags.tokenFile}
		}
		return a.serve(cmd.Context(), dev, opts, web)
	}
	return cmd
}

// findUpward returns the relative path file as seen from the nearest folder that has both it and Claude Code's file,
// starting at the working directory. If there is none, the result is file.
//
// A composition decides what runs, so one that merely lies on the way, in an example or a dependency, must not be
// served in the project's place. Nor must one in a folder such as /tmp, where anyone can put both files.
func findUpward(file string) string {
	has := func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	dir, err := os.Getwd()
	for err == nil && !filepath.IsAbs(file) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&os.ModeSticky != 0 {
			break
		}
		if has(filepath.Join(dir, file)) && has(clientconfig.ClaudeCode.ProjectFile(dir)) {
			return shortPath(filepath.Join(dir, file))
		}
		if filepath.Dir(dir) == dir {
			break
		}
		dir = filepath.Dir(dir)
	}
	return file
}

// softMemoryLimit makes Go's garbage collector work harder when large calls are in flight. The server bounds the
// memory that calls hold, but by default their garbage could grow to as much again.
const softMemoryLimit = 256 << 20

// serve serves MCP over HTTP at web, or on standard input and output if web is nil. A signal is the usual way to
// stop it, and is no failure.
func (a *app) serve(ctx context.Context, dev bool, opts *host.Options, web *endpoint) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	h, err := a.openToServe(ctx, dev, opts)
	if err != nil {
		return err
	}
	defer a.close(h)

	changed := make(chan struct{}, 1)
	defer h.Subscribe(func(n host.Notice) {
		switch n.Kind {
		case host.NoticeMessage:
			a.stderr.Entry("message from "+n.Package+":", n.Text)
		case host.NoticeChanged:
			a.stderr.Linef("%s", n.Text)
			select {
			case changed <- struct{}{}:
			default:
			}
		case host.NoticeProblem: // The host has already printed this notice through Options.Warn.
		}
	})()

	if web != nil {
		defer web.metrics.follow(h)()
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return h.Watch(ctx, &host.WatchOptions{Lock: dev}) })
	tasks.Go(func() error { return h.RunSchedules(ctx) })
	tasks.Go(func() error {
		a.reportIdleHooks(ctx, h, changed)
		return nil
	})
	if web == nil {
		tasks.Go(func() error {
			defer stop(nil)
			a.stderr.Linef("serving MCP on standard input and output")
			return mcpserver.ServeStdio(ctx, h, a.stdin, os.Stdout, &mcpserver.Options{Logger: opts.Logger})
		})
	} else {
		terminated, release := catch(ctx, &a.onTerminate)
		defer release()
		tasks.Go(func() error {
			<-terminated.Done()
			if ctx.Err() == nil {
				a.drain(ctx, h, web.drain)
				stop(host.ErrDraining)
			}
			return nil
		})
		a.stderr.Linef("serving MCP at http://%s%s", web.listener.Addr(), mcpserver.Path)
		tasks.Go(func() error { return mcpserver.ServeHTTP(ctx, h, web.listener, web.opts) })
	}
	if err := tasks.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// drain waits for the calls in flight, scheduled ones too, until limit has passed or ctx ends. Meanwhile the
// host still reloads its composition, so the operator can revoke a grant from a call that is slow to end.
func (a *app) drain(ctx context.Context, h *host.Host, limit time.Duration) {
	a.stderr.Linef("draining: calls in flight have %v to finish, or until another signal", limit)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if h.Drain(ctx) != nil {
		a.stderr.Linef("cancelling the calls that are still running")
	}
}

// openToServe opens the host. For the dev command it writes the lock first. If the sources are broken, the
// earlier lock may still serve until they are fixed, and the file watcher reports what is wrong.
func (a *app) openToServe(ctx context.Context, dev bool, opts *host.Options) (*host.Host, error) {
	var lockErr error
	if dev {
		var report *host.LockReport
		report, lockErr = a.project(host.LoginOptions{}).Lock(ctx)
		if lockErr == nil && len(report.Changes) > 0 {
			a.stderr.Entry("wrote "+shortPath(report.Path), report.Changes...)
		}
	}
	h, err := host.Open(ctx, a.File, opts)
	if err != nil && lockErr != nil {
		return nil, lockErr
	}
	return h, err
}

// servedEvents are the events whose hooks run when the host serves an MCP client.
var servedEvents = []manifest.Event{manifest.EventToolExposure, manifest.EventPreExecute, manifest.EventPostExecute}

// reportIdleHooks prints a line for each hook that will never run because the MCP client owns the agent loop. It
// checks at once and after each reload until ctx ends, and names each hook only once.
func (a *app) reportIdleHooks(ctx context.Context, h *host.Host, changed <-chan struct{}) {
	var said []string
	for {
		for _, p := range h.Packages() {
			for _, event := range p.Hooks {
				line := fmt.Sprintf("%s: its %s hook is idle, because the MCP client runs the agent loop", p.ID, event)
				if !slices.Contains(servedEvents, event) && !slices.Contains(said, line) {
					said = append(said, line)
					a.stderr.Linef("%s", line)
				}
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
