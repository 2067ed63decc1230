package mcpclient

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
)

// From revision 2026-07-28 on, a request repeats its method, its subject and some of a tool's arguments in headers,
// so that a load balancer can route it without reading the body. A server refuses a request whose headers differ
// from its body.

// mirrorAnnotation is the keyword by which a tool's schema asks for an argument to be repeated in a header.
const mirrorAnnotation = "x-mcp-header"

// mirror adds to h the headers that repeat parts of m.
func mirror(h http.Header, m *outgoing) {
	h.Set("Mcp-Method", m.method)
	switch m.method {
	case "tools/call", "prompts/get":
		mirrorValue(h, "Mcp-Name", lookUp(m.params, "name"))
	case "resources/read":
		mirrorValue(h, "Mcp-Name", lookUp(m.params, "uri"))
	}
	if m.tool == nil {
		return
	}
	paths, _ := mirroredArguments(m.tool.InputSchema) // A tool with a faulty annotation is never listed.
	arguments := lookUp(m.params, "arguments")
	for name, path := range paths {
		mirrorValue(h, "Mcp-Param-"+name, lookUp(arguments, path...))
	}
}

// lookUp returns the value that a path of member names leads to, or nil.
func lookUp(v jsontext.Value, path ...string) jsontext.Value {
	for _, name := range path {
		var members map[string]jsontext.Value
		if json.Unmarshal(v, &members, lenient) != nil {
			return nil
		}
		v = members[name]
	}
	return v
}

// mirrorValue sets a header to a string, number or boolean, and leaves it out for any other value.
func mirrorValue(h http.Header, name string, v jsontext.Value) {
	const open, shut = "=?base64?", "?="
	s := string(v)
	switch v.Kind() {
	case 't', 'f':
	case '0':
		if f, err := strconv.ParseFloat(s, 64); err == nil && strings.ContainsAny(s, ".eE") { // 42.0 is the integer 42.
			s = strconv.FormatFloat(f, 'f', -1, 64)
		}
	case '"':
		if json.Unmarshal(v, &s, lenient) != nil {
			return
		}
	default:
		return
	}
	unsafe := strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || s != strings.TrimSpace(s) || strings.HasPrefix(s, open) && strings.HasSuffix(s, shut) {
		s = open + base64.StdEncoding.EncodeToString([]byte(s)) + shut
	}
	h.Set(name, s)
}

// mirroredArguments returns, for each header that a tool's input schema asks for, the path of its argument. The error
// is for an annotation that MCP forbids, which makes the whole tool unusable over HTTP.
func mirroredArguments(schema jsontext.Value) (map[string][]string, error) {
	if !bytes.Contains(schema, []byte(mirrorAnnotation)) {
		return nil, nil
	}
	var root any
	if err := json.Unmarshal(schema, &root, lenient); err != nil {
		return nil, err
	}
	paths := mirrored{}
	return paths, paths.collect(root, nil, true)
}

// mirrored maps the name of a header, in lower case, to the path of the argument that it repeats.
type mirrored map[string][]string

// collect adds the annotations in a schema and those below it. direct says that only properties lead from the root
// to the schema, along path.
func (m mirrored) collect(schema any, path []string, direct bool) error {
	var below []any
	switch s := schema.(type) {
	case []any:
		below = s
	case map[string]any:
		for keyword, value := range s {
			named, _ := value.(map[string]any)
			switch keyword {
			case mirrorAnnotation:
				if err := m.add(value, s["type"], path, direct); err != nil {
					return err
				}
			case "properties":
				for name, property := range named {
					if err := m.collect(property, append(slices.Clip(path), name), direct); err != nil {
						return err
					}
				}
			case "$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties":
				below = slices.AppendSeq(below, maps.Values(named))
			case "const", "default", "enum", "examples": // These hold data, in which the keyword means nothing.
			default:
				below = append(below, value)
			}
		}
	}
	for _, s := range below {
		if err := m.collect(s, nil, false); err != nil {
			return err
		}
	}
	return nil
}

func (m mirrored) add(annotation, argumentType any, path []string, direct bool) error {
	name, _ := annotation.(string)
	name = strings.ToLower(name)
	switch {
	case !direct || len(path) == 0:
		return errors.New(mirrorAnnotation + " is on something other than a plain argument")
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%s %.64q cannot name a header", mirrorAnnotation, name)
	case argumentType != "string" && argumentType != "integer" && argumentType != "boolean":
		return fmt.Errorf("%s %.64q is on an argument that is no string, integer or boolean", mirrorAnnotation, name)
	case m[name] != nil:
		return fmt.Errorf("%s %.64q is used twice", mirrorAnnotation, name)
	}
	m[name] = path
	return nil
}
