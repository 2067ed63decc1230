package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
)

func (a *app) runCommand() *cobra.Command {
	var (
		session  string
		criteria []string
	)
	cmd := &cobra.Command{
		Use:   "run [PROMPT|-]",
		Short: "Let the composition's model answer a prompt with the tools",
		Long: `Run gives a prompt to the model in agent.model, and makes the calls that it asks
for, through policy and hooks. The model's text goes to standard output, and what
it does to standard error. Only a run that completes exits 0.

With "-", or with no PROMPT and piped input, the prompt is standard input. With no
PROMPT at a terminal, it is a chat: Ctrl-C stops a run, and Ctrl-D leaves.`,
		Example: `  frockhost run "Which files mention the deadline?"
  frockhost run --session review < prompt.txt
  frockhost run --session last`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("unexpected argument %q: put the whole prompt in quotes", args[1])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if session == "" && cmd.Flags().Changed("session") {
				return usagef("--session is empty")
			}
			if slices.ContainsFunc(criteria, func(c string) bool { return strings.TrimSpace(c) == "" }) {
				return usagef("--criteria is empty")
			}
			return a.runAgent(cmd.Context(), session, criteria, args)
		},
	}
	cmd.Flags().StringVar(&session, "session", "", "continue the session with this `id`, or begin it; \"last\" is the agent's newest")
	cmd.Flags().StringArrayVar(&criteria, "criteria", nil, "a `requirement` of the finished work, for the model and the verifiers; may be repeated")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("session", completeLast))
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume ID",
		Short: "Finish a run that was cut off",
		Long: `Resume finishes a session's run after a crash or a kill, and repeats no call that
may have had effects. If the run has ended, it prints how.

ID is a session's id, the start of one, or "last" for the agent's newest.`,
		Args:              operands("ID"),
		ValidArgsFunction: completeLast,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.resume(cmd.Context(), args[0]) },
	}
}

func (a *app) runAgent(ctx context.Context, session string, criteria, operand []string) (err error) {
	if session == lastSession {
		session, err = a.findAgentSession(ctx, session)
		if err != nil {
			return err
		}
	}
	if len(operand) == 0 && cli.IsTerminal(a.stdin) {
		return a.chat(ctx, session, criteria)
	}
	prompt, err := a.readPrompt(ctx, operand)
	if err != nil {
		return err
	}
	task := agent.Task{Prompt: prompt, Criteria: criteria}
	return a.runOnce(ctx, session, func(s *agent.Session) (*agent.Outcome, error) { return s.RunTask(ctx, task) })
}

func (a *app) resume(ctx context.Context, name string) error {
	id, err := a.findAgentSession(ctx, name)
	if err != nil {
		return err
	}
	return a.runOnce(ctx, id, func(s *agent.Session) (*agent.Outcome, error) { return s.Resume(ctx) })
}

func (a *app) runOnce(ctx context.Context, id string, run func(*agent.Session) (*agent.Outcome, error)) error {
	t := a.openTerminal()
	if t != nil {
		defer a.close(t)
	}
	return a.withAgent(ctx, id, a.newConsole(t), func(_ *host.Host, s *agent.Session, v *runView) error {
		outcome, err := run(s)
		if err != nil {
			return a.withResumeHint(s, v.running, err)
		}
		v.finish(outcome)
		if outcome.Reason != agent.Completed {
			return errReported
		}
		return nil
	})
}

// withAgent mounts the composition, opens an agent's session whose runs are printed as they go, and calls use.
// It then closes the session and the host.
func (a *app) withAgent(ctx context.Context, session string, c *console, use func(*host.Host, *agent.Session, *runView) error) error {
	hostOpts := a.hostOptions()
	hostOpts.FallBack = true
	h, err := host.Open(ctx, a.File, hostOpts)
	if err != nil {
		return err
	}
	defer a.close(h)
	defer h.Subscribe(func(n host.Notice) {
		a.printMessage(n)
		if n.Kind == host.NoticeChanged {
			a.stderr.Linef("%s", n.Text)
		}
	})()

	go h.Recover(ctx) //nolint:errcheck // Recover ends when the host closes, and has no other error.

	v := a.newRunView()
	opts := agent.Options{Session: session, Client: c.client(), OnDelta: v.delta, OnEvent: v.event, OnChildEvent: v.childEvent}
	if c.asker() != nil {
		opts.Approve, opts.Responder = c.approve, terminalResponder()
	}
	s, err := agent.Open(ctx, h, &opts)
	if err != nil {
		return err
	}
	defer a.close(s)
	v.session = s.ID()
	return use(h, s, v)
}

// withResumeHint adds to err the command that resumes the session, if a run has begun and its end is not in the
// log.
func (a *app) withResumeHint(s *agent.Session, begun bool, err error) error {
	if begun || errors.Is(err, agent.ErrUnfinished) {
		return fmt.Errorf("%w\nTo finish the run: %s", err, a.commandLine("resume", s.ID()))
	}
	return err
}

func (a *app) readPrompt(ctx context.Context, operand []string) (string, error) {
	if len(operand) == 1 && operand[0] != "-" {
		if strings.TrimSpace(operand[0]) == "" {
			return "", usagef("the prompt is empty")
		}
		return operand[0], nil
	}
	data, err := await(ctx, a.readStdin)
	if err != nil {
		return "", fmt.Errorf("reading the prompt: %w", err)
	}
	data, err = checkText(data, "standard input")
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(string(data)) == "" {
		return "", usagef("there is no prompt: give one as an argument or on standard input, or chat at a terminal")
	}
	return strings.TrimRight(string(data), "\r\n"), nil
}
