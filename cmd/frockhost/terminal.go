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

	// idle holds the reader between questions, so they are asked one at a time.
	// An abandoned question keeps it until its line is typed: an answer never
	// goes to a question that it was not meant for.
	idle chan *bufio.Reader
	in   io.Reader
}

// openTerminal returns nil if nobody is there to ask. Piped input never answers
// a question.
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

// question shows a call as the tool would get it, or a phase with its criteria and the agent's report.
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
	for line := range strings.Lines(phase.Report) { // marked, so that it cannot pass for the host's words
		t.out.Linef("  > %s", strings.TrimRight(line, "\r\n"))
	}
	t.out.Exact("Has this phase passed? [y/N] ")
}

// approve puts one question. Only a yes approves.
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

// await returns what read returns, or gives up on it when ctx ends. A read of
// standard input cannot be cancelled, so it is left behind.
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
