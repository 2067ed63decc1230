package egress

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"
)

// halfClosedTimeout is how long a server may go on sending after the program has closed its side of a tunnel.
// The proxy cannot tell a half-close from a program that has gone.
const halfClosedTimeout = 30 * time.Second

// tunnel copies bytes both ways between the client of w and server, until the server has finished or life ends.
// It closes both connections.
func tunnel(life context.Context, w http.ResponseWriter, server net.Conn) {
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer context.AfterFunc(life, hangUp)()

	sent := make(chan struct{})
	go func() {
		defer close(sent)
		// The hijacked connection's buffer holds whatever the client sent without waiting for the answer to
		// CONNECT, so it is sent first.
		_, _ = io.Copy(server, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), client))
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = server.SetReadDeadline(time.Now().Add(halfClosedTimeout))
	}()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		// An error only means that one end broke off, which ends the tunnel as usual.
		_, _ = io.Copy(client, server)
	}
	hangUp()
	<-sent
}
