package history

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

const (
	// maxText bounds the bytes that one reply or tool result adds to the conversation. The log may hold a
	// longer text.
	maxText = 256 << 10
	// MaxInput bounds the bytes of a user's message.
	MaxInput = 4 << 20
)

func capText(s string) string  { return capTo(s, maxText) }
func capInput(s string) string { return capTo(s, MaxInput) }

func capTo(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	kept := text.Cut(s, limit)
	return fmt.Sprintf("%s\n[cut: %d more bytes]", kept, len(s)-len(kept))
}

// repairCall returns a call that a model API will accept in a later request, however malformed the name and
// arguments that the model wrote. The call's result tells the model what was wrong with the original.
func repairCall(c model.Call) sdk.Call {
	call := sdk.Call{ID: c.ID, Name: c.Name, Arguments: []byte("{}")}
	if !manifest.ValidToolName(c.Name) {
		call.Name = "unknown_tool"
	}
	args := jsontext.Value(strings.TrimSpace(c.Arguments))
	if !c.CutOff && len(args) <= MaxInput && args.Kind() == '{' && Embeddable(args) && args.Compact() == nil {
		call.Arguments = []byte(args)
	}
	return call
}

// Embeddable reports whether v is valid JSON, and shallow enough to stay within the decoder's limit on nesting
// when it is put inside a log event or a request.
func Embeddable(v []byte) bool {
	const room = 32
	return jsontext.Value(v).IsValid() &&
		jsontext.Value(slices.Concat(bytes.Repeat([]byte("["), room), v, bytes.Repeat([]byte("]"), room))).IsValid()
}

// repairNative returns a reply's provider-specific data, such as signed thinking, as compact JSON, or nil if it
// cannot be sent back. With nil, the provider rebuilds the message from its text and calls.
func repairNative(n *model.Native) *model.Native {
	if n == nil || n.Provider == "" {
		return nil
	}
	data := jsontext.Value(slices.Clone(n.Data))
	if !Embeddable(data) || data.Compact() != nil {
		return nil
	}
	return &model.Native{Provider: n.Provider, Data: []byte(data), Masked: n.Masked}
}

func repairResult(r *sdk.Result) *sdk.Result {
	out := cmp.Or(r, sdk.ErrorResult(sdk.KindOutcomeUnknown, "the log has no result for this call"))
	if content := capText(out.Content); content != out.Content {
		out.Content, out.IsJSON = content, false
	}
	return out
}
