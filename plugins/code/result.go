package code

import (
	"context"
	"errors"
	"strings"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/script"
	"github.com/frockhost/frockhost/plugins/internal/engine"
	"github.com/frockhost/frockhost/sdk"
)

func (b *toolbox) value(result *sdk.Result) (goja.Value, error) {
	if result.IsJSON {
		return b.script.engine.FromJSON([]byte(result.Content))
	}
	return b.vm.ToValue(strings.ToValidUTF8(result.Content, "\uFFFD")), nil
}

// valueAlone converts a tool's result into the value that tools.NAME() gives a script. If that would leave out
// attachments, the script gets an error that carries both.
func (b *toolbox) valueAlone(ctx context.Context, name string, result *sdk.Result) (goja.Value, error) {
	incomplete := script.CheckValueAlone(ctx, &b.script.logs, name, "withAttachments(input)", result)
	if incomplete == nil {
		return b.value(result)
	}
	whole, err := b.whole(ctx, name, result)
	if err != nil {
		return nil, err
	}
	return whole, &engine.Error{Kind: string(sdk.KindRecoverable), Message: incomplete.Error()}
}

// whole gives a script the value and the attachments of a call to tools.NAME.withAttachments.
func (b *toolbox) whole(_ context.Context, _ string, result *sdk.Result) (goja.Value, error) {
	value, err := b.value(result)
	if err != nil {
		return nil, err
	}
	whole := b.vm.NewObject()
	return whole, errors.Join(whole.Set("value", value), b.attach(whole, result.Attachments))
}

// attach puts a tool result's attachments in the property `attachments` of the JavaScript object holder.
func (b *toolbox) attach(holder *goja.Object, attachments []sdk.Attachment) error {
	list := make([]any, len(attachments))
	for i, a := range attachments {
		data, err := b.vm.New(b.vm.Get("Uint8Array"), b.vm.ToValue(b.vm.NewArrayBuffer(a.Data)))
		if err != nil {
			return err
		}
		item := b.vm.NewObject()
		if err := errors.Join(item.Set("mediaType", a.MediaType), item.Set("data", data)); err != nil {
			return err
		}
		list[i] = item
	}
	return holder.Set("attachments", b.vm.NewArray(list...))
}
