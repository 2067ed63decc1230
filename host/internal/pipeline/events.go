package pipeline

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A verdict is the value that tools/pre-execute hooks pass on. by is the id of the package that denied the call.
type verdict struct {
	ReadOnly bool   `json:"readOnly,omitzero"`
	Denied   bool   `json:"denied"`
	Reason   string `json:"reason,omitempty"`
	by       string
}

var preExecute = waterfall.Event[verdict]{
	Name:   manifest.EventPreExecute,
	Change: verdictChange,
	Encode: waterfall.JSON[verdict],
	Accept: func(before verdict, replacement []byte, by string) (verdict, error) {
		after, err := waterfall.Decode[struct {
			Denied *bool  `json:"denied"`
			Reason string `json:"reason"`
		}](replacement)
		switch {
		case err != nil:
			return before, err
		case after.Denied == nil:
			return before, errors.New(`it has no "denied"`)
		case before.Denied && !*after.Denied:
			return before, errors.New("a hook may not lift a denial")
		case before.Denied || !*after.Denied:
			return before, nil
		}
		return verdict{ReadOnly: before.ReadOnly, Denied: true, Reason: text.Cut(cmp.Or(after.Reason, "no reason given"), failure.MaxMessage), by: by}, nil
	},
}

var postExecute = waterfall.Event[*sdk.Result]{
	Name:   manifest.EventPostExecute,
	Change: resultChange,
	Mask:   maskResult,
	Encode: func(res *sdk.Result) ([]byte, error) { return proto.Marshal(wire.EncodeResult(res)) },
	Accept: func(was *sdk.Result, replacement []byte, _ string) (*sdk.Result, error) {
		var decoded wire.ToolResult
		if err := wire.Decode(replacement, &decoded); err != nil {
			return was, err
		}
		res := wire.DecodeResult[sdk.Result](&decoded)
		switch {
		case was.IsError && !res.IsError:
			return was, errors.New("a hook may not make an error a success")
		case was.IsError && was.ErrorKind != sdk.KindRecoverable:
			res.ErrorKind = was.ErrorKind // Callers decide by the kind whether to try again, so a hook may not change it.
		case res.ErrorKind != sdk.KindFatal: // Any other kind would claim that the call did not run.
			res.ErrorKind = ""
		}
		return res, normalize(res)
	},
}

func verdictChange(before, after verdict) string {
	if after.Denied && !before.Denied {
		return "denied the call"
	}
	return ""
}

func resultChange(before, after *sdk.Result) string {
	change := fmt.Sprintf("%d to %d bytes", sizeOf(before), sizeOf(after))
	if after.IsError && !before.IsError {
		change += ", and made it an error"
	}
	return change
}
