package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/version"
	"github.com/frockhost/frockhost/internal/wire"
)

// A link is the connection to a plugin: go-plugin's client, and the one socket under it.
type link struct {
	client *plugin.Client
	// socket holds the connected socket from the handshake until gRPC dials and takes it.
	socket chan net.Conn
	grpc   atomic.Pointer[grpc.ClientConn]
}

// connect starts the program and opens the stream.
func (p *Process) connect(ctx context.Context) (*wire.Conn, error) {
	r := &pluginRunner{p: p, abort: ctx, stopAbort: func() bool { return true }}
	p.link.socket = make(chan net.Conn, 1)
	p.link.client = plugin.NewClient(p.clientConfig(r))
	conn, err := p.link.open(p.spec.Handler)
	if !r.stopAbort() && err == nil {
		conn.Close(context.Cause(ctx))
		return nil, context.Cause(ctx)
	}
	return conn, err
}

func (p *Process) clientConfig(r *pluginRunner) *plugin.ClientConfig {
	return &plugin.ClientConfig{
		HandshakeConfig: plugin.HandshakeConfig{ProtocolVersion: version.Protocol, MagicCookieKey: wire.CookieKey, MagicCookieValue: wire.CookieValue},
		// The set of plugins is empty, because package wire opens the stream itself and go-plugin dispenses
		// nothing.
		Plugins:          plugin.PluginSet{},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, dir string) (runner.Runner, error) {
			// Only the environment is taken from go-plugin's command. Its Stdin is the host's own, which a
			// plugin must not get.
			r.env, r.dir = cmd.Env, dir
			return r, nil
		},
		SkipHostEnv:      true,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: p.folder.path},
		// The context given to Start limits how long the plugin may take to start. go-plugin's own timeout is made
		// huge, because its default would give up after a minute.
		StartTimeout: 365 * 24 * time.Hour,
		// go-plugin's log is discarded. All that it would log is either the plugin's output, which is logged
		// elsewhere at a bounded rate, or is also returned as an error.
		Logger:              hclog.NewNullLogger(),
		PluginLogBufferSize: 16,
		SyncStdout:          p.output.stream(nil),
		SyncStderr:          p.output.stream(nil),
		GRPCDialOptions: append(wire.DialOptions(),
			grpc.WithContextDialer(p.link.dial), grpc.WithChainStreamInterceptor(p.link.intercept)),
	}
}

func (l *link) open(h wire.Handler) (*wire.Conn, error) {
	protocol, err := l.client.Client()
	if err != nil {
		return nil, err
	}
	client, ok := protocol.(*plugin.GRPCClient)
	if !ok {
		return nil, fmt.Errorf("the plugin speaks %T, not gRPC", protocol)
	}
	return wire.Open(client.Conn, h)
}

// dial hands gRPC the socket that was checked at the handshake, and fails on any later call. Dialling again by
// name would reach whatever the plugin had put at that name by then.
func (l *link) dial(context.Context, string) (net.Conn, error) {
	select {
	case socket := <-l.socket:
		return socket, nil
	default:
		return nil, errors.New("the plugin closed its socket")
	}
}

// intercept is a gRPC stream interceptor that turns off go-plugin's broker, which would start a goroutine in
// the host for each message that a plugin sends it. intercept also records the gRPC connection, which go-plugin
// drops unclosed if the plugin dies during setup.
func (l *link) intercept(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	l.grpc.Store(cc)
	if strings.HasPrefix(method, "/plugin.GRPCBroker/") {
		return nil, errors.ErrUnsupported
	}
	return open(ctx, desc, cc, method, opts...)
}

// close asks the plugin to exit, and frees go-plugin's client. It returns only once the process has ended, so
// the caller must kill a plugin that does not exit. close may be called more than once.
func (l *link) close() {
	l.client.Kill()
	if cc := l.grpc.Load(); cc != nil {
		// Closing fails only if go-plugin has already closed the connection.
		_ = cc.Close()
	}
	if socket, err := l.dial(context.Background(), ""); err == nil {
		_ = socket.Close()
	}
}

// A pluginRunner is the interface through which go-plugin starts and watches a plugin's process. It shows
// go-plugin the handshake line and no other output.
type pluginRunner struct {
	p   *Process
	env []string
	// dir is the plugin's own temporary folder, which go-plugin makes inside p.folder.
	dir string
	// abort is the context that was given to Start. go-plugin takes no context, so the process is killed when
	// abort ends.
	abort     context.Context
	stopAbort func() bool
}

func (r *pluginRunner) Start(context.Context) error {
	p := r.p
	stdout, stderr, err := p.output.pipes()
	if err != nil {
		return err
	}
	child, err := sandbox.Start(sandbox.Command{
		Program: p.spec.Program,
		Args:    append([]string{p.spec.Name}, p.spec.Args...),
		Env:     r.environment(),
		Dir:     r.dir,
		Stdout:  stdout,
		Stderr:  stderr,
		Mode:    p.spec.Sandbox,
		Memory:  p.spec.Memory,
		Permit:  p.spec.Permit,
	})
	// The child has its own copies of the pipes' write ends.
	_, _ = stdout.Close(), stderr.Close()
	if err != nil {
		p.output.drain()
		return err
	}
	p.child = child
	r.stopAbort = context.AfterFunc(r.abort, child.Kill)
	p.tasks.Go(func() { p.monitor(r.dir) })
	return nil
}

// environment returns a plugin's whole environment: go-plugin's handshake variables and the temporary folder.
// The socket's folder is given as ".", since its full path may not fit in a socket address.
func (r *pluginRunner) environment() []string {
	env := []string{plugin.EnvUnixSocketDir + "=.", tempVariable + "=" + r.dir}
	for _, entry := range r.env {
		if !strings.HasPrefix(entry, plugin.EnvUnixSocketDir+"=") {
			env = append(env, entry)
		}
	}
	return env
}

// PluginToHost connects to the address that the plugin gave in its handshake, provided that the address is the
// plugin's own.
func (r *pluginRunner) PluginToHost(network, address string) (hostNetwork, hostAddress string, err error) {
	socket, err := dialPlugin(r.dir, network, address)
	if err != nil {
		return "", "", fmt.Errorf("cannot connect to %s address %.200q: %w", network, address, err)
	}
	r.p.link.socket <- socket
	// go-plugin is given a dummy address. It is never dialled, since link.dial hands gRPC the socket that is
	// already connected.
	return "unix", os.DevNull, nil
}

// HostToPlugin always fails. go-plugin needs it only for its broker, which is turned off.
func (*pluginRunner) HostToPlugin(string, string) (pluginNetwork, pluginAddress string, err error) {
	return "", "", errors.ErrUnsupported
}

// Stdout returns a reader of the handshake line alone, once the plugin has printed that line or has ended. It
// may block, because go-plugin calls it on the goroutine that reads the result.
func (r *pluginRunner) Stdout() io.ReadCloser {
	select {
	case <-r.p.output.handshakeSeen:
	case <-r.p.child.Done():
		r.p.output.drain()
	}
	return io.NopCloser(strings.NewReader(r.p.output.handshakeLine()))
}

func (*pluginRunner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (*pluginRunner) Diagnose(context.Context) string { return "" }
func (r *pluginRunner) Name() string                  { return r.p.spec.Name }

// ID returns the process id, or "" if the program did not start, which tells go-plugin that there is nothing to
// kill.
func (r *pluginRunner) ID() string {
	if r.p.child == nil {
		return ""
	}
	return strconv.Itoa(r.p.child.PID())
}

func (r *pluginRunner) Wait(context.Context) error {
	_, err := r.p.child.Wait()
	return err
}

func (r *pluginRunner) Kill(context.Context) error {
	r.p.child.Kill()
	return nil
}
