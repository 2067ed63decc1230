//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/sdk"
)

var (
	// errMisdelivered marks a reply that is wrong, doubled or meant for another request. No fault excuses it.
	errMisdelivered = errors.New("misdelivered")
	// errWithdrawn stands for the MCP SDK's reply to a request that was cancelled before it was handled.
	errWithdrawn = errors.New("withdrawn")
)

// An mcpClient is a client of frockhost serve --http. It speaks MCP itself, since the MCP SDK's client would
// hide a second answer, or an answer to another request.
type mcpClient struct {
	url    string
	client *http.Client
	lastID atomic.Int64
}

var servingAt = regexp.MustCompile(`serving MCP at (http://127\.0\.0\.1:\d+)/`)

func (s *soak) startServer(ctx context.Context, name, file, temp string) (*testHost, error) {
	p, err := s.start(name, temp, s.project.frockhost("serve", "-f", file, "--http", "127.0.0.1:0", "--log-level", "info"))
	if err != nil {
		return nil, err
	}
	var match [][]byte
	if err := await(ctx, func() error {
		match = servingAt.FindSubmatch(p.log.since(0))
		return unless(match != nil, "%s does not listen", name)
	}); err != nil {
		return nil, err
	}
	client := &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 2 * callersPerHost}}
	return &testHost{process: p, hostClient: &mcpClient{url: string(match[1]), client: client}}, nil
}

func (s *mcpClient) open(ctx context.Context) (session, error) {
	c := &mcpSession{mcpClient: s}
	_, header, err := c.send(ctx, http.MethodPost, message{ID: s.lastID.Add(1), Method: "initialize", Params: map[string]any{
		"protocolVersion": "2025-11-25", "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "soak", "version": "1"},
	}})
	if err != nil {
		return nil, err
	}
	c.id = header.Get("Mcp-Session-Id")
	_, _, err = c.send(ctx, http.MethodPost, message{Method: "notifications/initialized"})
	return c, err
}

// runtime reads the server's heap and goroutines from its metrics. Metrics force no garbage collection, so it
// keeps reading them until the reading itself has caused enough collections.
func (s *mcpClient) runtime(ctx context.Context) (runtimeUsage, error) {
	s.client.CloseIdleConnections()
	defer s.client.CloseIdleConnections()
	least := runtimeUsage{Heap: math.MaxInt, Goroutines: math.MaxInt}
	// Three collections are needed: a sync.Pool's contents survive the first, and what the second frees is
	// swept by the third.
	for collections := map[float64]bool{}; len(collections) <= 3; {
		m, err := s.scrape(ctx, "go_memstats_heap_inuse_bytes", "go_goroutines", "go_memstats_last_gc_time_seconds")
		if err != nil {
			return least, err
		}
		least = runtimeUsage{Heap: min(least.Heap, int(m[0])), Goroutines: min(least.Goroutines, int(m[1]))}
		collections[m[2]] = true
	}
	return least, nil
}

func (s *mcpClient) scrape(ctx context.Context, names ...string) (values []float64, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	body, _, err := s.do(req)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		_, rest, _ := strings.Cut(string(body), "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, fmt.Errorf("the metric %s: %w", name, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func (s *mcpClient) do(req *http.Request) ([]byte, http.Header, error) {
	res, err := s.client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode >= 300 {
		err = fmt.Errorf("%s: %.200s", res.Status, body)
	}
	return body, res.Header, err
}

type mcpSession struct {
	*mcpClient
	id string
}

type message struct {
	Version string `json:"jsonrpc"`
	ID      int64  `json:"id,omitempty"`
	Method  string `json:"method,omitempty"`
	Params  any    `json:"params,omitempty"`
}

func (c *mcpSession) send(ctx context.Context, method string, m message) ([]byte, http.Header, error) {
	m.Version = "2.0"
	body, err := json.Marshal(m)
	if err != nil {
		return nil, nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, c.url+mcpserver.Path, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	if c.id != "" {
		req.Header.Set("Mcp-Session-Id", c.id)
	}
	return c.do(req)
}

func (c *mcpSession) call(ctx context.Context, r request) (answer, error) {
	id := c.lastID.Add(1)
	switch {
	case r.Leave:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.CancelAfter)
		defer cancel()
	case r.CancelAfter > 0:
		var cancelling sync.WaitGroup
		defer cancelling.Wait()
		cancelling.Go(func() {
			time.Sleep(r.CancelAfter)
			// The error is ignored, because if the cancellation is lost the call still ends by itself.
			_, _, _ = c.send(ctx, http.MethodPost, message{Method: "notifications/cancelled", Params: map[string]int64{"requestId": id}})
		})
	}
	stream, _, err := c.send(ctx, http.MethodPost, message{ID: id, Method: "tools/call", Params: map[string]any{"name": r.Tool, "arguments": r.Args}})
	answers, malformed := answersIn(stream, id)
	switch {
	case len(answers) > 1:
		return answer{}, fmt.Errorf("%w: %d answers", errMisdelivered, len(answers))
	case len(answers) == 1 && malformed == nil:
		return answers[0], nil
	case err != nil && !errors.Is(malformed, errMisdelivered):
		return answer{}, err
	case malformed != nil:
		return answer{}, malformed
	}
	return answer{}, errors.New("the stream ended with no answer")
}

// answersIn returns the answers in a whole event stream. It fails if any response is to a request other than
// id.
func answersIn(stream []byte, id int64) (answers []answer, _ error) {
	for line := range bytes.Lines(stream) {
		data, ok := bytes.CutPrefix(line, []byte("data: "))
		if !ok {
			continue
		}
		var m struct {
			ID     int64
			Method string
			Error  struct{ Message string }
			Result struct {
				Content []struct{ Text string }
				Meta    map[string]sdk.ErrorKind `json:"_meta"`
			}
		}
		switch err := json.Unmarshal(data, &m); {
		case err != nil:
			return answers, err
		case m.Method != "": // A message with a method is a notification, and is skipped.
		case m.ID != id:
			return answers, fmt.Errorf("%w: request %d got the answer to %d", errMisdelivered, id, m.ID)
		case m.Error.Message == "request cancelled by the peer", m.Error.Message == context.Canceled.Error():
			return answers, errWithdrawn
		case len(m.Result.Content) != 1:
			return answers, fmt.Errorf("%w: no result in %.200q", errMisdelivered, data)
		default:
			answers = append(answers, answer{Content: m.Result.Content[0].Text, Kind: m.Result.Meta[mcpserver.MetaErrorKind]})
		}
	}
	return answers, nil
}

func (c *mcpSession) close(ctx context.Context) error {
	_, _, err := c.send(ctx, http.MethodDelete, message{})
	return err
}
