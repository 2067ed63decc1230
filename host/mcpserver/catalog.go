package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/manifest"
)

// A catalog is what clients are told of the tools. It is immutable.
type catalog struct {
	tools []*mcp.Tool
	// promised holds the output schemas that are listed, by tool. Clients hold results to them.
	promised map[string]func() (*schema.Schema, error)
	// exposer is the generation, if it has agent/tool-exposure hooks. They are asked for each client, so
	// any new generation may list something else.
	exposer string
}

// refresh brings the catalog up to date, and tells the clients if it now differs.
func (s *server) refresh() *catalog {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	last := s.catalog.Load()
	tools, generation, err := s.allTools()
	switch _, unmounted := errors.AsType[*host.MountError](err); {
	case errors.Is(err, host.ErrDraining) && last != nil:
		return last // the calls in flight are held to its schemas
	case err != nil && !unmounted && s.life.Err() == nil: // clients hear of a failed mount as the host's Problem
		s.log.Error("cannot list the tools", "error", err)
	}
	next := newCatalog(tools, s.hooks(manifest.EventPostExecute))
	if s.hooks(manifest.EventToolExposure) {
		next.exposer = generation
	}
	if last != nil && last.exposer == next.exposer && reflect.DeepEqual(last.tools, next.tools) {
		return last
	}
	s.catalog.Store(next)
	s.announceTools()
	return next
}

// list answers tools/list, with the catalog as the hooks expose it to this client.
func (c *conn) list(ctx context.Context) (mcp.Result, error) {
	listed := c.refresh()
	if listed.exposer != "" {
		tools, err := c.exposedTools(ctx)
		if err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "frockhost could not list the tools: " + err.Error()}
		}
		listed = newCatalog(tools, c.hooks(manifest.EventPostExecute))
	}
	return &mcp.ListToolsResult{Tools: listed.tools, Cacheable: mcp.Cacheable{CacheScope: "private"}}, nil
}

func (c *conn) exposedTools(ctx context.Context) ([]host.Tool, error) {
	run, err := c.host.Begin(ctx, &host.RunOptions{Session: c.session})
	if err != nil {
		return nil, err
	}
	defer c.closeRun(run)
	exposed, err := run.Expose(ctx)
	if err != nil {
		return nil, err
	}
	return exposed.Tools(), nil
}

// allTools returns the tools before any hook has seen them.
func (s *server) allTools() (_ []host.Tool, generation string, _ error) {
	run, err := s.host.Begin(s.life, nil)
	if err != nil {
		return nil, "", err
	}
	defer s.closeRun(run)
	return run.Tools(), run.GenerationID(), nil
}

func (s *server) closeRun(run *host.Run) {
	if err := run.Close(); err != nil {
		s.log.Warn("a run did not close cleanly", "error", err)
	}
}

// hooks reports whether any package has a hook for event.
func (s *server) hooks(event manifest.Event) bool {
	return slices.ContainsFunc(s.host.Packages(), func(p host.Package) bool {
		return slices.Contains(p.Hooks, event)
	})
}

// newCatalog lists no output schema if results are edited. A redactor may rightly break any schema,
// and a client would then throw away the result of a call that worked.
func newCatalog(tools []host.Tool, edited bool) *catalog {
	c := &catalog{tools: make([]*mcp.Tool, len(tools)), promised: map[string]func() (*schema.Schema, error){}}
	for i, t := range tools {
		c.tools[i] = &mcp.Tool{
			Name: t.Name, Description: t.Description, InputSchema: spellOutBooleans(t.InputSchema),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.ReadOnly, IdempotentHint: t.Idempotent || t.ReadOnly},
		}
		if !edited && describesObject(t.OutputSchema) && portable(t.OutputSchema) {
			c.tools[i].OutputSchema = spellOutBooleans(t.OutputSchema)
			c.promised[t.Name] = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(t.OutputSchema) })
		}
	}
	return c
}

// describesObject reports whether MCP admits a schema as a tool's output.
func describesObject(raw json.RawMessage) bool {
	var root map[string]json.RawMessage
	return json.Unmarshal(raw, &root) == nil && string(root["type"]) == `"object"`
}

// portable reports whether a schema avoids what validators disagree on: regular expressions, and the ids
// that share one namespace in a client. The TypeScript client compiles every output schema as it lists
// the tools, and fails the whole list over one.
func portable(raw json.RawMessage) bool {
	for dec := jsontext.NewDecoder(bytes.NewReader(raw)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return true
		}
		if within, n := dec.StackIndex(dec.StackDepth()); within != '{' || n%2 == 0 {
			continue // not a member's name
		}
		switch token.String() {
		case "patternProperties":
			return false
		case "pattern", "$id", "id":
			if dec.PeekKind() == '"' { // else it is a property of that name
				return false
			}
		}
	}
}

// spellOutBooleans rewrites the properties whose schema is true or false as objects that mean the same.
// MCP wants objects there, and the TypeScript client rejects the whole list over one that is not.
func spellOutBooleans(raw json.RawMessage) json.RawMessage {
	var out json.RawMessage
	copied := 0
	for dec := jsontext.NewDecoder(bytes.NewReader(raw)); ; {
		token, err := dec.ReadToken()
		if err != nil { // the end: the host has parsed this before
			return append(out, raw[copied:]...)
		}
		if kind := token.Kind(); kind != 't' && kind != 'f' || dec.StackPointer().Parent() != "/properties" {
			continue
		}
		literal, object := "true", `{}`
		if !token.Bool() {
			literal, object = "false", `{"not":{}}`
		}
		end := int(dec.InputOffset())
		out = append(append(out, raw[copied:end-len(literal)]...), object...)
		copied = end
	}
}
