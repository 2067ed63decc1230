package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

const codeSource = "builtin:code"

// A scriptCall is the arguments of run_code.
type scriptCall struct {
	Language composition.Language `json:"language,omitempty"`
	Code     string               `json:"code"`
	Reset    bool                 `json:"reset,omitempty"`
}

func (a *app) execCommand() *cobra.Command {
	var (
		session  string
		reset    bool
		language string
	)
	cmd := &cobra.Command{
		Use:   "exec FILE|-",
		Short: "Run a script that calls tools",
		Long: `Exec runs JavaScript, TypeScript or Python as a model's run_code call would,
through policy and hooks. It prints the script's result, and what the script
prints goes to standard error. The composition must list builtin:code, and for
Python its config.languages must have py.`,
		Example: `  frockhost exec report.ts
  frockhost exec report.py
  echo 'sum(range(10))' | frockhost exec - --language py
  echo 'return state.n = (state.n ?? 0) + 1' | frockhost exec - --session counter`,
		Args:              operands("FILE|-"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := journal.CheckID(session); err != nil && cmd.Flags().Changed("session") {
				return usagef("--session: %v", err)
			}
			member, err := a.requireCode()
			if err != nil {
				return err
			}
			call := scriptCall{Reset: reset}
			call.Language, err = a.languageOf(member, args[0], composition.Language(language))
			if err != nil {
				return err
			}
			name, code, err := a.readScript(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			call.Code = code
			res, err := a.runScript(cmd.Context(), session, member.Prefix+"run_code", call)
			if err != nil {
				return err
			}
			return a.printScript(name, outcomeOf(res))
		},
	}
	cmd.Flags().StringVar(&session, "session", "", "keep state and the log in the session with this `id`, beginning it if need be")
	cmd.Flags().BoolVar(&reset, "reset", false, "empty the session's state first")
	cmd.Flags().StringVar(&language, "language", "", "the script's `language`, js or py, if its name does not tell")
	return cmd
}

// requireCode returns the composition's member that runs scripts.
func (a *app) requireCode() (*composition.Member, error) {
	file, err := composition.Load(a.File)
	if err != nil {
		return nil, err
	}
	for _, m := range file.Members() {
		if m.RunsScripts() {
			return &m, nil
		}
	}
	return nil, a.noCode()
}

var languagesByExtension = map[string]composition.Language{
	".py": composition.Python, ".js": composition.JavaScript, ".mjs": composition.JavaScript, ".ts": composition.JavaScript,
}

// languageOf returns run_code's argument "language" for the script in the file operand. It is empty for the member's
// default language, since run_code has no such argument where there is only JavaScript.
func (a *app) languageOf(member *composition.Member, operand string, flag composition.Language) (composition.Language, error) {
	language, offered := cmp.Or(flag, languagesByExtension[strings.ToLower(filepath.Ext(operand))]), member.Languages()
	switch {
	case language == "" || language == offered[0]:
		return "", nil
	case language != composition.JavaScript && language != composition.Python:
		return "", usagef("--language is js or py, and not %q", language)
	case !slices.Contains(offered, language):
		return "", fmt.Errorf("%s does not run %s scripts. Give the package at %s this line:\n    config: {languages: [js, py]}\nThen run: %s",
			codeSource, language, member.Position, a.commandLine("lock"))
	}
	return language, nil
}

func (a *app) noCode() error {
	return fmt.Errorf("%s does not list %s, which runs scripts. Add this under packages:\n"+
		"  - source: %[2]s\n    grants: {tools: [\"*\"]}\nThen run: %s", a.File, codeSource, a.commandLine("lock"))
}

// readScript reads the script in the file operand, or on standard input for "-". It also returns a name for the
// script to use in messages.
func (a *app) readScript(ctx context.Context, operand string) (name, code string, err error) {
	name = operand
	if operand == "-" {
		name = "standard input"
	}
	data, err := await(ctx, func() ([]byte, error) {
		if operand == "-" {
			return a.readStdin()
		}
		file, err := os.Open(operand)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(io.LimitReader(file, maxInput+1))
	})
	if err != nil {
		return "", "", usagef("reading the script: %v", err)
	}
	data, err = checkText(data, name)
	if err != nil {
		return "", "", err
	}
	switch {
	// The host would refuse a script this large too, but encoding it as JSON first could take six times the
	// memory.
	case len(data) > wire.MaxMessage:
		return "", "", usagef("%s is over the limit of %d MiB", name, wire.MaxMessage>>20)
	case !utf8.Valid(data):
		return "", "", usagef("%s is not UTF-8: save it as UTF-8", name)
	case len(bytes.TrimSpace(data)) == 0:
		return "", "", usagef("%s is empty: give a script, such as: return 1 + 1", name)
	}
	return name, string(data), nil
}

func (a *app) runScript(ctx context.Context, sessionID, tool string, call scriptCall) (*sdk.Result, error) {
	arguments, err := json.Marshal(call)
	if err != nil {
		return nil, err
	}
	hostOpts := a.hostOptions()
	hostOpts.LeaveOut, hostOpts.Needs = true, tool
	h, err := host.Open(ctx, a.File, hostOpts)
	if err != nil {
		return nil, err
	}
	defer a.close(h)
	defer h.Subscribe(a.printMessage)()

	opts := &host.RunOptions{}
	if opts.Session, err = h.OpenSession(ctx, &host.SessionOptions{ID: sessionID, Kind: "exec"}); err != nil {
		return nil, err
	}
	defer a.close(opts.Session)
	if t := a.openTerminal(); t != nil {
		defer a.close(t)
		opts.Approve, opts.Responder = t.approve, terminalResponder()
	}
	run, err := h.Begin(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer a.close(run)
	return run.Call(ctx, tool, arguments)
}

// outcomeOf decodes the result of run_code. A result that did not come from the script, such as a denial, a
// limit or a hook's replacement, is put into the same form.
func outcomeOf(res *sdk.Result) wire.ScriptOutput {
	var o wire.ScriptOutput
	if json.Unmarshal([]byte(res.Content), &o) == nil && o.Logs != nil && res.IsError == (o.Error != nil) {
		return o
	}
	o = wire.ScriptOutput{Logs: []string{}}
	if res.IsError {
		o.Error = &wire.ScriptError{Message: res.Content, Kind: string(res.ErrorKind)}
	} else {
		o.Result, _ = json.Marshal(res.Content) // Encoding a string cannot fail.
	}
	return o
}

func (a *app) printScript(name string, o wire.ScriptOutput) error {
	if a.JSON {
		a.stdout.JSON(o)
	} else {
		for _, line := range o.Logs {
			a.stderr.Block(line)
		}
		a.printAnswer(name, o)
	}
	if o.Error != nil {
		return errReported
	}
	return nil
}

func (a *app) printAnswer(name string, o wire.ScriptOutput) {
	var words string
	switch {
	case o.Error != nil && o.Error.Line > 0:
		a.stderr.Block(fmt.Sprintf("%s:%d: %s", name, o.Error.Line, o.Error.Message))
	case o.Error != nil:
		a.stderr.Block(name + ": " + o.Error.Message)
	case o.Result == nil || string(o.Result) == "null":
	case json.Unmarshal(o.Result, &words) != nil:
		a.stdout.JSON(o.Result)
	default:
		a.printContent(words)
	}
}
