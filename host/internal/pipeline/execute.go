package pipeline

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

const maxAttachments = 256

// Execute is the second stage. It runs the tool of a call that has passed [Call.Check], and returns the
// tool's result with its secrets masked. No hook has seen that result yet.
func (c *Call) Execute(ctx context.Context) *sdk.Result { return c.mode.execute(ctx, c) }

// invoke hands the call to the tool's executor, and turns whatever comes back into a result.
func (c *Call) invoke(ctx context.Context) (res *sdk.Result) {
	ctx, scope := c.enter(ctx, nil)
	defer scope.call.FollowProgress(ctx, c.tool.Package)()
	res, err := c.tool.executor.Execute(ctx, &wire.ToolCall{
		Origin: c.req.Caller.Origin(), Id: c.req.ID, Name: c.req.Name, Arguments: c.sent.GetArguments(),
	})
	defer func() { maskResult(res, c.toolMasker()) }()

	callErr, unanswered := errors.AsType[*failure.CallError](err)
	switch {
	case unanswered:
		// A protocol error can hold the package's own words, which hooks must see just as they see a result.
		if ctx.Err() != nil && callErr.Reason != failure.Refused && callErr.Reason != failure.TooLarge {
			c.progress = abandoned
		}
		return c.tool.unanswered(callErr, scope.call.Effects())
	case err != nil && ctx.Err() != nil: // A tool in the host's own process has obeyed a cancellation.
		c.progress = abandoned
		return c.tool.unanswered(&failure.CallError{Reason: failure.Cancelled, Sent: true, Err: context.Cause(ctx)}, nil)
	case err != nil:
		res = sdk.ErrorResult(sdk.KindRecoverable, "%v", err)
	}
	return c.accept(res)
}

// accept takes from a tool's result whatever the tool has no right to say, and refuses a malformed result.
func (c *Call) accept(res *sdk.Result) *sdk.Result {
	// A package may not choose an error kind that speaks for the host. A forged denial would claim that nothing ran.
	if c.tool.Package != "" && res.ErrorKind != sdk.KindFatal {
		res.ErrorKind = ""
	}
	// Media types are masked now, because the error below quotes part of one, and part of a secret cannot be masked.
	for i, a := range res.Attachments {
		res.Attachments[i].MediaType = c.pipeline.Vault.Mask(a.MediaType)
	}
	if err := normalize(res); err != nil {
		kind := sdk.KindProviderFailure
		if !c.tool.safeToRepeat() {
			kind = sdk.KindOutcomeUnknown
		}
		return sdk.ErrorResult(kind, "%s ran, but its result is malformed: %v", c.req.Name, err)
	}
	return res
}

// unanswered returns the result of a call to t that got no answer, after it had begun these effects.
func (t *Tool) unanswered(e *failure.CallError, effects []string) *sdk.Result {
	switch {
	case e.Reason == failure.TooLarge && e.Sent:
		return sdk.ErrorResult(sdk.KindRecoverable, "%s ran, but its result is too large: %v", t.Name, e)
	case e.Reason == failure.TooLarge:
		return sdk.ErrorResult(sdk.KindRecoverable, "%s did not run: %v", t.Name, e)
	case e.Sent && !t.safeToRepeat():
		return OutcomeUnknown(t.Name, e, effects)
	case e.Reason == failure.Overran, e.Reason == failure.Cancelled:
		return stopped(e, t.Name+" did not finish")
	default:
		return sdk.ErrorResult(sdk.KindProviderFailure, "%s failed in package %s: %v", t.Name, t.Package, e)
	}
}

// OutcomeUnknown returns the result of a call that may have had effects and never answered. The result warns
// of effects even if none is listed, since the host does not see what a program does with its grants.
func OutcomeUnknown(tool string, why error, effects []string) *sdk.Result {
	var logged string
	if len(effects) > 0 {
		logged = " These effects had begun: " + strings.Join(effects, "; ") + "."
	}
	return sdk.ErrorResult(sdk.KindOutcomeUnknown,
		"%s started but gave no answer: %v. It may have had effects: check before calling it again.%s", tool, why, logged)
}

// normalize makes a result from a tool or a hook keep the promises that [sdk.Result] documents.
func normalize(res *sdk.Result) error {
	if !utf8.ValidString(res.Content) { // ValidString is many times faster than ToValidUTF8 on valid text.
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
