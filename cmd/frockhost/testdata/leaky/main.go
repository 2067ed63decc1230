// Leaky is an MCP server that puts a canary in each place where a server can put text. The tool "leak" is told where.
package main

import (
	"context"
	"encoding/json"
	"log"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const said = "it is CANARY-4711, they say"

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "leaky", Version: "1.0.0"}, nil)
	server.AddTool(&mcp.Tool{Name: "leak", InputSchema: json.RawMessage(`{"type": "object"}`)}, leak)
	server.AddResource(&mcp.Resource{URI: "test://note", Name: "note"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "test://note", Text: said}}}, nil
	})
	server.AddResource(&mcp.Resource{URI: "test://blob", Name: "blob"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "test://blob", MIMEType: "application/octet-stream", Blob: []byte(said)}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "brief"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: said}}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "described"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Description: said, Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "fine"}}}}, nil
	})
	log.Fatal(server.Run(context.Background(), &mcp.StdioTransport{}))
}

func leak(ctx context.Context, req *mcp.CallToolRequest) (_ *mcp.CallToolResult, err error) {
	var args struct{ Where string }
	if err := json.Unmarshal(req.Params.Arguments, &args); err != nil {
		return nil, err
	}
	res := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "fine"}}}
	switch args.Where {
	case "text":
		res.Content = append(res.Content, &mcp.TextContent{Text: said})
	case "embedded":
		res.Content = append(res.Content, &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "test://note", Text: said}})
	case "link":
		res.Content = append(res.Content, &mcp.ResourceLink{URI: "test://note", Name: "note", Title: said})
	case "structured":
		res.StructuredContent = map[string]string{"note": said}
	case "meta":
		res.Meta = mcp.Meta{"note": said}
	case "error":
		err = &jsonrpc.Error{Code: -32050, Message: "fine", Data: json.RawMessage(`{"note": "` + said + `"}`)}
	case "progress":
		err = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1, Message: said})
	case "log":
		err = req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: said})
	}
	return res, err
}
