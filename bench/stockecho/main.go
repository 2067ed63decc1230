// Stockecho is an echo tool on unmodified go-plugin, as a peer for the benchmark: one unary gRPC method that
// carries JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

type result struct {
	Content string `json:"content"`
}

func main() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "STOCK_PLUGIN", MagicCookieValue: "echo"},
		Plugins:         plugin.PluginSet{"echo": echoPlugin{}},
		GRPCServer:      plugin.DefaultGRPCServer,
	})
}

type echoPlugin struct{ plugin.NetRPCUnsupportedPlugin }

func (echoPlugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "Tools", Methods: []grpc.MethodDesc{{MethodName: "Echo", Handler: echo}}}, nil)
	return nil
}

func (echoPlugin) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

//nolint:revive // gRPC's handler type sets the order of the parameters.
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
