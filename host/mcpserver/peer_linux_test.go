package mcpserver

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func listen(t *testing.T, address string) net.Listener {
	l := must[net.Listener](t)(net.Listen("tcp", address))
	t.Cleanup(func() { l.Close() })
	return l
}

func accept(t *testing.T, l net.Listener) net.Conn {
	conn := must[net.Conn](t)(l.Accept())
	t.Cleanup(func() { conn.Close() })
	return conn
}

// connect returns both ends of a new connection to l. from is the client's address, or nil for any.
func connect(t *testing.T, l net.Listener, from *net.TCPAddr) (client *net.TCPConn, server net.Conn) {
	client = must[*net.TCPConn](t)(net.DialTCP("tcp", from, l.Addr().(*net.TCPAddr)))
	t.Cleanup(func() { client.Close() })
	return client, accept(t, l)
}

func isOurs(t *testing.T, conn net.Conn) {
	t.Helper()
	if uid, err := peerUser(conn); err != nil || uid != os.Geteuid() {
		t.Errorf("got user %d and %v, want user %d", uid, err, os.Geteuid())
	}
}

func isUnknown(t *testing.T, conn net.Conn) {
	t.Helper()
	if uid, err := peerUser(conn); !errors.Is(err, errUnknownUser) {
		t.Errorf("got user %d and %v, want no user", uid, err)
	}
}

func TestFindsTheOwnerInEachFamily(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "127.8.9.10:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			l, err := net.Listen("tcp", address)
			if err != nil {
				t.Skipf("this machine lacks the address: %v", err)
			}
			defer l.Close()
			if err := checkPeerUsers(l.Addr().(*net.TCPAddr).IP); err != nil {
				t.Error(err)
			}
			_, server := connect(t, l, nil)
			isOurs(t, server)
		})
	}
}

// Some clients, such as Java's, reach an IPv4 server from an IPv6 socket.
func TestFindsTheOwnerOfAMappedAddress(t *testing.T) {
	l := listen(t, "127.0.0.1:0")
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Skipf("this machine lacks IPv6: %v", err)
	}
	defer unix.Close(fd)
	to := l.Addr().(*net.TCPAddr)
	if err := unix.Connect(fd, &unix.SockaddrInet6{Addr: [16]byte(to.IP.To16()), Port: to.Port}); err != nil {
		t.Fatal(err)
	}
	isOurs(t, accept(t, l))
}

func TestAClientIsKnownUntilItCloses(t *testing.T) {
	client, server := connect(t, listen(t, "127.0.0.1:0"), nil)
	if err := client.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	must[[]byte](t)(io.ReadAll(server))
	isOurs(t, server)
	client.Close()
	// Once the client has closed its socket, the kernel shows it as root's, which must not be believed.
	isUnknown(t, server)
}

// opaque hides a connection's file descriptor, as a TLS connection does.
type opaque struct{ net.Conn }

func TestALaterSocketDoesNotVouchForAResetOne(t *testing.T) {
	l := listen(t, "127.0.0.1:0")
	client, server := connect(t, l, nil)
	from := client.LocalAddr().(*net.TCPAddr)
	if err := errors.Join(client.SetLinger(0), client.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(server); err == nil {
		t.Fatal("the connection was not reset")
	}

	successor := listen(t, from.String())
	isUnknown(t, opaque{server})
	successor.Close()

	_, later := connect(t, l, from)
	isOurs(t, later)
	isUnknown(t, server)
}

func TestOnlyTCPIsKnown(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	isUnknown(t, far)
}
