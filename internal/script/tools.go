package script

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// maxRemark bounds the bytes logged of a text attachment that a tool returned along with its JSON value.
const maxRemark = 512

// Tools holds the names of the tools that a script can call.
type Tools []string

// ListTools asks the host which tools the script can call.
func ListTools(ctx context.Context) (Tools, error) {
	tools, err := sdk.Tools(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the tools: %w", err)
	}
	names := make(Tools, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names, nil
}

// Resolve returns the tool that a script means by name, in which "_" may stand for "-". It returns an unknown name as
// it is.
func (t Tools) Resolve(name string) string {
	i := slices.IndexFunc(t, func(tool string) bool { return identifier(tool) == name })
	if i < 0 || slices.Contains(t, name) {
		return name
	}
	return t[i]
}

func identifier(tool string) string { return strings.ReplaceAll(tool, "-", "_") }

// Failure returns the message for a call that has failed. If the tool is unknown, it lists those that are known.
func (t Tools) Failure(name string, result *sdk.Result) string {
	switch {
	case slices.Contains(t, name):
		return result.Content
	case len(t) == 0:
		return result.Content + "\nThis script can call no tools."
	}
	return result.Content + "\nThis script can call: " + strings.Join(t, ", ")
}

// KindOf returns the kind of error that a script gets for a call which the host refused to make.
func KindOf(refusal error) sdk.ErrorKind {
	if errors.Is(refusal, sdk.ErrDenied) {
		return sdk.KindDenied
	}
	return sdk.KindFatal
}

// CheckValueAlone returns an error if a script must not be given a result's value without its attachments, since the
// value may be only their caption. The exception is a JSON value with text attachments: the value is the data, and the
// text is a remark on it, which goes to logs. method is how the script's language asks for attachments.
func CheckValueAlone(ctx context.Context, logs *Logs, name, method string, result *sdk.Result) error {
	if len(result.Attachments) == 0 {
		return nil
	}
	remedy := fmt.Sprintf("tools.%s.%s gives {value, attachments}", identifier(name), method)
	if !result.IsJSON || slices.ContainsFunc(result.Attachments, isNotText) {
		return fmt.Errorf("%s succeeded, but its result has attachments (%s) that its value would leave out; %s, and this error has both too",
			name, mediaTypes(result.Attachments), remedy)
	}
	if _, repeated := logs.remarked.LoadOrStore(name, true); !repeated {
		remark := clip(ctx, string(result.Attachments[0].Data), maxRemark)
		logs.Add(ctx, "warn", fmt.Sprintf("%s gave text beside its value, and %s. The first text is: %s", name, remedy, remark))
	}
	return nil
}

func isNotText(a sdk.Attachment) bool { return !strings.HasPrefix(a.MediaType, "text/plain") }

func mediaTypes(attachments []sdk.Attachment) string {
	types := make([]string, len(attachments))
	for i, a := range attachments {
		types[i] = a.MediaType
	}
	return strings.Join(slices.Compact(types), ", ")
}
