// Package model is the binding through which a package asks the composition's model.
package model

import (
	"context"
	"errors"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

const purpose = "binding"

// Kind is the model binding. The model and the budget are those of the run that a use comes with.
var Kind = binding.Kind{
	Name: "model",
	Grant: func(env *binding.Env) (any, bool) {
		return env.File.Agent().Model.MaxTokens, env.Package.Grants.Model
	},
	Open: func(env *binding.Env) (binding.Service, error) {
		return &service{by: env.Package.Manifest.ID, maxTokens: env.File.Agent().Model.MaxTokens}, nil
	},
}

type service struct {
	by        string
	maxTokens int // zero leaves it to the provider
}

func (s *service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	if use.Op != "complete" {
		return nil, use.Unknown()
	}
	req, err := s.request(use)
	if err != nil {
		return nil, err
	}
	client := use.Call.Model
	if _, err := client.Provider(); err != nil {
		return nil, binding.Unavailable("%v", err)
	}
	if err := use.Spend(); err != nil {
		return nil, err
	}
	use.Record("")
	if err := use.Call.Depart(ctx); err != nil {
		return nil, err
	}
	reply, err := client.Complete(ctx, req, llm.Observer{OnFailure: func(e journal.LLMFailed) {
		// A server's message may quote the package's prompt, which the log never holds.
		e.CallID, e.Package, e.Message = use.Call.ID, s.by, ""
		use.Call.Run.Log(e)
	}})
	if errors.Is(err, llm.ErrBudget) {
		return nil, binding.Deny("%v (agent.tokenBudget)", err)
	} else if err != nil {
		return nil, err
	}
	use.Call.Run.Log(journal.LLMCompleted{
		Purpose: purpose, CallID: use.Call.ID, Package: s.by,
		Stop: reply.Stop, Usage: reply.Usage, Micros: reply.Took.Microseconds(),
	})
	return &wire.Completion{
		Text: []byte(reply.Text), Tokens: int64(reply.Usage.Total()),
		CutOff: reply.Stop == model.StopMaxTokens, Refused: reply.Stop == model.StopRefusal,
	}, nil
}

func (s *service) request(use *binding.Use) (*model.Request, error) {
	var p wire.Prompt
	if err := use.Decode(&p); err != nil {
		return nil, err
	}
	text := strings.ToValidUTF8(string(p.GetText()), "\uFFFD")
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the prompt has no text")
	}
	if p.GetMaxTokens() < 0 {
		return nil, errors.New("the prompt's MaxTokens is negative; zero leaves it to the composition")
	}
	limit := int(min(p.GetMaxTokens(), math.MaxInt32))
	if s.maxTokens > 0 && (limit == 0 || limit > s.maxTokens) {
		limit = s.maxTokens
	}
	return &model.Request{
		Purpose: purpose, System: strings.ToValidUTF8(string(p.GetSystem()), "\uFFFD"), MaxTokens: limit,
		Messages: []model.Message{{Message: sdk.Message{Role: sdk.RoleUser, Text: text}}},
	}, nil
}

func (s *service) Close() {}
