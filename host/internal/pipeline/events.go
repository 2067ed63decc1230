package pipeline

import (
	"cmp"
	"errors"

	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A verdict is the value of tools/pre-execute.
type verdict struct {
	Denied bool   `json:"denied"`
	Reason string `json:"reason,omitempty"`
	by     string
}

var preExecute = waterfall.Event[verdict]{
	Name: manifest.EventPreExecute,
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
		return verdict{Denied: true, Reason: text.Cut(cmp.Or(after.Reason, "no reason given"), waterfall.MaxMessage), by: by}, nil
	},
}

// An outcome is the value of tools/post-execute.
type outcome struct {
	Result *sdk.Result `json:"result"`
}

var postExecute = waterfall.Event[outcome]{
	Name: manifest.EventPostExecute,
	Accept: func(before outcome, replacement []byte, _ string) (outcome, error) {
		after, err := waterfall.Decode[outcome](replacement)
		was, res := before.Result, after.Result
		switch {
		case err != nil:
			return before, err
		case res == nil:
			return before, errors.New(`it has no "result"`)
		case was.IsError && !res.IsError:
			return before, errors.New("a hook may not make an error a success")
		case was.IsError && was.ErrorKind != sdk.KindRecoverable:
			res.ErrorKind = was.ErrorKind // callers act on these kinds, so a hook cannot soften them
		case res.ErrorKind != sdk.KindFatal: // the other kinds would say that the call did not run
			res.ErrorKind = ""
		}
		return after, normalize(res)
	},
}
