package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"
)

// halfClosedTimeout is how long a server may go on once the program has no more to say. The proxy
// cannot tell that from a program that has gone.
const halfClosedTimeout = 30 * time.Second

// tunnel joins the client of w to server until the server has finished or life ends. It closes both.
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
		// The buffer holds what the client sent without waiting for the answer.
		_, _ = io.Copy(server, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), client))
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = server.SetReadDeadline(time.Now().Add(halfClosedTimeout))
	}()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		_, _ = io.Copy(client, server) // either end may break off
	}
	hangUp()
	<-sent
}
