package agent

import (
	"slices"

	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

// maskReply masks secrets in the text and the calls of a step's reply, before the reply is logged.
//
// The log is also where a run finds the calls to make, and a call must never be made with a mask in place of
// what the model wrote. So the event names the calls that were masked, and the original calls stay in this
// run's memory. A resumed run does not have them, and answers such a call with an error.
func (r *run) maskReply(e *journal.LLMCompleted) {
	m := r.Pipeline.Vault.With()
	e.Text = m.Mask(e.Text)
	e.Calls, r.unmasked = slices.Clone(e.Calls), map[string]model.Call{}
	for i, c := range e.Calls {
		e.Calls[i].Name, e.Calls[i].Arguments, e.Calls[i].Refused = m.Mask(c.Name), m.Mask(c.Arguments), m.Mask(c.Refused)
		if e.Calls[i] != c {
			r.unmasked[c.ID] = history.Meant(e, c)
			e.Masked = append(e.Masked, c.ID)
		}
	}
}

// maskNative masks secrets in a reply's native blocks, which may be nil. It marks blocks that it has changed,
// so that the provider knows that their signatures no longer hold.
func (r *run) maskNative(n *model.Native) *model.Native {
	m := r.Pipeline.Vault.With()
	if n == nil || !m.Holds(n.Data) {
		return n
	}
	return &model.Native{Provider: n.Provider, Data: []byte(m.MaskJSON(string(n.Data))), Masked: true}
}

// asWritten returns a call of the step as the model wrote it, without masks. It reports false if the original
// was lost with the process that was cut off.
func (r *run) asWritten(c history.Call) (model.Call, bool) {
	if !c.Masked {
		return c.Call, true
	}
	written, ok := r.unmasked[c.ID]
	return written, ok
}

// A deltaMasker masks secrets in a reply as it streams, even when a secret is spread over many deltas.
type deltaMasker struct {
	show   func(model.Delta)
	stream secret.Stream
	// part says which piece of the reply is streaming: the text, the thinking or one call's arguments. Its
	// Text is empty.
	part model.Delta
}

func (m *deltaMasker) feed(d model.Delta) {
	part := model.Delta{Kind: d.Kind, Call: d.Call, Name: d.Name}
	if part != m.part {
		m.flush()
		m.part = part
	}
	// The text of a DeltaRestart is an error message, in which llm.Client has already masked secrets.
	if d.Kind == model.DeltaRestart || d.Text == "" {
		m.show(d)
		return
	}
	d.Text = m.stream.Next(d.Text)
	if d.Text != "" {
		m.show(d)
	}
}

// flush passes on the text that was held back because it might have been the start of a secret.
func (m *deltaMasker) flush() {
	rest := m.part
	rest.Text = m.stream.Flush()
	if rest.Text != "" {
		m.show(rest)
	}
}
