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

// A link is the go-plugin client and the one socket under it.
type link struct {
	client *plugin.Client
	socket chan net.Conn // holds the socket between the handshake and gRPC's dial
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
		HandshakeConfig:  plugin.HandshakeConfig{ProtocolVersion: version.Protocol, MagicCookieKey: wire.CookieKey, MagicCookieValue: wire.CookieValue},
		Plugins:          plugin.PluginSet{}, // nothing is dispensed: wire opens the stream itself
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, dir string) (runner.Runner, error) {
			r.env, r.dir = cmd.Env, dir // and not cmd.Stdin, which is the host's
			return r, nil
		},
		SkipHostEnv:      true,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: p.folder.path},
		StartTimeout:     365 * 24 * time.Hour, // ctx decides; the default would cut it to a minute
		// What go-plugin would log is either the plugin's output, which has
		// its own bounded path, or is also returned as an error.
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

// dial hands gRPC the socket that was checked at the handshake, once. A
// second dial by name would reach whatever the plugin had put there by then.
func (l *link) dial(context.Context, string) (net.Conn, error) {
	select {
	case socket := <-l.socket:
		return socket, nil
	default:
		return nil, errors.New("the plugin closed its socket")
	}
}

// intercept turns off go-plugin's broker, which starts a goroutine in the
// host for each message that a plugin sends it. It also notes the connection,
// which go-plugin drops unclosed if the plugin dies while it is being set up.
func (l *link) intercept(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	l.grpc.Store(cc)
	if strings.HasPrefix(method, "/plugin.GRPCBroker/") {
		return nil, errors.ErrUnsupported
	}
	return open(ctx, desc, cc, method, opts...)
}

// close asks the plugin to exit and frees the client. It returns only once the
// process has ended, which the caller must see to. It may be called again.
func (l *link) close() {
	l.client.Kill()
	if cc := l.grpc.Load(); cc != nil {
		_ = cc.Close() // fails if go-plugin has closed it
	}
	if socket, err := l.dial(context.Background(), ""); err == nil {
		_ = socket.Close()
	}
}

// A pluginRunner is how go-plugin starts and sees the process. It shows
// go-plugin the handshake line and no other output.
type pluginRunner struct {
	p         *Process
	env       []string
	dir       string          // the plugin's own folder, which go-plugin makes inside p.folder
	abort     context.Context // Start's: go-plugin takes none, so its end kills the process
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
	_, _ = stdout.Close(), stderr.Close() // the child has its own
	if err != nil {
		p.output.drain()
		return err
	}
	p.child = child
	r.stopAbort = context.AfterFunc(r.abort, child.Kill)
	p.tasks.Go(func() { p.monitor(r.dir) })
	return nil
}

// environment is go-plugin's handshake variables and the temporary folder.
// The socket's folder is given as ".", since its full name may not fit in a
// socket address.
func (r *pluginRunner) environment() []string {
	env := []string{plugin.EnvUnixSocketDir + "=.", tempVariable + "=" + r.dir}
	for _, entry := range r.env {
		if !strings.HasPrefix(entry, plugin.EnvUnixSocketDir+"=") {
			env = append(env, entry)
		}
	}
	return env
}

// PluginToHost connects to the address in the handshake, if it is the plugin's own.
func (r *pluginRunner) PluginToHost(network, address string) (hostNetwork, hostAddress string, err error) {
	socket, err := dialPlugin(r.dir, network, address)
	if err != nil {
		return "", "", fmt.Errorf("cannot connect to %s address %.200q: %w", network, address, err)
	}
	r.p.link.socket <- socket
	return "unix", os.DevNull, nil // never dialed: see link.dial
}

// HostToPlugin serves only the broker, which is off.
func (*pluginRunner) HostToPlugin(string, string) (pluginNetwork, pluginAddress string, err error) {
	return "", "", errors.ErrUnsupported
}

// Stdout waits for the handshake or the end of the process. go-plugin calls it
// on the goroutine that reads the result.
func (r *pluginRunner) Stdout() io.ReadCloser {
	select {
	case <-r.p.output.shaken:
	case <-r.p.child.Done():
		r.p.output.drain()
	}
	return io.NopCloser(strings.NewReader(r.p.output.handshakeLine()))
}

func (*pluginRunner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (*pluginRunner) Diagnose(context.Context) string { return "" }
func (r *pluginRunner) Name() string                  { return r.p.spec.Name }

// ID is empty if the program did not start, which tells go-plugin that there is nothing to kill.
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
