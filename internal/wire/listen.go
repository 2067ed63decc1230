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

// The host sets this environment variable, so that a package can tell when a person has run it directly. It
// is not a security measure.
const (
	CookieKey   = "FROCKHOST_PLUGIN"
	CookieValue = "frock"
)

// Serve completes a package's side of the handshake, then serves h until the host closes the stream. If it
// cannot begin, it ends the process.
//
// Serve does what go-plugin asks of a plugin in any language, and does not call that library. The library
// links net/rpc, whose reflection stops the linker from dropping unused methods: a plugin would be 5 MB
// larger, and the host hashes the whole plugin at each start.
func Serve(h Handler) {
	if os.Getenv(CookieKey) != CookieValue {
		exit("This program is a frockhost plugin, and is not run directly. Add its folder to frockhost.yaml, then run: frockhost lock")
	}
	listener, err := listen()
	if err != nil {
		exit("cannot listen for the host: " + err.Error())
	}
	// The package's process ignores Ctrl-C, and leaves it to the host to decide what to stop.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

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
	// The host opens no second stream, so the server stops with the first. That ends a package whose host
	// has died, even on a system whose kernel does not kill it.
	go s.grpc.Stop()
	return c.Err()
}
