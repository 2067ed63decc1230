package sdktest

import (
	"context"
	"net"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// TCP fakes the tcp binding. dial may be a [net.Dialer]'s DialContext, or return one end of a
// [net.Pipe]. Connections that the plugin leaves open are closed when the test ends.
func TCP(dial func(ctx context.Context, network, address string) (net.Conn, error)) Binding {
	return &fakeTCP{dial: dial}
}

type fakeTCP struct {
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
	table wire.Tunnels
}

func (*fakeTCP) name() string { return "tcp" }

func (f *fakeTCP) serve(ctx context.Context, op string, req *wire.Request) (proto.Message, error) {
	if op != "dial" {
		return f.table.Serve(ctx, req.Conn, op, req)
	}
	var m wire.TCPDial
	if err := req.Decode(&m); err != nil {
		return nil, err
	}
	return f.table.Open(req.Conn, func() (net.Conn, error) { return f.dial(ctx, "tcp", string(m.GetAddress())) })
}
