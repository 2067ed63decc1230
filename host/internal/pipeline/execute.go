package pipeline

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

const maxAttachments = 256

// execute runs the tool. answered reports that the result holds the tool's own words.
func (t *Tool) execute(ctx context.Context, on waterfall.Occasion) (res *sdk.Result, answered bool) {
	call := on.Call
	res, err := t.run(ctx, &wire.ToolCall{Origin: on.Origin, Id: call.GetId(), Name: call.GetName(), Arguments: call.GetArguments()})
	if failure, ok := errors.AsType[*instance.CallError](err); ok {
		// What a package says in a protocol error is as much its own as a result is.
		return t.unanswered(failure), failure.Reason == instance.Refused || failure.Reason == instance.TooLarge
	}
	if err != nil && ctx.Err() != nil { // a tool of the host's process, which heeded the cancellation
		return t.unanswered(&instance.CallError{Reason: instance.Cancelled, Sent: true, Err: context.Cause(ctx)}), false
	} else if err != nil {
		res = sdk.ErrorResult(sdk.KindRecoverable, "%v", err)
	}
	// A package cannot speak for the host: a denial that it made up would say that nothing ran.
	if t.Package != "" && res.ErrorKind != sdk.KindFatal {
		res.ErrorKind = ""
	}
	if err := normalize(res); err != nil {
		return sdk.ErrorResult(sdk.KindProviderFailure, "%s ran, but its result is malformed: %v", t.Name, err), true
	}
	return res, true
}

func (t *Tool) unanswered(e *instance.CallError) *sdk.Result {
	switch {
	case e.Reason == instance.TooLarge && e.Sent:
		return sdk.ErrorResult(sdk.KindRecoverable, "%s ran, but its result is too large: %v", t.Name, e)
	case e.Reason == instance.TooLarge:
		return sdk.ErrorResult(sdk.KindRecoverable, "%s did not run: %v", t.Name, e)
	case e.Sent && !t.ReadOnly && !t.Idempotent:
		return sdk.ErrorResult(sdk.KindOutcomeUnknown,
			"%s started but gave no answer: %v. It may have had effects: check before calling it again.", t.Name, e)
	case e.Reason == instance.Overran, e.Reason == instance.Cancelled:
		return stopped(e, t.Name+" did not finish")
	default:
		return sdk.ErrorResult(sdk.KindProviderFailure, "%s failed in package %s: %v", t.Name, t.Package, e)
	}
}

// normalize makes a result from a tool or a hook keep the promises of [sdk.Result].
func normalize(res *sdk.Result) error {
	res.Content = strings.ToValidUTF8(res.Content, "\uFFFD")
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

// ResultOf converts a package's reply.
func ResultOf(r *wire.ToolResult) *sdk.Result {
	res := &sdk.Result{
		Content: string(r.GetContent()), IsJSON: r.GetIsJson(),
		IsError: r.GetIsError(), ErrorKind: sdk.ErrorKind(r.GetErrorKind()),
	}
	for _, a := range r.GetAttachments() {
		res.Attachments = append(res.Attachments, sdk.Attachment{MediaType: a.GetMediaType(), Data: a.GetData()})
	}
	return res
}
