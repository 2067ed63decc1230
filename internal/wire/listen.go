package wire

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/frockhost/frockhost/internal/version"
)

// The variable that tells a package from any other program. It is not a security measure.
const (
	CookieKey   = "FROCKHOST_PLUGIN"
	CookieValue = "frock"
)

// Serve is a package's side: it completes the handshake, then serves h until the host leaves. If it
// cannot begin, it ends the process.
//
// It does what go-plugin asks of a plugin in any language, and does not call that library's Serve. That
// links net/rpc, whose reflection stops the linker from dropping unused methods: a plugin would be 5 MB
// larger, and all of it is hashed at each start.
func Serve(h Handler) {
	if os.Getenv(CookieKey) != CookieValue {
		exit("This program is a frockhost plugin, and is not run directly. Add its folder to frockhost.yaml, then run: frockhost lock")
	}
	listener, err := listen()
	if err != nil {
		exit("cannot listen for the host: " + err.Error())
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // and drop it: what Ctrl-C ends is the host's decision

	g := grpc.NewServer(
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.MaxRecvMsgSize(hookFactor*maxFrame), grpc.MaxSendMsgSize(maxFrame))
	RegisterPluginServer(g, &server{handler: h, grpc: g})
	status := health.NewServer()
	status.SetServingStatus("plugin", grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(g, status)

	fmt.Printf("1|%d|%s|%s|grpc\n", version.Protocol, listener.Addr().Network(), listener.Addr())
	if err := g.Serve(listener); err != nil {
		exit("cannot serve the host: " + err.Error())
	}
}

func listen() (net.Listener, error) {
	if runtime.GOOS == "windows" {
		return net.Listen("tcp", "127.0.0.1:0")
	}
	return net.Listen("unix", filepath.Join(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"), "plugin.sock"))
}

func exit(message string) {
	fmt.Fprintln(os.Stderr, message)
	os.Exit(1)
}

type server struct {
	UnimplementedPluginServer

	handler Handler
	grpc    *grpc.Server
}

func (s *server) Connect(stream grpc.BidiStreamingServer[Frame, Frame]) error {
	ctx, end := context.WithCancelCause(stream.Context())
	c := newConn(ctx, end, stream, s.handler, forever)
	<-c.Done()
	// The host opens no second stream. Stopping here ends a package whose host died, even where
	// the kernel does not.
	go s.grpc.Stop()
	return c.Err()
}
