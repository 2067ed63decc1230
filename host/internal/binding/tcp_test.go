package binding_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A tcpRig is a package that is granted db.test:5432, in a network where that name leads to a loopback
// listener.
type tcpRig struct {
	*hosttest.Bindings
	t        *testing.T
	listener net.Listener
}

func newTCPRig(t *testing.T) *tcpRig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return &tcpRig{t: t, listener: listener, Bindings: hosttest.NewBindings(t, "tcp: ['db.test:5432']", "", binding.TCP(egress.Network{
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("10.0.0.7")}, nil
		},
		Connect: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
		},
	}))}
}

func (r *tcpRig) dial(address string) (conn net.Conn, err error) {
	r.Call(func(ctx context.Context) { conn, err = sdk.Dial(ctx, "tcp", address) })
	return conn, err
}

// pair returns both ends of a connection that was dialled during a tool call which has since ended.
func (r *tcpRig) pair() (plugin, server net.Conn) {
	r.t.Helper()
	plugin, err := r.dial("DB.test:5432")
	check(r.t, err)
	server, err = r.listener.Accept()
	check(r.t, err)
	r.t.Cleanup(func() { _, _ = server.Close(), plugin.Close() })
	return plugin, server
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestItIsAConn(t *testing.T) {
	r := newTCPRig(t)
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		plugin, server := r.pair()
		return plugin, server, func() { _, _ = server.Close(), plugin.Close() }, nil
	})
}

func TestADialIsStoredBeforeTheNameIsResolved(t *testing.T) {
	var storedAtLookup []int
	r := &tcpRig{t: t}
	r.Bindings = hosttest.NewBindings(t, "tcp: ['db.test:5432']", "", binding.TCP(egress.Network{
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			storedAtLookup = append(storedAtLookup, len(r.Stored()))
			return nil, errors.New("no such host")
		},
	}))
	for _, r.ReadOnly = range []bool{true, false} {
		// The test checks only the name's lookup, so it does not matter whether the dial succeeds.
		_, _ = r.dial("db.test:5432")
	}
	r.BreakLog(errors.New("the disk is full"))
	_, err := r.dial("db.test:5432")
	if err == nil || !strings.Contains(err.Error(), "the disk is full") || !slices.Equal(storedAtLookup, []int{1, 2}) {
		t.Errorf("the lookups came after %v stored uses, and with a broken log dialling gives %v", storedAtLookup, err)
	}
}

func TestOnlyWhatIsGranted(t *testing.T) {
	r := newTCPRig(t)
	for _, address := range []string{"db.test:5433", "other.test:5432", "10.0.0.7:5432", "db.test"} {
		if _, err := r.dial(address); !errors.Is(err, sdk.ErrDenied) {
			t.Errorf("%s: got %v, want a denial", address, err)
		}
	}
	var ended context.Context
	r.Call(func(ctx context.Context) { ended = context.WithoutCancel(ctx) })
	if _, err := sdk.Dial(ended, "tcp", "db.test:5432"); !errors.Is(err, sdk.ErrUnavailable) {
		t.Errorf("after the call: %v", err)
	}
	r.ReadOnly = true
	r.pair()
	if uses := r.Uses(); len(uses) != 5 || uses[4].Target != "db.test:5432" {
		t.Errorf("want four refusals and a use: %+v", uses)
	}
}

func TestDeadlinesLoseNothing(t *testing.T) {
	plugin, server := newTCPRig(t).pair()
	go func() {
		_, _ = io.Copy(server, server)
		server.Close()
	}()
	sent := make([]byte, 4<<20)
	for i := range sent {
		sent[i] = byte(i % 251)
	}
	go func() {
		for rest := sent; len(rest) > 0; {
			_ = plugin.SetWriteDeadline(time.Now().Add(100 * time.Microsecond))
			n, err := plugin.Write(rest)
			rest = rest[n:]
			if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error(err)
				break
			}
		}
		_ = plugin.(interface{ CloseWrite() error }).CloseWrite()
	}()
	var got bytes.Buffer
	for i := 0; ; i++ {
		check(t, plugin.SetReadDeadline(time.Now().Add(time.Duration(i)*time.Microsecond)))
		_, err := got.ReadFrom(plugin)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			if err != nil || i == 0 || !bytes.Equal(got.Bytes(), sent) {
				t.Errorf("%d of %d bytes came back after %d expiries: %v", got.Len(), len(sent), i, err)
			}
			return
		}
	}
}

func TestAPeerThatDoesNotReadHoldsUpTheWriter(t *testing.T) {
	plugin, _ := newTCPRig(t).pair()
	chunk := make([]byte, 1<<20)
	for range 256 {
		check(t, plugin.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		if _, err := plugin.Write(chunk); errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
	t.Error("256 MiB were buffered")
}

func TestItEndsWithTheGrantAndTheProcess(t *testing.T) {
	for name, end := range map[string]func(*tcpRig){
		"grant":   func(r *tcpRig) { r.Regrant("", "") },
		"process": (*tcpRig).Restart,
	} {
		t.Run(name, func(t *testing.T) {
			r := newTCPRig(t)
			plugin, server := r.pair()
			r.Regrant("tcp: ['db.test:5432'], store: true", "")
			_, err := plugin.Write([]byte("before"))
			check(t, err)
			end(r)
			if got, _ := io.ReadAll(server); string(got) != "before" {
				t.Errorf("the server got %q", got)
			}
			if _, err := plugin.Write([]byte("after")); err == nil {
				t.Error("a write succeeded")
			}
			if _, err := plugin.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
				t.Errorf("a read gave %v, want the reason", err)
			}
		})
	}
}

func TestIdleConnectionsAreBoundedAndBlockNothing(t *testing.T) {
	r := newTCPRig(t)
	var last net.Conn
	for range wire.MaxTunnels {
		last, _ = r.pair()
	}
	if _, err := r.dial("db.test:5432"); !errors.Is(err, sdk.ErrDenied) {
		t.Errorf("got %v, want a denial", err)
	}
	check(t, last.Close())
	r.pair()
}
