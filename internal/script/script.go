// Package script holds the rules that a script of run_code follows in every language: what its result looks like, how
// its logs are bounded, when its state is saved, and what its tool calls give it. plugins/code runs JavaScript by these
// rules, and host/internal/python runs Python.
//
// Every context here is that of the call to run_code.
package script

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

const (
	maxResult  = 1 << 20
	maxMessage = 4 << 10
	maxKind    = 64
)

// Unfence returns code without the Markdown fence that a model may have put around it. Every line keeps its number.
func Unfence(code string) string {
	code = string(charset.Decode([]byte(code)))
	fenced := strings.TrimLeft(code, " \t\r\n")
	if !strings.HasPrefix(fenced, "```") {
		return code
	}
	_, body, _ := strings.Cut(fenced, "\n")
	if i := strings.LastIndex(body, "```"); i >= 0 && strings.Trim(body[i:], "` \t\r\n") == "" {
		fence := fenced[:len(fenced)-len(strings.TrimLeft(fenced, "`"))]
		body = strings.TrimSuffix(body[:i+3], fence)
	}
	return code[:len(code)-len(fenced)] + "\n" + body
}

// CheckResult returns an error if a script's value is too large to be its result.
func CheckResult(result json.RawMessage) error {
	if len(result) > maxResult {
		return fmt.Errorf("the result is %d bytes of JSON and the limit is %d; return only what is needed", len(result), maxResult)
	}
	return nil
}

// Result returns the result of run_code for what a script gave. It shortens the script's error if that is long.
func Result(ctx context.Context, out wire.ScriptOutput) (sdk.Result, error) {
	result := sdk.Result{IsJSON: true}
	if e := out.Error; e != nil {
		out.Error = &wire.ScriptError{Message: clip(ctx, e.Message, maxMessage), Kind: clip(ctx, e.Kind, maxKind), Line: e.Line}
		result.IsError, result.ErrorKind = true, sdk.KindRecoverable
	}
	content, err := text.JSON(out)
	result.Content = string(content)
	return result, err
}
