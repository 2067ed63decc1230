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

// question prints an approval request. It shows a call with the arguments that the tool would get, or a
// milestone with its criteria and the agent's report.
func (t *terminal) question(ctx context.Context, ask host.Approval) {
	var phase struct {
		Criteria []string `json:"criteria"`
		Report   string   `json:"report"`
	}
	if ask.Call.Name != agent.PassMilestone || json.Unmarshal(ask.Call.Arguments, &phase) != nil {
		call := ask.Call.Name
		if child, ok := agent.ChildOf(ctx); ok {
			call += ", called by the sub-agent " + child.Agent + ","
		}
		t.out.Linef("%s needs your approval: %s", call, ask.Reason)
		t.out.JSON(ask.Call.Arguments)
		t.out.Exact("Allow this call? [y/N] ")
		return
	}
	t.out.Linef("%s", ask.Reason)
	for _, criterion := range phase.Criteria {
		t.out.Linef("  - %s", criterion)
	}
	t.out.Linef("The agent reports:")
	// Each line of the agent's report is marked with ">", so that it cannot pass for the host's words.
	for line := range strings.Lines(phase.Report) {
		t.out.Linef("  > %s", strings.TrimRight(line, "\r\n"))
	}
	t.out.Exact("Has this phase passed? [y/N] ")
}

// approve asks the person one question. Only "y" or "yes" approves.
func (t *terminal) approve(ctx context.Context, ask host.Approval) (bool, error) {
	var in *bufio.Reader
	select {
	case in = <-t.idle:
	case <-ctx.Done():
		return false, ctx.Err()
	}
	cli.DiscardTyped(t.in)
	in.Reset(t.in)
	t.question(ctx, ask)
	if err := t.out.Err(); err != nil {
		t.idle <- in
		return false, err
	}

	answer, err := await(ctx, func() (string, error) {
		defer func() { t.idle <- in }()
		return in.ReadString('\n')
	})
	if err != nil {
		t.out.Exact("\n")
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		return false, err
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", nil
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
