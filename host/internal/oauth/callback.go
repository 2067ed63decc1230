package oauth

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

// A callback is the loopback address to which the authorization server sends the user's browser back.
type callback struct {
	url    string
	server http.Server
	// state is the random value that the browser must bring. It is nil until the user is sent away.
	state    atomic.Pointer[string]
	returned chan url.Values
}

// listen starts a callback on port, or on any free port if that is 0. The caller must close it.
func listen(port int) (*callback, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, fmt.Errorf("listen for the browser: %w", err)
	}
	c := &callback{url: "http://" + listener.Addr().String() + "/callback", returned: make(chan url.Values, 1)}
	c.server.Handler, c.server.ReadHeaderTimeout = c, 10*time.Second
	go c.server.Serve(listener) //nolint:errcheck // Serve always ends with an error, when the callback is closed.
	return c, nil
}

// expect returns a channel that gets the query of the first request that brings state.
func (c *callback) expect(state string) <-chan url.Values {
	c.state.Store(&state)
	return c.returned
}

// ServeHTTP turns away any request without the state, so that no other page or program can end the login.
func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, state := r.URL.Query(), c.state.Load()
	if state == nil || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(*state)) != 1 {
		http.Error(w, "This is not the login that frockhost is waiting for.", http.StatusBadRequest)
		return
	}
	const page = "You can close this page, and go back to frockhost.\n"
	// The page is sent whole before the login goes on, since the login's end closes this connection.
	w.Header().Set("Content-Length", fmt.Sprint(len(page)))
	fmt.Fprint(w, page)
	_ = http.NewResponseController(w).Flush() // The login does not depend on the browser's seeing the page.
	select {
	case c.returned <- query:
	default:
	}
}

func (c *callback) Close() { _ = c.server.Close() }
