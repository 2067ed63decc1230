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

// A catalog is the list of tools that clients are given. It is immutable.
type catalog struct {
	tools []*mcp.Tool
	// promised holds, by tool name, the output schemas that are listed to clients. A client checks each result
	// against its tool's schema.
	promised map[string]func() (*schema.Schema, error)
	// exposer is the id of the current generation of packages if any of them has an agent/tool-exposure hook, and
	// otherwise empty. The catalog does not hold what those hooks return, so when there are any, clients are told
	// after every reload that the list of tools has changed.
	exposer string
}

// refresh rebuilds the catalog from the host's tools, tells the clients if it has changed, and returns it.
func (s *server) refresh() *catalog {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	last := s.catalog.Load()
	tools, generation, err := s.allTools()
	switch _, unmounted := errors.AsType[*host.MountError](err); {
	case errors.Is(err, host.ErrDraining) && last != nil:
		// While the host is shutting down, the previous list of tools is kept, since the results of calls in
		// flight are still checked against its output schemas.
		return last
	case err != nil && !unmounted && s.life.Err() == nil:
		// A failure to mount the packages is not logged here, because clients get it as a notice of
		// [host.Host.Problem].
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

// list answers tools/list with the tools that the agent/tool-exposure hooks show to this client.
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

// allTools returns the current generation's tools before any hook has hidden or reworded them.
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

// newCatalog converts tools to MCP's form. If edited says that a hook may edit results, it lists no output
// schema: a redactor may rightly break any schema, and a client would then throw away the result of a call
// that worked.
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

// describesObject reports whether a schema's type is "object", which MCP requires of a tool's output schema.
func describesObject(raw json.RawMessage) bool {
	var root map[string]json.RawMessage
	return json.Unmarshal(raw, &root) == nil && string(root["type"]) == `"object"`
}

// portable reports whether a schema avoids what validators disagree on: regular expressions, and ids, which
// share one namespace in a client. The TypeScript client compiles every output schema as it lists the tools,
// and fails the whole list if one does not compile.
func portable(raw json.RawMessage) bool {
	for dec := jsontext.NewDecoder(bytes.NewReader(raw)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return true
		}
		if within, n := dec.StackIndex(dec.StackDepth()); within != '{' || n%2 == 0 {
			continue // Only the names of an object's members can be keywords.
		}
		switch token.String() {
		case "patternProperties":
			return false
		case "pattern", "$id", "id":
			// "pattern", "$id" or "id" with a string value is the JSON Schema keyword. With any other value it is
			// a property that merely has this name.
			if dec.PeekKind() == '"' {
				return false
			}
		}
	}
}

// spellOutBooleans rewrites the properties whose schema is true or false as objects that mean the same. MCP
// requires objects there, and the TypeScript client rejects the whole list of tools if one is not.
func spellOutBooleans(raw json.RawMessage) json.RawMessage {
	var out json.RawMessage
	copied := 0
	for dec := jsontext.NewDecoder(bytes.NewReader(raw)); ; {
		token, err := dec.ReadToken()
		if err != nil { // The error can only be the end of the input, since the host has already parsed this schema.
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
