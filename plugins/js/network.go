package js

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

type fetchRequest struct {
	URL, Method, Redirect string
	Headers               [][2]string
	Body                  []byte
}

type fetchResponse struct {
	Status     int         `json:"status"`
	StatusText string      `json:"statusText"`
	URL        string      `json:"url"`
	Headers    [][2]string `json:"headers"`
	Body       []byte      `json:"body"`
}

func fetch(ctx context.Context, r fetchRequest) (*fetchResponse, error) {
	target, err := text.ParseURL(r.URL)
	if err != nil {
		return nil, withoutURL(err)
	}
	req, err := http.NewRequestWithContext(ctx, strings.ToUpper(r.Method), target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, withoutURL(err)
	}
	for _, h := range r.Headers {
		req.Header.Add(h[0], h[1])
	}
	client := sdk.HTTPClient(ctx)
	switch r.Redirect {
	case "", "follow":
	case "manual":
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	case "error":
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return errors.New("the reply is a redirect") }
	default:
		return nil, fmt.Errorf(`fetch: redirect is %q; use "follow", "manual" or "error"`, r.Redirect)
	}
	res, err := client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer res.Body.Close()
	reply := &fetchResponse{
		Status: res.StatusCode, StatusText: http.StatusText(res.StatusCode), URL: res.Request.URL.String(), Headers: [][2]string{},
	}
	for name, values := range res.Header {
		for _, value := range values {
			reply.Headers = append(reply.Headers, [2]string{name, value})
		}
	}
	reply.Body, err = io.ReadAll(res.Body)
	return reply, err
}

// withoutURL keeps a query string, which may hold a token, out of results and logs.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return fmt.Errorf("fetch: %w", err)
}

// connections are a package's open TCP connections, by handle. They belong to no call.
type connections struct {
	mu   sync.Mutex
	last int
	open map[int]connection
}

type connection interface {
	net.Conn
	CloseWrite() error
}

func (c *connections) dial(ctx context.Context, address string) (int, error) {
	conn, err := sdk.Dial(ctx, "tcp", address)
	if err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[int]connection{}
	}
	c.last++
	c.open[c.last] = conn.(connection) // sdk.Dial promises a connection with a CloseWrite method.
	return c.last, nil
}

func (c *connections) get(handle int) (connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.open[handle]; conn != nil {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// read returns a connection's next bytes, or nil once the peer has finished sending.
func (c *connections) read(_ context.Context, handle int) ([]byte, error) {
	conn, err := c.get(handle)
	if err != nil {
		return nil, err
	}
	buf := make([]byte, wire.MaxTCPData)
	n, err := io.ReadAtLeast(conn, buf, 1)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return buf[:n], err
}

type chunk struct {
	Handle int
	Data   []byte
}

func (c *connections) write(_ context.Context, out chunk) error {
	conn, err := c.get(out.Handle)
	if err == nil {
		_, err = conn.Write(out.Data)
	}
	return err
}

func (c *connections) closeWrite(_ context.Context, handle int) error {
	conn, err := c.get(handle)
	if err != nil {
		return err
	}
	return conn.CloseWrite()
}

// close closes a connection. Closing it again is no error, since a `finally` block often does.
func (c *connections) close(_ context.Context, handle int) error {
	c.mu.Lock()
	conn := c.open[handle]
	delete(c.open, handle)
	c.mu.Unlock()
	if conn == nil {
		return nil
	}
	return conn.Close()
}
