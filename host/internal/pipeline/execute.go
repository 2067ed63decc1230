package pipeline

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

const maxAttachments = 256

// execute runs the tool and returns what the post-execute hooks leave of its result. If they cannot
// finish, that is nothing.
func (c *call) execute(ctx context.Context) *sdk.Result {
	res, answered := c.obtain(ctx)
	if !answered && ctx.Err() != nil {
		return res // the host's own words, and nobody waits for hooks to see them
	}
	room, err := c.awaitRoom(ctx, res)
	if err != nil {
		return c.withheld(err)
	}
	defer room.Release()
	out, err := c.review(ctx, res)
	if err != nil {
		return c.withheld(err)
	}
	return out
}

// review takes a result through the tools/post-execute hooks. Most redactors look only at the content, so
// each text attachment, which a model will read too, then passes them as a result of its own.
func (c *call) review(ctx context.Context, res *sdk.Result) (*sdk.Result, error) {
	hooks, on := c.Hooks[postExecute.Name], c.occasion(postExecute.Name)
	res, err := postExecute.Run(ctx, hooks, on, res)
	if err != nil || len(hooks) == 0 {
		return res, err
	}
	for i, a := range res.Attachments {
		if !a.IsText() {
			continue
		}
		text, err := postExecute.Run(ctx, hooks, on, &sdk.Result{Content: string(a.Data)})
		if err != nil || text.IsError {
			return text, err
		}
		res.Attachments[i].Data = []byte(text.Content)
	}
	return res, nil
}

// withheld stands for the result of a tool that has run, which err keeps from the caller.
func (c *call) withheld(err error) *sdk.Result {
	res := stopped(err, c.Name+" was run, but its result is withheld")
	if res.ErrorKind != sdk.KindHookFailed && !c.tool.safeToRepeat() {
		res.ErrorKind = sdk.KindOutcomeUnknown // the other kinds say that it is safe to repeat
	}
	return res
}

// invoke returns the tool's result. answered reports that it holds the tool's own words.
func (c *call) invoke(ctx context.Context) (res *sdk.Result, answered bool) {
	ctx, scope := c.enter(ctx, nil)
	res, err := c.tool.run(ctx, &wire.ToolCall{Origin: c.Origin, Id: c.ID, Name: c.Name, Arguments: c.sent.GetArguments()})
	defer func() { maskResult(res, c.toolMasker()) }()
	if failure, ok := errors.AsType[*instance.CallError](err); ok {
		// What a package says in a protocol error is as much its own as a result is.
		return c.tool.unanswered(failure, scope.call.Effects()), failure.Reason == instance.Refused || failure.Reason == instance.TooLarge
	}
	if err != nil && ctx.Err() != nil { // a tool of the host's process, which heeded the cancellation
		return c.tool.unanswered(&instance.CallError{Reason: instance.Cancelled, Sent: true, Err: context.Cause(ctx)}, nil), false
	} else if err != nil {
		res = sdk.ErrorResult(sdk.KindRecoverable, "%v", err)
	}
	// A package cannot speak for the host: a denial that it made up would say that nothing ran.
	if c.tool.Package != "" && res.ErrorKind != sdk.KindFatal {
		res.ErrorKind = ""
	}
	for i, a := range res.Attachments { // before an error can quote a piece of one
		res.Attachments[i].MediaType = c.Vault.Mask(a.MediaType)
	}
	if err := normalize(res); err != nil {
		kind := sdk.KindProviderFailure
		if !c.tool.safeToRepeat() {
			kind = sdk.KindOutcomeUnknown
		}
		return sdk.ErrorResult(kind, "%s ran, but its result is malformed: %v", c.Name, err), true
	}
	return res, true
}

func (t *Tool) safeToRepeat() bool { return t.ReadOnly || t.Idempotent }

func (t *Tool) unanswered(e *instance.CallError, effects []string) *sdk.Result {
	switch {
	case e.Reason == instance.TooLarge && e.Sent:
		return sdk.ErrorResult(sdk.KindRecoverable, "%s ran, but its result is too large: %v", t.Name, e)
	case e.Reason == instance.TooLarge:
		return sdk.ErrorResult(sdk.KindRecoverable, "%s did not run: %v", t.Name, e)
	case e.Sent && !t.safeToRepeat():
		return OutcomeUnknown(t.Name, e, effects)
	case e.Reason == instance.Overran, e.Reason == instance.Cancelled:
		return stopped(e, t.Name+" did not finish")
	default:
		return sdk.ErrorResult(sdk.KindProviderFailure, "%s failed in package %s: %v", t.Name, t.Package, e)
	}
}

// OutcomeUnknown returns the result of a call that may have had effects and never answered. An empty
// list of effects reassures of nothing, since the host does not see what a program does with its grants.
func OutcomeUnknown(tool string, why error, effects []string) *sdk.Result {
	var logged string
	if len(effects) > 0 {
		logged = " These effects had begun: " + strings.Join(effects, "; ") + "."
	}
	return sdk.ErrorResult(sdk.KindOutcomeUnknown,
		"%s started but gave no answer: %v. It may have had effects: check before calling it again.%s", tool, why, logged)
}

// normalize makes a result from a tool or a hook keep the promises of [sdk.Result].
func normalize(res *sdk.Result) error {
	if !utf8.ValidString(res.Content) { // many times faster than finding out by mending
		res.Content = strings.ToValidUTF8(res.Content, "\uFFFD")
	}
	res.IsJSON = res.IsJSON && jsontext.Value(res.Content).IsValid()
	if !res.IsError {
		res.ErrorKind = ""
	} else if res.ErrorKind == "" {
		res.ErrorKind = sdk.KindRecoverable
	}
	if len(res.Attachments) > maxAttachments {
		return fmt.Errorf("it has %d attachments, and the limit is %d", len(res.Attachments), maxAttachments)
	}
	for i, a := range res.Attachments {
		mediaType, _, err := mime.ParseMediaType(a.MediaType)
		if err != nil || !strings.Contains(mediaType, "/") {
			return fmt.Errorf("attachment %d has the media type %.80q, not one such as image/png", i+1, a.MediaType)
		}
		res.Attachments[i].MediaType = mediaType
	}
	return nil
}
