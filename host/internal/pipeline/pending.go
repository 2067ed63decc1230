package pipeline

import (
	"context"
	"sync/atomic"
)

// A Pending is a call that waits for approval. Through it an [Approver] learns more of the call, or answers for later
// calls too. A question about a milestone has a nil Pending, on which every method works and does nothing.
type Pending struct {
	call    *Call
	shown   atomic.Pointer[Edit] // The edit that the approver was last given.
	settled atomic.Bool          // A standing answer has decided the question.
}

// Edit returns the edit that the call would make now, or nil if none can be shown.
func (p *Pending) Edit(ctx context.Context) *Edit {
	if p == nil {
		return nil
	}
	edit := p.call.preview(ctx)
	p.shown.Store(edit)
	return edit
}

// CanAllowTool reports whether a standing answer can cover the call.
func (p *Pending) CanAllowTool() bool { return p != nil && p.call.byModelOrScript() }

// AllowTool allows the call's tool for the rest of the session, if a standing answer can cover the call.
func (p *Pending) AllowTool() {
	if p.CanAllowTool() {
		p.call.pipeline.Standing.add(p.call.req.ID, p.call.tool, p.call.pipeline.Responder)
	}
}

// Settled reports whether a standing answer allows the call.
func (p *Pending) Settled(ctx context.Context) bool {
	if !p.CanAllowTool() || !p.call.pipeline.Standing.allows(ctx, p.call.tool) {
		return false
	}
	p.settled.Store(true)
	return true
}

func (p *Pending) wasSettled() bool { return p != nil && p.settled.Load() }

// outdated reports whether the approver was shown an edit that the call would no longer make.
func (p *Pending) outdated(ctx context.Context) bool {
	shown := p.shown.Load()
	return shown != nil && !p.call.stillMakes(ctx, shown)
}
