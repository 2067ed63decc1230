// Package script is a stand-in for a model, for demos and tests: it plays replies from a YAML file, whatever
// it is asked. The file's format is in docs/agent.md.
package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
)

// New is the [model.Factory] for a scripted model. It reads the file that config.Script names.
func New(config model.Config) (model.Provider, error) {
	if config.Script == "" {
		return nil, errors.New("the scripted model has no file of replies: set agent.model.script")
	}
	s, err := composition.LoadScript(config.Script)
	if err != nil {
		return nil, err
	}
	p := &player{file: config.Script, steps: map[string][]turn{"": turnsOf(s.Replies)}, purposes: s.Purposes, asked: map[request]int{}}
	for name, replies := range s.Agents {
		p.steps[name] = turnsOf(replies)
	}
	return p, nil
}

// A player is the scripted provider. It chooses a step's reply by the session's turn, which is in the log, so
// another process carries on where this one stopped. It counts requests itself only to play scripted errors,
// and replies for other purposes such as summaries.
type player struct {
	file string
	// steps holds each agent's turns by the agent's name, which is "" for the top-level agent.
	steps    map[string][]turn
	purposes map[string][]composition.ScriptedReply

	mu    sync.Mutex
	asked map[request]int
}

type request struct {
	purpose, agent string
	turn           int
}

// A turn holds what successive attempts at one step get: any errors, and then a reply. A script's last turn
// may have only errors.
type turn []composition.ScriptedReply

func turnsOf(replies []composition.ScriptedReply) []turn {
	var turns []turn
	first := 0
	for i, r := range replies {
		if r.Error == "" || i == len(replies)-1 {
			turns = append(turns, replies[first:i+1])
			first = i + 1
		}
	}
	return turns
}

func (p *player) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	r, err := p.choose(req)
	if err != nil {
		return nil, err
	}
	if err := stream(ctx, r, onDelta); err != nil {
		return nil, err
	}
	if r.Error != "" {
		return nil, &model.Error{Kind: model.ErrorKind(r.ErrorKind), Message: fmt.Sprintf("%s (scripted at %v)", r.Error, r.Position)}
	}

	reply := &model.Reply{Text: r.Text, Stop: model.StopEnd}
	for i, c := range r.Calls {
		reply.Stop = model.StopToolUse
		reply.Calls = append(reply.Calls, model.Call{
			ID: fmt.Sprintf("script_%d_%d", req.Turn+1, i+1), Name: c.Tool, Arguments: c.Arguments,
			CutOff: model.Stop(r.Stop) == model.StopMaxTokens && i == len(r.Calls)-1,
		})
	}
	reply.Stop = cmp.Or(model.Stop(r.Stop), reply.Stop)
	return reply, nil
}

func (p *player) choose(req *model.Request) (composition.ScriptedReply, error) {
	steps, where := p.steps[req.Agent], p.file
	if req.Agent != "" {
		where = "agents." + req.Agent + " in " + p.file
	}
	switch {
	case req.Purpose != "" && len(p.purposes[req.Purpose]) == 0:
		return composition.ScriptedReply{Text: fmt.Sprintf("[The model is scripted, and its script has no %s reply.]", req.Purpose)}, nil
	case req.Purpose != "":
		return p.next(request{purpose: req.Purpose}, p.purposes[req.Purpose]), nil
	case req.Turn < 0 || req.Turn >= len(steps):
		return composition.ScriptedReply{}, &model.Error{Kind: model.Permanent, Message: fmt.Sprintf(
			"the script has run out: the session needs reply %d, and %s has %d. Add one, or begin a new session",
			req.Turn+1, where, len(steps))}
	}
	return p.next(request{agent: req.Agent, turn: req.Turn}, steps[req.Turn]), nil
}

// next returns the next of the replies for this request, and keeps returning the last one once they run out.
func (p *player) next(key request, replies []composition.ScriptedReply) composition.ScriptedReply {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := p.asked[key]
	if n < len(replies)-1 {
		p.asked[key]++
	}
	return replies[n]
}
