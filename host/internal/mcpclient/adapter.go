package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/version"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// protocolVersions lists the MCP versions that the client speaks, newest first. All of them open with a
// handshake, and they differ in nothing that tools need.
var protocolVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

const (
	// relistEvery is the shortest time between two requests for the list of tools, so that a server which
	// announces changes without end cannot keep the host busy.
	relistEvery = 100 * time.Millisecond
	listTimeout = 10 * time.Second
)

// A Pin lets the host check that an MCP server still offers the tools that its locked manifest declares. Its
// functions may be called concurrently.
type Pin struct {
	// Manifest supplies what MCP cannot say about the server: each tool's admission rules, and the package's id
	// and version, which seldom match those that the server reports.
	Manifest *manifest.Manifest
	// Relisted is called with the server's tools each time that the server has announced a change to them.
	Relisted func([]manifest.Tool)
	// Withdrawn returns why a tool may no longer be called, or "" if it may.
	Withdrawn func(tool string) string
}

// An adapter serves the plugin protocol by speaking MCP to a server. After the server announces that its tools
// have changed, the adapter sends no call until Pin.Relisted has seen the new list.
type adapter struct {
	pin Pin
	rpc *rpc
	// conn is the host's end of the connection on which the adapter answers as a plugin does.
	conn *wire.Conn
	// life is a context that ends when the server does.
	life context.Context
	// advise returns the remedy for a failure that the server's confinement may have caused, or "".
	advise func(failure string) string

	// announced counts the changes to its tools that the server has announced.
	announced atomic.Int64
	// changed wakes [adapter.watch] after an announcement.
	changed chan struct{}
	// started is closed when the host has accepted the first list of tools.
	started chan struct{}

	// listing is a mutex, made of a channel so that a context can interrupt the wait for it. It guards listed and
	// catalog.
	listing chan struct{}
	// listed is how many changes to its tools the server had announced when catalog was fetched. If announced is
	// now greater, catalog is stale.
	listed  int64
	catalog *catalog
}

// newAdapter returns an adapter that sends through t, and gives junk whatever the server writes that is not a
// message. The caller passes the server's messages to [rpc.receive], runs [adapter.watch], calls
// [adapter.initialize], and closes the adapter's conn when life ends.
func newAdapter(life context.Context, pin Pin, t transport, junk func([]byte)) *adapter {
	a := &adapter{pin: pin, life: life, changed: make(chan struct{}, 1), started: make(chan struct{}), listing: make(chan struct{}, 1)}
	a.advise = func(string) string { return "" }
	a.conn, _ = wire.Pipe(nil, a.handle)
	a.rpc = newRPC(t, junk, func(method string) {
		if method != "notifications/tools/list_changed" {
			return
		}
		a.announced.Add(1)
		select {
		case a.changed <- struct{}{}:
		default:
		}
	})
	return a
}

func (a *adapter) initialize(ctx context.Context) error {
	type implementation struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	var agreed struct {
		Protocol string `json:"protocolVersion"`
	}
	err := a.rpc.call(ctx, "initialize", nil, struct {
		Protocol     string         `json:"protocolVersion"`
		Capabilities struct{}       `json:"capabilities"`
		Client       implementation `json:"clientInfo"`
	}{Protocol: protocolVersions[0], Client: implementation{"frockhost", version.Host}}, &agreed)
	if err != nil {
		return err
	}
	if !slices.Contains(protocolVersions, agreed.Protocol) {
		return fmt.Errorf("it speaks version %.32q, and frockhost speaks %v", agreed.Protocol, protocolVersions)
	}
	a.rpc.speak(agreed.Protocol)
	return a.rpc.send(ctx, &outgoing{method: "notifications/initialized"}, struct{}{})
}

// handle answers a request of the plugin protocol. The host sends describe once, then start once, and then tool
// calls.
func (a *adapter) handle(ctx context.Context, req *wire.Request) (proto.Message, error) {
	switch req.Method {
	case wire.MethodDescribe:
		return a.describe(ctx)
	case wire.MethodStart:
		close(a.started)
		return &wire.Empty{}, nil
	case wire.MethodTool:
		var call wire.ToolCall
		if err := req.Decode(&call); err != nil {
			return nil, err
		}
		res, err := a.call(ctx, &call)
		if res.GetIsError() && !res.GetIsJson() {
			if advice := a.advise(string(res.GetContent())); advice != "" {
				res.Content = append(res.Content, "\n"+advice...)
			}
		}
		if ctx.Err() != nil {
			// MCP has no answer to a cancellation, so after a cancelled call the adapter pings the server and
			// waits for that answer. A server that does not answer the ping is stuck, and the host replaces it
			// like any plugin that leaves a cancelled call open.
			a.rpc.ping(a.life)
		}
		return res, err
	}
	return nil, req.Unknown()
}

func (a *adapter) describe(ctx context.Context) (*wire.Description, error) {
	// Some servers add tools when they hear that the handshake is over. The ping waits until they have dealt
	// with that message.
	a.rpc.ping(ctx)
	c, err := a.current(ctx, func([]manifest.Tool) {})
	if err != nil {
		return nil, err
	}
	report, err := json.Marshal(manifest.Report{ID: a.pin.Manifest.ID, Version: a.pin.Manifest.Version, Tools: c.tools}, lenient)
	return &wire.Description{Report: report}, err
}

// current returns the server's tools. If it has to fetch them again, it passes the new list to review before
// anyone can use it.
func (a *adapter) current(ctx context.Context, review func([]manifest.Tool)) (*catalog, error) {
	select {
	case a.listing <- struct{}{}:
		defer func() { <-a.listing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if announced := a.announced.Load(); a.catalog == nil || announced != a.listed {
		c, err := listTools(ctx, a.rpc)
		if err != nil {
			return nil, err
		}
		for _, declared := range a.pin.Manifest.Tools {
			if i := slices.IndexFunc(c.tools, func(t manifest.Tool) bool { return t.Name == declared.Name }); i >= 0 {
				c.tools[i].Admission = declared.Admission
			}
		}
		review(c.tools)
		a.catalog, a.listed = c, announced
	}
	return a.catalog, nil
}

// watch fetches the list of tools after each announced change, so that a changed tool is withdrawn before
// anyone tries to call it.
func (a *adapter) watch() {
	until := func(event <-chan struct{}) bool {
		select {
		case <-event:
			return true
		case <-a.life.Done():
			return false
		}
	}
	for until(a.started) && until(a.changed) {
		ctx, cancel := context.WithTimeout(a.life, listTimeout)
		// If the list cannot be fetched now, the next tool call tries again and reports the error.
		_, _ = a.current(ctx, a.pin.Relisted)
		cancel()
		select {
		case <-time.After(relistEvery):
		case <-a.life.Done():
		}
	}
}

func (a *adapter) call(ctx context.Context, call *wire.ToolCall) (*wire.ToolResult, error) {
	c, err := a.current(ctx, a.pin.Relisted)
	if err != nil {
		return errorResult("the call was not made: the server changed its tools, and did not list them: %v", err), nil
	}
	if reason := a.pin.Withdrawn(call.GetName()); reason != "" {
		return errorResult("the call was not made: %s", reason), nil
	}
	var res result
	tool := c.listed[call.GetName()]
	if tool == nil {
		return errorResult("the call was not made: the server does not list the tool"), nil
	}
	err = a.rpc.call(ctx, "tools/call", tool, struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}{tool.Name, call.GetArguments()}, &res)
	if refusal, ok := errors.AsType[*rpcError](err); ok {
		return errorResult("%v", refusal), nil
	} else if errors.Is(err, errNotSent) {
		return errorResult("the call was not made: %v", err), nil
	} else if err != nil {
		return nil, err
	}
	return res.convert()
}
