package mcpserver

import (
	"encoding/json"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/sdk"
)

// The MCP SDK's types drop the members that they do not know, refuse unknown types of block, and round large numbers.
// So whatever a wrapped server wrote passes through the SDK as an object, whose values are never decoded.

// An object is a JSON object, split into its members.
type object map[string]json.RawMessage

// parseObject returns the members of a JSON object, and an empty object for anything else.
func parseObject(raw []byte) object {
	var o object
	if json.Unmarshal(raw, &o) != nil || o == nil {
		return object{}
	}
	return o
}

// text returns a member that is a string, or "".
func (o object) text(name string) (s string) {
	_ = json.Unmarshal(o[name], &s) // An error leaves s empty.
	return s
}

// objects returns the objects in a member that is an array.
func (o object) objects(name string) (items []object) {
	var raw []json.RawMessage
	_ = json.Unmarshal(o[name], &raw) // An error leaves raw empty.
	for _, item := range raw {
		if members := parseObject(item); len(members) > 0 {
			items = append(items, members)
		}
	}
	return items
}

// with returns a copy of the object in which one member has another value.
func (o object) with(name string, value any) object {
	changed := maps.Clone(o)
	changed[name] = encode(value)
	return changed
}

// encode is json.Marshal for values that were decoded from JSON or are made of plain data, and so cannot fail.
func encode(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

// rawParams are the params of a notification or request to a client.
type rawParams struct {
	mcp.ParamsBase
	members object
}

func (p *rawParams) MarshalJSON() ([]byte, error) { return json.Marshal(p.members) }

// A rawResult is the result of a request from a client.
type rawResult struct {
	mcp.ResultBase // The entries of ResultBase.Meta replace those of the same name in the member _meta.
	members        object
}

func (r *rawResult) MarshalJSON() ([]byte, error) {
	if len(r.Meta) == 0 {
		return json.Marshal(r.members)
	}
	meta := parseObject(r.members["_meta"])
	for name, value := range r.Meta {
		meta[name] = encode(value)
	}
	return json.Marshal(r.members.with("_meta", meta))
}

// complete returns members as the final result of the request. The result's type is never left to a wrapped server,
// which could otherwise put a question to the client without the grant for that.
func (r *request) complete(members object) *rawResult {
	delete(members, "inputRequests")
	delete(members, "requestState")
	delete(members, "resultType")
	if r.stateless {
		members["resultType"] = encode("complete")
	}
	return &rawResult{members: members}
}

// cacheable is [request.complete] for a list or for a resource's contents. Policy and hooks decide what each caller
// gets, so no result may be shared between users. One is stale at once, unless its server gave it a time to live.
func (r *request) cacheable(members object) *rawResult {
	if r.stateless {
		members["cacheScope"] = encode("private")
		if members["ttlMs"] == nil {
			members["ttlMs"] = encode(0)
		}
	}
	return r.complete(members)
}

// original returns a result as its wrapped server sent it, or the protocol error that the server sent instead. It
// returns neither for a plugin's result, or for one that a hook or masking has changed.
func original(res *sdk.Result) (object, error) {
	if res.MCP == nil {
		return nil, nil
	}
	members := parseObject(res.MCP)
	var failure jsonrpc.Error
	if !res.IsError || len(members) != 1 || json.Unmarshal(members["error"], &failure) != nil {
		return members, nil
	}
	// These two codes are about the host's connection to the server. A client would take them to be about its own.
	if failure.Code == mcp.CodeHeaderMismatch || failure.Code == mcp.CodeUnsupportedProtocolVersion {
		failure.Code = jsonrpc.CodeInternalError
	}
	return nil, &failure
}

// originalOrFailure is [original] for requests other than tools/call. Their results have no way to report a failure,
// so every failure becomes a protocol error.
func originalOrFailure(res *sdk.Result) (object, error) {
	members, err := original(res)
	if err != nil || !res.IsError {
		return members, err
	}
	failure := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: res.Content, Data: encode(mcp.Meta{MetaErrorKind: res.ErrorKind})}
	if res.ErrorKind == sdk.KindRecoverable {
		failure.Code = jsonrpc.CodeInvalidParams
	}
	return nil, failure
}

// document returns the JSON object that a list of resources or of completions came as. If a hook has changed it, the
// object is what the hook left, and is empty if that is no longer JSON.
func document(res *sdk.Result) (object, error) {
	members, err := originalOrFailure(res)
	if members == nil && err == nil {
		members = parseObject([]byte(res.Content))
	}
	return members, err
}
