package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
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

// A catalog is what clients are offered: tools, prompts and the servers that have resources. It is immutable.
type catalog struct {
	tools []listedTool
	// promised holds, by tool name, the output schemas that are listed to clients. A client checks each result
	// against its tool's schema.
	promised map[string]func() (*schema.Schema, error)
	// exposer is the id of the current generation of packages if any of them has an agent/tool-exposure hook, and
	// otherwise empty. The catalog does not hold what those hooks return, so when there are any, clients are told
	// after every reload that the list of tools has changed.
	exposer string

	// packageOf holds the id of each tool's package, also for the tools that only a search finds.
	packageOf map[string]string

	servers   []host.Server
	libraries []*host.Server // libraries are the servers that have resources.
	prompts   []prompt
}

// A listedTool is a tool in MCP's form.
type listedTool struct {
	Name         string          `json:"name"`
	Title        json.RawMessage `json:"title,omitempty"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  object          `json:"annotations"`
	Icons        json.RawMessage `json:"icons,omitempty"`
	Meta         json.RawMessage `json:"_meta,omitempty"`

	repeatable bool
}

// refresh rebuilds the catalog from the host's packages, tells the clients what has changed, and returns it.
func (s *server) refresh() *catalog {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	last := s.catalog.Load()
	next, err := s.currentCatalog()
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
	if last == nil {
		s.catalog.Store(next)
		return next
	}
	sameTools := last.exposer == next.exposer && reflect.DeepEqual(last.tools, next.tools)
	sameServers := reflect.DeepEqual(last.servers, next.servers)
	if sameTools && sameServers && maps.Equal(last.packageOf, next.packageOf) {
		return last
	}
	s.catalog.Store(next)
	// The MCP SDK tells clients that a list has changed only when its own registry is written. So these lines write
	// dummies there, which [server.route] never lets a client see or use.
	if !sameTools {
		s.mcp.AddTool(&mcp.Tool{Name: "unlisted", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	}
	if !sameServers && len(last.prompts)+len(next.prompts) > 0 {
		s.mcp.AddPrompt(&mcp.Prompt{Name: "unlisted"}, nil)
	}
	if !sameServers && len(last.libraries)+len(next.libraries) > 0 {
		s.mcp.AddResource(&mcp.Resource{URI: "frockhost:unlisted"}, nil)
	}
	return next
}

// currentCatalog describes the current generation before any hook has hidden or reworded its tools. With an error, the
// catalog is empty.
func (s *server) currentCatalog() (*catalog, error) {
	run, err := s.host.Begin(s.life, nil)
	if err != nil {
		return newCatalog(nil, nil, false), err
	}
	defer s.closeRun(run)
	c := newCatalog(run.Listed(s.life), run.Servers(), s.hooks(manifest.EventPostExecute))
	c.packageOf = map[string]string{}
	for _, t := range run.Tools() {
		c.packageOf[t.Name] = t.Package
	}
	if s.hooks(manifest.EventToolExposure) {
		c.exposer = run.GenerationID()
	}
	return c, nil
}

// listTools answers tools/list with the tools that the agent/tool-exposure hooks show to this client.
func (x *exchange) listTools(ctx context.Context) (mcp.Result, error) {
	listed := x.refresh()
	if listed.exposer != "" {
		tools, err := x.exposedTools(ctx)
		if err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "frockhost could not list the tools: " + err.Error()}
		}
		listed = newCatalog(tools, listed.servers, x.hooks(manifest.EventPostExecute))
	}
	return x.cacheable(object{"tools": encode(listed.tools)}), nil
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
	return exposed.Listed(ctx), nil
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
func newCatalog(tools []host.Tool, servers []host.Server, edited bool) *catalog {
	c := &catalog{tools: []listedTool{}, promised: map[string]func() (*schema.Schema, error){}, servers: servers, prompts: promptsOf(servers)}
	for i, s := range servers {
		if s.ResourceTool != "" {
			c.libraries = append(c.libraries, &servers[i])
		}
	}
	for _, t := range tools {
		if isPseudoTool(servers, t.Name) {
			continue
		}
		pinned := parseObject(t.MCP)
		listed := listedTool{
			Name: t.Name, Title: pinned["title"], Description: t.Description, InputSchema: spellOutBooleans(t.InputSchema),
			Annotations: parseObject(pinned["annotations"]), Icons: pinned["icons"], Meta: pinned["_meta"],
			repeatable: t.Idempotent || t.ReadOnly,
		}
		// These two hints say how the host treats the tool, which the operator may have changed in the manifest.
		listed.Annotations["readOnlyHint"], listed.Annotations["idempotentHint"] = encode(t.ReadOnly), encode(listed.repeatable)
		if !edited && describesObject(t.OutputSchema) && portable(t.OutputSchema) {
			listed.OutputSchema = spellOutBooleans(t.OutputSchema)
			c.promised[t.Name] = sync.OnceValues(func() (*schema.Schema, error) { return schema.CompileForServer(t.OutputSchema) })
		}
		c.tools = append(c.tools, listed)
	}
	return c
}

// isPseudoTool reports whether the named tool stands for a server's resources or prompts. Clients reach those through
// MCP's own methods, and do not see the tool.
func isPseudoTool(servers []host.Server, name string) bool {
	return name != "" && slices.ContainsFunc(servers, func(s host.Server) bool { return name == s.ResourceTool || name == s.PromptTool })
}

// tool returns the listed tool of that name, or the zero value.
func (c *catalog) tool(name string) listedTool {
	if i := slices.IndexFunc(c.tools, func(t listedTool) bool { return t.Name == name }); i >= 0 {
		return c.tools[i]
	}
	return listedTool{}
}

// library returns the package with that id if it has resources, and otherwise nil.
func (c *catalog) library(id string) *host.Server {
	if i := slices.IndexFunc(c.libraries, func(s *host.Server) bool { return s.Package == id }); i >= 0 {
		return c.libraries[i]
	}
	return nil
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
