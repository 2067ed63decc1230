package main

import (
	"context"
	"fmt"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/frockhost/frockhost/internal/wire"
)

// serveStock is a plugin on go-plugin's own server, without the SDK. It prints, and echoes each request.
func serveStock() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "FROCKHOST_PLUGIN", MagicCookieValue: "frock"},
		Plugins:         plugin.PluginSet{"any": stock{}},
		GRPCServer:      plugin.DefaultGRPCServer,
	})
}

type stock struct {
	plugin.NetRPCUnsupportedPlugin
	wire.UnimplementedPluginServer
}

func (s stock) GRPCServer(_ *plugin.GRPCBroker, g *grpc.Server) error {
	wire.RegisterPluginServer(g, s)
	return nil
}

func (stock) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, nil
}

func (stock) Connect(stream grpc.BidiStreamingServer[wire.Frame, wire.Frame]) error {
	for {
		f, err := stream.Recv()
		if err != nil {
			return err
		}
		fmt.Println("stock output")
		check(stream.Send(&wire.Frame{Kind: wire.Frame_KIND_REPLY, Id: f.GetId(), Payload: f.GetPayload()}))
	}
}
