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

// chat starts a run of the agent for each line that the person types, each with the same criteria. It returns nil
// when the person leaves.
func (a *app) chat(ctx context.Context, id string, criteria []string) error {
	if !a.stderr.IsTerminal() {
		return usagef("a chat needs standard error to be the terminal: give a PROMPT, or do not redirect it")
	}
	c := a.newConsole(newTerminal(a.stdin, a.stderr)) // Each run replaces this terminal with one that ends with it.
	return a.withAgent(ctx, id, c, func(h *host.Host, s *agent.Session, v *runView) error {
		keys := cli.OpenKeyboard(a.stdin, os.Stderr, "> ")
		defer keys.Close()
		answer := func(prompt string) error {
			ctx, stop := catch(ctx, &a.onInterrupt)
			defer stop()
			// Reload's error is ignored: the host prints its problems as warnings, and Run fails if nothing is
			// left to serve.
			_ = h.Reload(ctx)
			if ctx.Err() != nil {
				return nil
			}
			c.setAsker(newTerminal(keys.Until(ctx), a.stderr))
			outcome, err := s.RunTask(ctx, agent.Task{Prompt: prompt, Criteria: criteria})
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
				if v.sessionShown {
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
				// The chat goes on, so that the person can fix the cause and ask again.
				a.stderr.Block("frockhost: " + err.Error())
			}
		}
	})
}
