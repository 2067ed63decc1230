package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// maxInput bounds what a command reads from standard input, so that an endless pipe cannot fill memory. The host
// has its own, lower limit on a call.
const maxInput = 64 << 20

func (a *app) callCommand() *cobra.Command {
	var dev bool
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON|-]",
		Short: "Call a tool, through policy and hooks",
		Long: `Call makes one call as an agent would, and prints the result. The arguments are a
JSON object, or "-" to read one from standard input, and default to {}.

A rule that says "ask" prompts at the terminal. With no terminal, it denies.`,
		Example: `  frockhost call count_words '{"text": "one two"}'
  frockhost call count_words - --dev < arguments.json`,
		Args:              operands("TOOL", "[JSON|-]"),
		ValidArgsFunction: a.completeTool,
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := a.readArguments(cmd.Context(), args[1:])
			if err != nil {
				return err
			}
			return a.call(cmd.Context(), args[0], arguments, dev)
		},
	}
	cmd.Flags().BoolVar(&dev, "dev", false, "run the sources as they are, not what the lock pins")
	return cmd
}

func (a *app) call(ctx context.Context, tool string, arguments json.RawMessage, dev bool) error {
	opts := a.hostOptions()
	opts.Dev, opts.LeaveOut, opts.Needs = dev, !dev, tool
	runOpts := &host.RunOptions{}
	t := a.openTerminal()
	if t != nil {
		defer a.close(t)
		t.oneCall = true
		runOpts.Approve, runOpts.Responder = t.approve, terminalResponder()
	}
	runOpts.Client = a.newConsole(t).client()
	var result *sdk.Result
	err := a.withRun(ctx, opts, runOpts, func(h *host.Host, run *host.Run) (err error) {
		defer h.Subscribe(a.printMessage)()
		result, err = run.Call(ctx, tool, arguments)
		if err == nil && result.IsError {
			return errReported
		}
		return err
	})
	// The result is printed after the host has closed, by when all that the plugin logged during the call has
	// been printed.
	if result != nil {
		a.printResult(tool, result)
	}
	return err
}

// printMessage shows a package's message under its name, so that it cannot pass for the host's.
func (a *app) printMessage(n host.Notice) {
	if n.Kind != host.NoticeMessage {
		return
	}
	for line := range strings.Lines(n.Text) {
		a.stderr.Linef("message from %s: %s", n.Package, strings.TrimRight(line, "\r\n"))
	}
}

func (a *app) printResult(tool string, r *sdk.Result) {
	if a.JSON {
		a.stdout.JSON(r)
		return
	}
	if r.IsError {
		a.stderr.Linef("frockhost: %s failed (%s)", tool, r.ErrorKind)
	}
	for _, at := range r.Attachments {
		if at.IsText() { // A text attachment goes to standard error, so that a pipe gets only the result's content.
			a.stderr.Block(string(at.Data))
		} else {
			a.stderr.Linef("attachment: %s, %d bytes (--json prints it)", at.MediaType, len(at.Data))
		}
	}
	a.printContent(r.Content)
}

// printContent prints a result on standard output: escaped for a terminal, and byte for byte for a pipe or file.
func (a *app) printContent(content string) {
	if a.stdout.IsTerminal() {
		a.stdout.Block(content)
	} else {
		a.stdout.Exact(content)
	}
}

// readArguments returns a call's JSON arguments: the operand, standard input if the operand is "-", or {} if
// there is no operand. It checks their syntax, so that a typo is reported before anything is built or started.
func (a *app) readArguments(ctx context.Context, operand []string) (json.RawMessage, error) {
	if len(operand) == 0 {
		return json.RawMessage("{}"), nil
	}
	data, source := []byte(operand[0]), "the JSON argument"
	if operand[0] == "-" {
		var err error
		data, err = await(ctx, a.readStdin)
		if err != nil {
			return nil, fmt.Errorf("reading the arguments: %w", err)
		}
		source = "standard input"
	}
	data, err := checkText(data, source)
	if err != nil {
		return nil, err
	}
	var value json.RawMessage
	err = json.Unmarshal(data, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, usagef(`%s is not valid JSON: byte %d: %v. Give an object, such as '{"text": "hi"}'`, source, syntax.Offset, syntax)
	}
	return value, err
}

func (a *app) readStdin() ([]byte, error) { return io.ReadAll(io.LimitReader(a.stdin, maxInput+1)) }

// checkText converts input to UTF-8, and refuses more than maxInput bytes. source names the input in the error.
func checkText(data []byte, source string) ([]byte, error) {
	if len(data) > maxInput {
		return nil, usagef("%s holds more than %d MiB", source, maxInput>>20)
	}
	return charset.Decode(data), nil
}

// completeTool offers the tools that the lock names. It runs no plugin.
func (a *app) completeTool(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp
	if len(args) > 0 {
		return nil, directive
	}
	file, err := composition.Load(a.File)
	if err != nil {
		return nil, directive
	}
	lock, err := composition.LoadLock(file.LockPath())
	if err != nil {
		return nil, directive
	}
	var names []cobra.Completion
	for _, m := range file.Members() {
		pin, _ := lock.Find(m.Source)
		for _, tool := range pin.Tools {
			// Only valid tool names are offered, because the lock may be a stranger's and shells evaluate
			// completions.
			if name := m.Prefix + tool; manifest.ValidToolName(name) && strings.HasPrefix(name, typed) {
				names = append(names, name)
			}
		}
	}
	return names, directive
}
