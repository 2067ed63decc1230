package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
)

// A terminal puts questions to the person who ran the command.
type terminal struct {
	out    *cli.Stream
	opened []*os.File

	// idle holds the input's reader while no question is open, so questions are asked one at a time. A question
	// that was abandoned keeps the reader until its line is typed, so an answer never goes to a later question.
	idle chan *bufio.Reader
	in   io.Reader
}

// openTerminal returns the terminal at which to ask for approvals, or nil if there is none. Piped input never
// answers a question.
func (a *app) openTerminal() *terminal {
	keys, screen := cli.IsTerminal(a.stdin), a.stderr.IsTerminal()
	if keys && screen {
		return newTerminal(a.stdin, a.stderr)
	}
	if !keys && !screen {
		return nil
	}
	input, output := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		input, output = "CONIN$", "CONOUT$"
	}
	in, err := os.Open(input)
	if err != nil {
		return nil
	}
	out, err := os.OpenFile(output, os.O_WRONLY, 0)
	if err != nil {
		a.close(in)
		return nil
	}
	return newTerminal(in, cli.NewStream(out), in, out)
}

func newTerminal(in io.Reader, out *cli.Stream, opened ...*os.File) *terminal {
	t := &terminal{in: in, out: out, opened: opened, idle: make(chan *bufio.Reader, 1)}
	t.idle <- bufio.NewReader(in)
	return t
}

func (t *terminal) Close() error {
	var err error
	for _, f := range t.opened {
		err = errors.Join(err, f.Close())
	}
	return err
}

// busy reports whether a question is open.
func (t *terminal) busy() bool { return len(t.idle) == 0 }

// A dialogue is the sole use of a terminal, for one question or several.
type dialogue struct {
	*terminal
	lines *bufio.Reader
	// abandoned is set if a read was given up on. It is closed when that read has returned.
	abandoned chan struct{}
}

// begin waits until no other question is open, and drops whatever was typed ahead. The caller must end the dialogue.
func (t *terminal) begin(ctx context.Context) (*dialogue, error) {
	select {
	case lines := <-t.idle:
		cli.DiscardTyped(t.in)
		lines.Reset(t.in)
		return &dialogue{terminal: t, lines: lines}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *dialogue) end() {
	if d.abandoned == nil {
		d.idle <- d.lines
		return
	}
	go func() {
		<-d.abandoned
		d.idle <- d.lines
	}()
}

// quote prints a package's or a model's words. Each line is marked with ">", so that it cannot pass for the host's.
func (d *dialogue) quote(words string) {
	for line := range strings.Lines(words) {
		d.out.Linef("  > %s", strings.TrimRight(line, "\r\n"))
	}
}

// readLine prints prompt as it is, and returns the next line without the space around it. After an error, the
// dialogue can only be ended.
func (d *dialogue) readLine(ctx context.Context, prompt string) (string, error) {
	d.out.Exact(prompt)
	if err := d.out.Err(); err != nil {
		return "", err
	}
	returned := make(chan struct{})
	line, err := await(ctx, func() (string, error) {
		defer close(returned)
		return d.lines.ReadString('\n')
	})
	if err != nil {
		d.abandoned = returned
		d.out.Exact("\n")
	}
	return strings.TrimSpace(line), err
}

// confirm asks a question to which only "y" or "yes" agrees.
func (d *dialogue) confirm(ctx context.Context, question string) (bool, error) {
	answer, err := d.readLine(ctx, question)
	return err == nil && (strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")), err
}

// approve asks the person about a call or a milestone.
func (t *terminal) approve(ctx context.Context, ask host.Approval) (bool, error) {
	d, err := t.begin(ctx)
	if err != nil {
		return false, err
	}
	defer d.end()
	approved, err := d.confirm(ctx, d.present(ctx, ask))
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return approved, err
}

// present prints an approval request, and returns the question to ask about it. It shows a call with the arguments
// that the tool would get, or a milestone with its criteria and the agent's report.
func (d *dialogue) present(ctx context.Context, ask host.Approval) (question string) {
	var phase struct {
		Criteria []string `json:"criteria"`
		Report   string   `json:"report"`
	}
	if ask.Call.Name != agent.PassMilestone || json.Unmarshal(ask.Call.Arguments, &phase) != nil {
		call := ask.Call.Name
		if child, ok := agent.ChildOf(ctx); ok {
			call += ", called by the sub-agent " + child.Agent + ","
		}
		d.out.Linef("%s needs your approval: %s", call, ask.Reason)
		d.out.JSON(ask.Call.Arguments)
		return "Allow this call? [y/N] "
	}
	d.out.Linef("%s", ask.Reason)
	for _, criterion := range phase.Criteria {
		d.out.Linef("  - %s", criterion)
	}
	d.out.Linef("The agent reports:")
	d.quote(phase.Report)
	return "Has this phase passed? [y/N] "
}

// await returns what read returns, or ctx's error if ctx ends first. A read of standard input cannot be
// cancelled, so its goroutine is then left running.
func await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var (
		value T
		done  = make(chan error, 1)
	)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}
