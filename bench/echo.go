package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// echoes starts the echo plugin and the MCP echo server. Each operation sends size bytes of text.
func echoes(ctx context.Context, l *lab, size int) (ours, peer operation, err error) {
	text := strings.Repeat("some text ", size/10+1)[:size]
	args := json.RawMessage(`{"text":"` + text + `"}`)
	if ours, err = pluginEcho(ctx, l, args, text); err != nil {
		return nil, nil, err
	}
	peer, err = mcpEcho(ctx, l, args, text)
	return ours, peer, err
}

func pluginEcho(ctx context.Context, l *lab, args json.RawMessage, want string) (operation, error) {
	r, err := l.begin(ctx, "echo")
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		res, err := r.Call(ctx, "echo", args)
		if err == nil && res.Content != want {
			return fmt.Errorf("the plugin answered %.200q", res.Content)
		}
		return err
	}, nil
}

func mcpEcho(ctx context.Context, l *lab, args json.RawMessage, want string) (operation, error) {
	program, err := l.build(ctx, "mcpecho")
	if err != nil {
		return nil, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "v1.0.0"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: exec.Command(program)}, nil)
	if err != nil {
		return nil, err
	}
	l.onClose(session.Close)
	return func(ctx context.Context) error {
		res, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "echo", Arguments: args})
		if err != nil {
			return err
		}
		var got string
		for _, content := range res.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				got += text.Text
			}
		}
		if got != want {
			return fmt.Errorf("the MCP server answered %.200q", got)
		}
		return nil
	}, nil
}
