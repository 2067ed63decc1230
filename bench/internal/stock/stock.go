// Package stock is an echo tool on go-plugin as it comes: one unary gRPC method that carries JSON.
package stock

import (
	"context"
	"encoding/json"
	"os/exec"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const name = "echo"

var (
	handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "STOCK_PLUGIN", MagicCookieValue: name}
	plugins   = plugin.PluginSet{name: echoPlugin{}}
)

type result struct {
	Content string `json:"content"`
}

// Serve is the plugin's side.
func Serve() {
	plugin.Serve(&plugin.ServeConfig{HandshakeConfig: handshake, Plugins: plugins, GRPCServer: plugin.DefaultGRPCServer})
}

type echoPlugin struct{ plugin.NetRPCUnsupportedPlugin }

func (echoPlugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "Tools", Methods: []grpc.MethodDesc{{MethodName: "Echo", Handler: echo}}}, nil)
	return nil
}

func (echoPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

//nolint:revive // gRPC sets the order of the parameters
func echo(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	var (
		request wrapperspb.BytesValue
		in      struct {
			Text string `json:"text"`
		}
	)
	if err := decode(&request); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(request.GetValue(), &in); err != nil {
		return nil, err
	}
	reply, err := json.Marshal(result{Content: in.Text})
	return wrapperspb.Bytes(reply), err
}

// A Client is the host's side of one running plugin.
type Client struct {
	process *plugin.Client
	conn    *grpc.ClientConn
}

// Start runs program. If secure is not nil, it checks the program first, and the two sides use AutoMTLS.
func Start(program string, secure *plugin.SecureConfig) (*Client, error) {
	process := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: plugins, AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd: exec.Command(program), SecureConfig: secure, AutoMTLS: secure != nil, Logger: hclog.NewNullLogger(),
	})
	var conn any
	protocol, err := process.Client()
	if err == nil {
		conn, err = protocol.Dispense(name)
	}
	if err != nil {
		process.Kill()
		return nil, err
	}
	return &Client{process: process, conn: conn.(*grpc.ClientConn)}, nil
}

// Echo calls the tool and returns its content.
func (c *Client) Echo(ctx context.Context, arguments json.RawMessage) (string, error) {
	var (
		reply wrapperspb.BytesValue
		res   result
	)
	if err := c.conn.Invoke(ctx, "/Tools/Echo", wrapperspb.Bytes(arguments), &reply); err != nil {
		return "", err
	}
	err := json.Unmarshal(reply.GetValue(), &res)
	return res.Content, err
}

// Close stops the plugin.
func (c *Client) Close() error {
	c.process.Kill()
	return nil
}
