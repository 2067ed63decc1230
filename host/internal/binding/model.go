package binding

import (
	"context"
	"errors"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

const modelPurpose = "binding"

// Model is the binding through which a package asks the composition's model. A request uses the model and the
// token budget of the run that it comes from.
var Model = Kind{
	Name: "model",
	Grant: func(env *Env) (any, bool) {
		return env.File.Agent().Model.MaxTokens, env.Package.Grants.Model
	},
	Open: func(env *Env) (Service, error) {
		return &modelService{maxTokens: env.File.Agent().Model.MaxTokens}, nil
	},
}

type modelService struct {
	// maxTokens limits the length of a reply. Zero leaves the limit to the provider.
	maxTokens int
}

func (s *modelService) Serve(ctx context.Context, use *Use) (proto.Message, error) {
	if use.Op != "complete" {
		return nil, use.Unknown()
	}
	req, err := s.request(use)
	if err != nil {
		return nil, err
	}
	client := use.Call.Model
	if _, err := client.Provider(); err != nil {
		return nil, Unavailable("%v", err)
	}
	if err := use.Spend(); err != nil {
		return nil, err
	}
	use.Record("")
	if err := use.Call.Depart(ctx); err != nil {
		return nil, err
	}
	reply, err := client.Complete(ctx, req, llm.Observer{OnFailure: func(e journal.LLMFailed) {
		// The provider's error message is dropped because it may quote the package's prompt, which the log
		// never holds.
		e.CallID, e.Package, e.Message = use.Call.ID, use.set.id, ""
		use.Call.Run.Log(e)
	}})
	if errors.Is(err, llm.ErrBudget) {
		return nil, Deny("%v (agent.tokenBudget)", err)
	} else if err != nil {
		return nil, err
	}
	use.Call.Run.Log(journal.LLMCompleted{
		Purpose: modelPurpose, CallID: use.Call.ID, Package: use.set.id,
		Stop: reply.Stop, Usage: reply.Usage, Micros: reply.Took.Microseconds(),
	})
	return &wire.Completion{
		Text: []byte(reply.Text), Tokens: int64(reply.Usage.Total()),
		CutOff: reply.Stop == model.StopMaxTokens, Refused: reply.Stop == model.StopRefusal,
	}, nil
}

func (s *modelService) request(use *Use) (*model.Request, error) {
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
		Purpose: modelPurpose, System: strings.ToValidUTF8(string(p.GetSystem()), "\uFFFD"), MaxTokens: limit,
		Messages: []model.Message{{Message: sdk.Message{Role: sdk.RoleUser, Text: text}}},
	}, nil
}

func (s *modelService) Close() {}
