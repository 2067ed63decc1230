package wire

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
)

// A fixed flow-control window turns off gRPC's bandwidth probing, which costs a ping for every round trip.
const window = 4 << 20

// DialOptions returns the options for the host's gRPC connection to a package.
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
	return newConn(ctx, end, s, h, stallTimeout), nil
}
