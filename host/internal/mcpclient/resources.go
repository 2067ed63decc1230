package mcpclient

import (
	stdjson "encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/wire"
)

// The host reaches a server's resources and prompts by calling two tools that it makes up, so that policy, hooks and
// the log cover them. This file turns those calls back into MCP's requests.

// resource serves [wire.ToolResource]. It lists, completes, subscribes or reads, by the arguments that it is given.
func (a *adapter) resource(c *call, args object) (*wire.ToolResult, error) {
	uri, subscribe := args.get("uri"), args.get("subscribe")
	switch {
	case stringOf(uri) == theList:
		return a.listResources(c)
	case args.get("complete") != nil:
		return a.complete(c, object{{"type", quote("ref/resource")}, {"uri", uri}}, args)
	case subscribe != nil && !a.config.pinned().Subscribe:
		return nil, notMadef("the server's manifest records no subscriptions")
	case subscribe.Kind() == 't':
		return jsonResult(object{}.encode()), a.subscribe(c, stringOf(uri))
	case subscribe != nil:
		return jsonResult(object{}.encode()), a.unsubscribe(c, stringOf(uri))
	}
	raw, err := a.converse(request{method: "resources/read", params: object{{"uri", uri}}, call: c})
	if err != nil {
		return nil, err
	}
	return readResult(raw)
}

func (a *adapter) listResources(c *call) (*wire.ToolResult, error) {
	if c.client != nil && a.agreed.Load().can("resources", "listChanged") {
		// A client that has the list is told when it changes. The binding refuses a caller that cannot be told.
		_ = a.follow(c, theList, true)
	}
	var both object
	for _, kind := range []struct{ method, member string }{
		{"resources/list", "resources"}, {"resources/templates/list", "resourceTemplates"},
	} {
		all, err := a.listAll(c.ctx, request{method: kind.method, call: c}, kind.member)
		// A server may have only fixed resources, or only templates.
		if refusal, ok := errors.AsType[*rpcError](err); err != nil && (!ok || refusal.Code != codeMethodNotFound) {
			return nil, err
		}
		both = both.with(kind.member, encodeArray(all))
	}
	return jsonResult(both.encode()), nil
}

// prompt serves [wire.ToolPrompt]. It gets or completes a prompt that the server still describes as it was pinned.
func (a *adapter) prompt(c *call, listed *catalog, args object) (*wire.ToolResult, error) {
	name := args.get("name")
	pinned, now := promptNamed(a.config.pinned().Prompts, stringOf(name)), promptNamed(listed.prompts, stringOf(name))
	switch {
	case pinned == nil:
		return a.refusalResult(&rpcError{Code: codeInvalidParams, Message: "the server's manifest has no prompt " + string(name)}), nil
	case now == nil:
		return nil, notMadef("the server does not list the prompt %s here", name)
	case !a.describesAlike(pinned, now):
		return nil, notMadef("the prompt %s has changed since it was pinned", name)
	case args.get("complete") != nil:
		return a.complete(c, object{{"type", quote("ref/prompt")}, {"name", name}}, args)
	}
	raw, err := a.converse(request{method: "prompts/get", params: object{{"name", name}}.with("arguments", args.get("arguments")), call: c})
	if err != nil {
		return nil, err
	}
	return promptResult(raw)
}

// promptNamed returns the descriptor that has a name, or nil if none or several do.
func promptNamed(prompts []stdjson.RawMessage, name string) (found object) {
	for _, raw := range prompts {
		p := objectOf(jsontext.Value(raw))
		if stringOf(p.get("name")) != name {
			continue
		} else if found != nil {
			return nil
		}
		found = p
	}
	return found
}

func (a *adapter) describesAlike(pinned, now object) bool {
	return sameJSON(pinned.encode(), restoreNewer(now, pinned, a.agreed.Load().revision).encode())
}

// complete asks the server how an argument of the prompt or template ref may go on.
func (a *adapter) complete(c *call, ref, args object) (*wire.ToolResult, error) {
	asked := objectOf(args.get("complete"))
	params := object{{"ref", ref.encode()}}.with("argument", asked.get("argument")).with("context", asked.get("context"))
	raw, err := a.request(c.ctx, request{method: "completion/complete", params: params, call: c})
	if err != nil {
		return nil, err
	}
	return jsonResult(raw), nil
}
