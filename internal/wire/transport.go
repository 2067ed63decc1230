package wire

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/frockhost/frockhost/internal/version"
)

// PluginName is the name under which go-plugin serves the protocol.
const PluginName = "frockhost"

// Handshake tells a package from any other program. It is not a security measure.
var Handshake = plugin.HandshakeConfig{
	ProtocolVersion:  version.Protocol,
	MagicCookieKey:   "FROCKHOST_PLUGIN",
	MagicCookieValue: "frock",
}

// A fixed window turns off gRPC's bandwidth probing, which costs a ping for every round trip.
const window = 4 << 20

// DialOptions returns what the host's gRPC connection to a package needs.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxFrame), grpc.MaxCallSendMsgSize(hookFactor*maxFrame)),
		grpc.WithDisableRetry(),
	}
}

// Open opens the stream from the host's side. A nil handler serves no method.
func Open(cc *grpc.ClientConn, h Handler) (*Conn, error) {
	ctx, end := context.WithCancelCause(context.Background())
	s, err := NewPluginClient(cc).Connect(ctx)
	if err != nil {
		end(err)
		return nil, fmt.Errorf("open the stream: %w", err)
	}
	return newConn(ctx, end, s, h), nil
}

// Serve is a package's side: it completes the handshake, then serves h until the host leaves.
func Serve(h Handler) {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: Handshake,
		Plugins:         plugin.PluginSet{PluginName: &server{handler: h}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, JSONFormat: true}),
		GRPCServer: func(opts []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(opts,
				grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
				grpc.MaxRecvMsgSize(hookFactor*maxFrame), grpc.MaxSendMsgSize(maxFrame))...)
		},
	})
}

type server struct {
	plugin.NetRPCUnsupportedPlugin
	UnimplementedPluginServer

	handler Handler
	grpc    *grpc.Server
}

func (s *server) GRPCServer(_ *plugin.GRPCBroker, g *grpc.Server) error {
	s.grpc = g
	RegisterPluginServer(g, s)
	return nil
}

func (s *server) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.New("a package is not a client")
}

func (s *server) Connect(stream grpc.BidiStreamingServer[Frame, Frame]) error {
	ctx, end := context.WithCancelCause(stream.Context())
	c := newConn(ctx, end, stream, s.handler)
	<-c.Done()
	// The host opens no second stream. Stopping here ends a package whose host died, even where
	// the kernel does not.
	go s.grpc.Stop()
	return c.Err()
}
