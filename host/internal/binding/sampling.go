package binding

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// Sample answers a wrapped server's request for sampling with the model of the run that this call belongs to. As
// with the model binding, the request is logged, and spends one sub-request and the run's tokens.
func (c *Call) Sample(ctx context.Context, m caller.Message) (json.RawMessage, error) {
	req, err := samplingRequest(m.Params)
	if err != nil {
		return nil, err
	}
	req.MaxTokens = withinLimit(req.MaxTokens, c.Model.MaxTokens)
	if _, err := c.Model.Provider(); err != nil {
		return nil, err
	}
	if err := c.spend(); err != nil {
		return nil, err
	}
	c.Run.Log(journal.BindingUsed{CallID: c.ID, Package: m.Package, Operation: m.Method})
	reply, err := c.complete(ctx, m.Package, req)
	if err != nil {
		return nil, err
	}
	if reply.Stop == model.StopRefusal {
		return nil, errors.New("the model refused to answer")
	}
	stop := "endTurn"
	if reply.Stop == model.StopMaxTokens {
		stop = "maxTokens"
	}
	return text.JSON(struct {
		Role       sdk.Role      `json:"role"`
		Content    samplingBlock `json:"content"`
		Model      string        `json:"model"`
		StopReason string        `json:"stopReason"`
	}{sdk.RoleAssistant, samplingBlock{Type: "text", Text: reply.Text}, c.Model.Name, stop})
}

type samplingBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// samplingContent is the content of a message, which MCP lets be one block or a list of them.
type samplingContent []samplingBlock

func (c *samplingContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]samplingBlock)(c))
}

// samplingRequest converts the params of MCP's sampling/createMessage. It refuses what it would otherwise have to
// drop from the conversation, and ignores what MCP calls hints, such as the temperature.
func samplingRequest(params json.RawMessage) (*model.Request, error) {
	var p struct {
		SystemPrompt string
		MaxTokens    int
		Tools        []json.RawMessage
		Messages     []struct {
			Role    sdk.Role
			Content samplingContent
		}
	}
	switch err := json.Unmarshal(params, &p); {
	case err != nil:
		return nil, fmt.Errorf("the request for sampling is malformed: %w", err)
	case len(p.Tools) > 0:
		return nil, errors.New("the host does not sample with tools")
	case len(p.Messages) == 0 || p.Messages[0].Role != sdk.RoleUser || p.MaxTokens < 0:
		return nil, errors.New("a request for sampling must begin with a user's message, and its maxTokens cannot be negative")
	}
	req := &model.Request{Purpose: modelPurpose, System: p.SystemPrompt, MaxTokens: p.MaxTokens}
	for _, m := range p.Messages {
		if m.Role != sdk.RoleUser && m.Role != sdk.RoleAssistant {
			return nil, fmt.Errorf("a message for sampling has the role %.40q, not user or assistant", m.Role)
		}
		var parts []string
		for _, block := range m.Content {
			if block.Type != "text" {
				return nil, fmt.Errorf("the host samples only text, not %.40q", block.Type)
			}
			parts = append(parts, block.Text)
		}
		req.Messages = append(req.Messages, model.Message{Message: sdk.Message{Role: m.Role, Text: strings.Join(parts, "\n\n")}})
	}
	return req, nil
}
