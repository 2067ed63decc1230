package mcpserver

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
)

// A prompt is one of a wrapped server's prompts, as it was pinned.
type prompt struct {
	name       string // name is the one that clients use.
	descriptor object // descriptor has the server's own name for the prompt.
	server     *host.Server
}

// promptsOf returns the prompts of all servers, each named with its package's prefix.
func promptsOf(servers []host.Server) (prompts []prompt) {
	for i, s := range servers {
		if s.PromptTool == "" {
			continue
		}
		for _, raw := range s.Prompts {
			p := prompt{descriptor: parseObject(raw), server: &servers[i]}
			p.name = s.Prefix + p.descriptor.text("name")
			prompts = append(prompts, p)
		}
	}
	return prompts
}

func (c *catalog) prompt(name string) (prompt, error) {
	i := slices.IndexFunc(c.prompts, func(p prompt) bool { return p.name == name })
	if i < 0 {
		return prompt{}, invalidParams("there is no prompt named %.80q", name)
	}
	return c.prompts[i], nil
}

func (x *exchange) listPrompts(context.Context) (mcp.Result, error) {
	listed := []object{}
	for _, p := range x.refresh().prompts {
		listed = append(listed, p.descriptor.with("name", p.name))
	}
	return x.cacheable(object{"prompts": encode(listed)}), nil
}

func (x *exchange) getPrompt(ctx context.Context) (mcp.Result, error) {
	p, err := x.catalog.Load().prompt(x.name)
	if err != nil {
		return nil, err
	}
	res := x.consult(ctx, p.server.PromptTool, query{Name: p.descriptor.text("name")})
	members, err := originalOrFailure(res)
	if err != nil {
		return nil, err
	}
	if members == nil {
		// Hooks do not see who says what, so all that they left is given as the user's words.
		var messages []*mcp.PromptMessage
		for _, block := range contentOf(res) {
			messages = append(messages, &mcp.PromptMessage{Role: "user", Content: block})
		}
		members = object{"messages": encode(messages)}
	}
	return x.complete(members), nil
}

// A partial is an argument of a prompt or of a resource template that the user has begun to type.
type partial struct {
	Argument mcp.CompleteParamsArgument `json:"argument"`
	Context  *mcp.CompleteContext       `json:"context,omitempty"`
}

// suggest answers completion/complete.
func (x *exchange) suggest(ctx context.Context, params *mcp.CompleteParams) (mcp.Result, error) {
	var from *host.Server
	var tool string
	q := query{Complete: &partial{params.Argument, params.Context}}
	switch {
	case params.Ref == nil:
		return nil, invalidParams("the request has no ref")
	case params.Ref.Type == "ref/prompt":
		p, err := x.catalog.Load().prompt(params.Ref.Name)
		if err != nil {
			return nil, err
		}
		from, tool, q.Name = p.server, p.server.PromptTool, p.descriptor.text("name")
	default:
		at, err := x.locate(ctx, params.Ref.URI)
		if err != nil {
			return nil, err
		}
		from, tool, q.URI = at.server, at.server.ResourceTool, at.uri
	}
	members := object{}
	if from.Completions {
		var err error
		members, err = document(x.consult(ctx, tool, q))
		if err != nil {
			return nil, err
		}
	}
	if members["completion"] == nil {
		members = object{"completion": []byte(`{"values":[]}`)}
	}
	return x.complete(members), nil
}
