package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/mcpserver"
)

func (a *app) serveCommand() *cobra.Command {
	return a.serverCommand(false, &cobra.Command{
		Use:   "serve",
		Short: "Offer the tools to an MCP client",
		Long: `Serve is an MCP server, on standard input and output or over HTTP. Every call goes
through policy and hooks. It follows the composition and the lock as they change,
and makes the calls that packages have scheduled.

Over HTTP, any address but a loopback one needs a bearer token, from
$` + envToken + ` or --token-file.`,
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
	var web httpFlags
	web.addTo(cmd)
	cmd.Args, cmd.ValidArgsFunction = operands(), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Listen first, so that a port in use is reported before anything is built.
		listener, httpOpts, err := web.listen(cmd)
		if err != nil {
			return err
		}
		if listener != nil {
			defer func() { _ = listener.Close() }() // serving closes it too
		}
		opts := a.hostOptions()
		opts.FallBack = true
		if web.tokenFile != "" {
			opts.SecretFiles = []string{web.tokenFile}
		}
		return a.serve(cmd.Context(), dev, opts, listener, httpOpts)
	}
	return cmd
}

// serve uses standard input and output if listener is nil. A signal is the usual way to stop it, and no failure.
func (a *app) serve(ctx context.Context, dev bool, opts *host.Options, listener net.Listener, httpOpts *mcpserver.HTTPOptions) error {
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
		case host.NoticeProblem: // printed as a warning
		}
	})()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return h.Watch(ctx, &host.WatchOptions{Lock: dev}) })
	tasks.Go(func() error { return h.RunSchedules(ctx) })
	tasks.Go(func() error {
		a.reportIdleHooks(ctx, h, changed)
		return nil
	})
	tasks.Go(func() error {
		defer stop()
		if listener == nil {
			a.stderr.Linef("serving MCP on standard input and output")
			return mcpserver.ServeStdio(ctx, h, a.stdin, os.Stdout, &mcpserver.Options{Logger: opts.Logger})
		}
		a.stderr.Linef("serving MCP at http://%s%s", listener.Addr(), mcpserver.Path)
		httpOpts.Logger = opts.Logger
		return mcpserver.ServeHTTP(ctx, h, listener, httpOpts)
	})
	if err := tasks.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// openToServe locks first for dev. If the sources are broken, an earlier lock may still serve until they
// are mended, and the watcher says what is wrong with them.
func (a *app) openToServe(ctx context.Context, dev bool, opts *host.Options) (*host.Host, error) {
	var lockErr error
	if dev {
		var report *host.LockReport
		if report, lockErr = host.Lock(ctx, a.file, a.hostOptions()); lockErr == nil && len(report.Changes) > 0 {
			a.stderr.Entry("wrote "+shortPath(report.Path), report.Changes...)
		}
	}
	h, err := host.Open(ctx, a.file, opts)
	if err != nil && lockErr != nil {
		return nil, lockErr
	}
	return h, err
}

// reportIdleHooks names each hook that will not run, once, now and after each change, until ctx ends.
func (a *app) reportIdleHooks(ctx context.Context, h *host.Host, changed <-chan struct{}) {
	var said []string
	for {
		for _, p := range h.Packages() {
			for _, event := range mcpserver.IdleHooks(p) {
				line := fmt.Sprintf("%s: its %s hook is idle, because the MCP client runs the agent loop", p.ID, event)
				if !slices.Contains(said, line) {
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
