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

// protocolVersions open with a handshake, and differ in nothing that tools need. The newest is first.
var protocolVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

const (
	// A server that announces changes without end is asked for its tools this often.
	relistEvery = 100 * time.Millisecond
	listTimeout = 10 * time.Second
)

// A Pin is what a server is held to. Its functions may be called concurrently.
type Pin struct {
	// Manifest speaks for the server where MCP cannot. It gives the id and the version, since a
	// server's own seldom match its package's, and the admission of each tool.
	Manifest *manifest.Manifest
	// Relisted is given the tools each time that the server has announced a change.
	Relisted func([]manifest.Tool)
	// Withdrawn says why a tool may not be called, or returns "".
	Withdrawn func(tool string) string
}

// An adapter serves the plugin protocol by speaking MCP. No call is sent between a server's
// announcing a change and Pin.Relisted's hearing what it is.
type adapter struct {
	pin  Pin
	rpc  *rpc
	life context.Context // ends with the server
	// advise returns the remedy for a failure that the server's confinement may have caused, or "".
	advise func(failure string) string

	announced atomic.Int64  // how many changes
	changed   chan struct{} // wakes watch
	started   chan struct{} // closed when the host has accepted the first list

	listing chan struct{} // holds a token while the fields below are in use
	listed  int64         // the changes that catalog accounts for
	catalog *catalog
}

func newAdapter(life context.Context, pin Pin, junk func([]byte)) *adapter {
	a := &adapter{pin: pin, life: life, changed: make(chan struct{}, 1), started: make(chan struct{}), listing: make(chan struct{}, 1)}
	a.rpc = newRPC(junk, func(method string) {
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
	err := a.rpc.call(ctx, "initialize", struct {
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
	return a.rpc.send(nil, "notifications/initialized", struct{}{})
}

// handle is a [wire.Handler]. The host sends describe, then start, each once, and then calls.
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
			// MCP has no answer to a cancellation. A server that does not answer this either is
			// stuck, and the host retires it like any plugin that leaves a cancelled call open.
			a.rpc.ping(a.life)
		}
		return res, err
	}
	return nil, req.Unknown()
}

func (a *adapter) describe(ctx context.Context) (*wire.Description, error) {
	a.rpc.ping(ctx) // some servers add tools on hearing that the handshake is over
	c, err := a.current(ctx, func([]manifest.Tool) {})
	if err != nil {
		return nil, err
	}
	report, err := json.Marshal(manifest.Report{ID: a.pin.Manifest.ID, Version: a.pin.Manifest.Version, Tools: c.tools}, lenient)
	return &wire.Description{Report: report}, err
}

// current returns the server's tools. If it has to ask for them, it shows them to review first.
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

// watch follows changes, so that a tool is withdrawn before anyone tries to call it.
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
		_, _ = a.current(ctx, a.pin.Relisted) // the next call asks again, and reports the error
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
	err = a.rpc.call(ctx, "tools/call", struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}{c.names[call.GetName()], call.GetArguments()}, &res)
	if refusal, ok := errors.AsType[*rpcError](err); ok {
		return errorResult("%v", refusal), nil
	} else if err != nil {
		return nil, err
	}
	return res.convert()
}
