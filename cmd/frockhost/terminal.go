package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/frockhost/frockhost/cmd/internal/cli"
)

// A terminal puts questions to the person who ran the command.
type terminal struct {
	out    *cli.Stream
	opened []*os.File
	// oneCall is set if the command makes a single call, in a session of its own.
	oneCall bool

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
	return err == nil && agrees(answer), err
}

func agrees(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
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
