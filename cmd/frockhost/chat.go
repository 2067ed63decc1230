package main

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
)

// chat makes a run of each line typed, until the person leaves, which is no failure.
func (a *app) chat(ctx context.Context, id string) error {
	if !a.stderr.IsTerminal() {
		return usagef("a chat needs standard error to be the terminal: give a PROMPT, or do not redirect it")
	}
	var asker *terminal // of the run in hand
	opts := agent.Options{Session: id, Approve: func(ctx context.Context, ask host.Approval) (bool, error) {
		return asker.approve(ctx, ask)
	}}
	return a.withAgent(ctx, opts, func(h *host.Host, s *agent.Session, v *runView) error {
		keys := cli.OpenKeyboard(a.stdin, os.Stderr, "> ")
		defer keys.Close()
		answer := func(prompt string) error {
			ctx, stop := a.catchInterrupt(ctx)
			defer stop()
			// The host warns of a reload's problems, and Run fails if they leave nothing to serve.
			if _ = h.Reload(ctx); ctx.Err() != nil {
				return nil
			}
			asker = newTerminal(keys.Until(ctx), a.stderr)
			outcome, err := s.Run(ctx, prompt)
			if err == nil {
				v.finish(outcome)
			}
			return err
		}

		a.stderr.Linef("Type a prompt. Ctrl-C stops a run, and Ctrl-D leaves.")
		for {
			prompt, err := keys.ReadLine(ctx)
			switch {
			case errors.Is(err, io.EOF):
				if v.greeted {
					a.next("to go on", a.commandLine("run", "--session", s.ID()))
				}
				return nil
			case errors.Is(err, cli.ErrLineTooLong):
				a.stderr.Linef("frockhost: %v", err)
				continue
			case err != nil:
				return err
			case strings.TrimSpace(prompt) == "":
				continue
			}
			if err := answer(prompt); err != nil && (v.running || errors.Is(err, agent.ErrUnfinished)) {
				return a.withResumeHint(s, v.running, err)
			} else if err != nil {
				a.stderr.Block("frockhost: " + err.Error()) // the person can mend it, and ask again
			}
		}
	})
}
