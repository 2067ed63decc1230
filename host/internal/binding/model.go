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
	if _, err := use.Call.Model.Provider(); err != nil {
		return nil, Unavailable("%v", err)
	}
	if err := use.Spend(); err != nil {
		return nil, err
	}
	use.Record("")
	reply, err := use.Call.complete(ctx, use.set.id, req)
	if err != nil {
		return nil, err
	}
	return &wire.Completion{
		Text: []byte(reply.Text), Tokens: int64(reply.Usage.Total()),
		CutOff: reply.Stop == model.StopMaxTokens, Refused: reply.Stop == model.StopRefusal,
	}, nil
}

// complete asks the run's model on behalf of the package whose id is given, and logs what that cost.
func (c *Call) complete(ctx context.Context, id string, req *model.Request) (*llm.Answer, error) {
	if err := c.Depart(ctx); err != nil {
		return nil, err
	}
	reply, err := c.Model.Complete(ctx, req, llm.Observer{OnFailure: func(e journal.LLMFailed) {
		// The provider's error message is dropped because it may quote the package's prompt, which the log
		// never holds.
		e.CallID, e.Package, e.Message = c.ID, id, ""
		c.Run.Log(e)
	}})
	if errors.Is(err, llm.ErrBudget) {
		return nil, Deny("%v (agent.tokenBudget)", err)
	} else if err != nil {
		return nil, err
	}
	c.Run.Log(journal.LLMCompleted{
		Purpose: modelPurpose, CallID: c.ID, Package: id, Stop: reply.Stop, Usage: reply.Usage, Micros: reply.Took.Microseconds(),
	})
	return reply, nil
}

// withinLimit returns the most tokens that a reply may have, from what a package asks for and what the composition
// allows. Zero sets no limit.
func withinLimit(asked, allowed int) int {
	if allowed > 0 && (asked == 0 || asked > allowed) {
		return allowed
	}
	return asked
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
	limit := withinLimit(int(min(p.GetMaxTokens(), math.MaxInt32)), s.maxTokens)
	return &model.Request{
		Purpose: modelPurpose, System: strings.ToValidUTF8(string(p.GetSystem()), "\uFFFD"), MaxTokens: limit,
		Messages: []model.Message{{Message: sdk.Message{Role: sdk.RoleUser, Text: text}}},
	}, nil
}

func (s *modelService) Close() {}
