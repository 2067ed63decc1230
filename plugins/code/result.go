package code

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/plugins/internal/engine"
	"github.com/frockhost/frockhost/sdk"
)

// maxRemark bounds the bytes logged of a text attachment that a tool returned along with its JSON value.
const maxRemark = 512

func (b *toolbox) value(result *sdk.Result) (goja.Value, error) {
	if result.IsJSON {
		return b.script.engine.FromJSON([]byte(result.Content))
	}
	return b.vm.ToValue(strings.ToValidUTF8(result.Content, "\uFFFD")), nil
}

// valueAlone converts a tool's result into the value that tools.NAME() gives a script. If the result has
// attachments, its content may be only their caption, which a script must not take for the data. So the script gets
// an error that carries both. The exception is a JSON value with text attachments: the value is the data, and the
// text is a remark on it.
func (b *toolbox) valueAlone(ctx context.Context, name string, result *sdk.Result) (goja.Value, error) {
	if len(result.Attachments) == 0 {
		return b.value(result)
	}
	remedy := fmt.Sprintf("tools.%s.withAttachments(input) gives {value, attachments}", strings.ReplaceAll(name, "-", "_"))
	if result.IsJSON && !slices.ContainsFunc(result.Attachments, isNotText) {
		if !b.noted[name] {
			b.noted[name] = true
			remark := clip(ctx, string(result.Attachments[0].Data), maxRemark)
			b.script.logs.add(ctx, "warn", fmt.Sprintf("%s gave text beside its value, and %s. The first text is: %s", name, remedy, remark))
		}
		return b.value(result)
	}
	whole, err := b.whole(ctx, name, result)
	if err != nil {
		return nil, err
	}
	return whole, &engine.Error{Kind: string(sdk.KindRecoverable), Message: fmt.Sprintf(
		"%s succeeded, but its result has attachments (%s) that its value would leave out; %s, and this error has both too",
		name, mediaTypes(result.Attachments), remedy)}
}

func isNotText(a sdk.Attachment) bool { return !strings.HasPrefix(a.MediaType, "text/plain") }

func mediaTypes(attachments []sdk.Attachment) string {
	types := make([]string, len(attachments))
	for i, a := range attachments {
		types[i] = a.MediaType
	}
	return strings.Join(slices.Compact(types), ", ")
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
