package main

import (
	"context"
	"encoding/json"
	"os/exec"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// stockPlugin tells go-plugin to hand the benchmark the bare gRPC connection to stockecho.
type stockPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	plugin.GRPCPlugin
}

func (stockPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

// A stockClient is the host's side of a running plugin that uses go-plugin unmodified.
type stockClient struct {
	process *plugin.Client
	conn    *grpc.ClientConn
}

// startStock starts the stockecho program. If secure is not nil, go-plugin checks the program's checksum
// first, and the two sides use mutual TLS.
func startStock(program string, secure *plugin.SecureConfig) (*stockClient, error) {
	process := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "STOCK_PLUGIN", MagicCookieValue: "echo"},
		Plugins:         plugin.PluginSet{"echo": stockPlugin{}}, AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd: exec.Command(program), SecureConfig: secure, AutoMTLS: secure != nil, Logger: hclog.NewNullLogger(),
	})
	var conn any
	protocol, err := process.Client()
	if err == nil {
		conn, err = protocol.Dispense("echo")
	}
	if err != nil {
		process.Kill()
		return nil, err
	}
	return &stockClient{process: process, conn: conn.(*grpc.ClientConn)}, nil
}

// echo sends a message to the plugin's tool, and returns the text that comes back.
func (c *stockClient) echo(ctx context.Context, m message) (string, error) {
	var (
		reply wrapperspb.BytesValue
		res   struct {
			Content string `json:"content"`
		}
	)
	if err := c.conn.Invoke(ctx, "/Tools/Echo", wrapperspb.Bytes(m.arguments), &reply); err != nil {
		return "", err
	}
	err := json.Unmarshal(reply.GetValue(), &res)
	return res.Content, err
}

// Close stops the plugin.
func (c *stockClient) Close() error {
	c.process.Kill()
	return nil
}
