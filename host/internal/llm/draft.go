package llm

import (
	"errors"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

const (
	// maxMends bounds the mends that one request may add, in case a server finds a new fault in every attempt. It is
	// high because a server names one tool at a time, and a package may bring many with the same fault.
	maxMends = 32
	// Nudge is the message that answers an empty reply. A model that has decided that it is done decides so again
	// when it is sent the same request. MaxNudges bounds how many are sent in a row.
	Nudge     = "Your reply was empty. Go on with the task or, if it is done, give your answer."
	MaxNudges = 2
	// Empty is the kind of failure of a request outside the conversation to which the model said nothing.
	Empty model.ErrorKind = "empty"
	// NoThinking names the one mend that the host applies itself, for a server that takes back no native data.
	NoThinking = "no_thinking"
)

// IsEmpty reports whether a reply has neither text nor a call. It may have thinking.
func IsEmpty(text string, calls []model.Call) bool {
	return strings.TrimSpace(text) == "" && len(calls) == 0
}

// KindOf returns the kind of the [model.Error] in err, or "" if there is none.
func KindOf(err error) model.ErrorKind {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure.Kind
	}
	return ""
}

// Refused reports whether err says that the API refused what a request held, so that another request may succeed.
func Refused(err error) bool {
	return slices.Contains([]model.ErrorKind{model.TooLong, model.BadReplay, model.Rejected}, KindOf(err))
}

// A draft is the copy of a request that changes from one attempt to the next.
type draft struct {
	model.Request
	mended, nudged int
}

func (c *Client) newDraft(req *model.Request) *draft {
	d := &draft{Request: *req}
	d.Mends = c.Memory.of(c.Target)
	if d.Mends.Has(NoThinking) {
		d.Messages = slices.Clone(d.Messages)
		for i := range d.Messages {
			d.Messages[i].Native = nil
		}
	}
	return d
}

// lacks reports whether mend is a mend, and one that the request does not have yet.
func (d *draft) lacks(mend model.Mend) bool {
	return mend.Name != "" && !slices.Contains(d.Mends, mend)
}

// newMends returns the mends that this request's own refusals have added.
func (d *draft) newMends() model.Mends { return d.Mends[len(d.Mends)-d.mended:] }

// change makes the change that a failure calls for, and reports false if there is none left to make.
func (d *draft) change(failure *model.Error) bool {
	switch {
	case d.lacks(failure.Mend) && d.mended < maxMends:
		d.Mends = append(d.Mends, failure.Mend)
		d.mended++
	case failure.Kind == Empty && d.nudged < MaxNudges:
		d.Messages = append(slices.Clip(d.Messages), model.Message{Message: sdk.Message{Role: sdk.RoleUser, Text: Nudge}})
		d.nudged++
	default:
		return false
	}
	return true
}
