package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// baseURL is the address that the compiler is given for every schema. It has a path, so that a relative
	// reference resolves to another document and is refused.
	baseDir = "frock:///"
	baseURL = baseDir + "schema"

	// maxParts bounds a document's objects and booleans, any of which may be a
	// subschema. The compiler's time is quadratic in their number.
	maxParts = 5000
)

// A Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	root *node
	// hasCaseVariants is true if two of the schema's property names differ only in case.
	hasCaseVariants bool
	hasPatterns     bool
	// secondReading, if set, compiles the schema by which a value that root refuses may still be valid.
	secondReading func() (*Schema, error)
}

// Compile compiles an untrusted schema. It refuses references to other
// documents, cycles that never descend into the value, and schemas that are
// too large once their references are expanded. It does not keep raw.
//
// A schema with no "$schema" is read as the newest of drafts 2020-12, 7 and 4
// in which it is valid.
func Compile(raw json.RawMessage) (*Schema, error) { return compileCached(raw, oneDialect) }

func compileCached(raw json.RawMessage, r reading) (s *Schema, err error) {
	key := cacheKey{string(raw), r}
	if s := compiled.get(key); s != nil {
		return s, nil
	}
	doc, err := Parse(raw)
	if err != nil {
		return nil, err
	}
	if r == oneDialect {
		s, err = compile(doc.tree, r)
	} else {
		s, err = compileForServer(doc)
	}
	if err != nil {
		return nil, err
	}
	compiled.put(key, s)
	return s, nil
}

func compile(doc any, r reading) (*Schema, error) {
	var c documentStats
	c.count(doc, true)
	if c.parts > maxParts {
		return nil, fmt.Errorf("the schema is too large: it has %d parts, and the limit is %d", c.parts, maxParts)
	}
	root, err := compileAnyDraft(doc, r)
	if err != nil {
		return nil, compileError(err)
	}
	return link(root, c.nestedID)
}

// A documentStats holds the facts about a schema's document that are gathered before it is compiled.
type documentStats struct {
	parts    int
	nestedID bool
}

func (c *documentStats) count(v any, root bool) {
	switch v := v.(type) {
	case bool:
		c.parts++
	case []any:
		for _, e := range v {
			c.count(e, false)
		}
	case map[string]any:
		c.parts++
		if _, ok := v["$id"].(string); ok && !root {
			c.nestedID = true
		}
		for _, e := range v {
			c.count(e, false)
		}
	}
}

func compileAnyDraft(doc any, r reading) (*jsonschema.Schema, error) {
	var first error
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
		root, err := compileDraft(doc, draft, r)
		if err == nil {
			return root, nil
		}
		first = cmp.Or(first, err)
		if !writtenForOlderDraft(doc, err) {
			break
		}
	}
	return nil, first
}

// writtenForOlderDraft reports whether err is only about keywords whose form has changed between drafts of JSON
// Schema. An older draft ignores newer keywords, so trying one after any other error would hide a mistake.
func writtenForOlderDraft(doc any, err error) bool {
	members, _ := doc.(map[string]any)
	invalid, ok := metaschemaError(err)
	if !ok || members["$schema"] != nil {
		return false
	}
	for _, leaf := range leaves(invalid) {
		switch path(leaf.InstanceLocation).last() {
		case "items", "$id", "exclusiveMinimum", "exclusiveMaximum":
		default:
			return false
		}
	}
	return true
}

func compileDraft(doc any, draft *jsonschema.Draft, r reading) (_ *jsonschema.Schema, err error) {
	defer recoverAsError(&err)
	c := jsonschema.NewCompiler()
	c.DefaultDraft(draft)
	c.UseLoader(refusingLoader{})
	// The schema's own patterns share one cache and one set of limits. After compiling, the validator calls the
	// same function, concurrently, to check values of the format "regex". Each such call gets a cache of its
	// own.
	own := &patterns{reading: r}
	defer func() { own = nil }()
	c.UseRegexpEngine(func(expr string) (jsonschema.Regexp, error) { return cmp.Or(own, &patterns{reading: r}).compile(expr) })
	if err := c.AddResource(baseURL, doc); err != nil {
		return nil, err
	}
	return c.Compile(baseURL)
}

// refusingLoader refuses every reference to another document. The library's default loader would read files.
type refusingLoader struct{}

func (refusingLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

func externalError(url string) error {
	return fmt.Errorf(`the schema refers to another document, %s; copy what it needs under "$defs"`,
		quote(strings.TrimPrefix(url, baseDir)))
}

func metaschemaError(err error) (*jsonschema.ValidationError, bool) {
	if bad, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return errors.AsType[*jsonschema.ValidationError](bad.Err)
	}
	return nil, false
}

func compileError(err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return externalError(load.URL)
	}
	if invalid, ok := metaschemaError(err); ok {
		return fmt.Errorf("invalid schema: %s", explain(invalid))
	}
	return fmt.Errorf("invalid schema: %s", safe(strings.ReplaceAll(err.Error(), baseURL, "")))
}

// A cache remembers compiled schemas by their text, since each schema is compiled when a composition is planned
// and again when it is mounted. A full cache is emptied.
type cache struct {
	mu      sync.Mutex
	schemas map[cacheKey]*Schema
	size    int
}

type cacheKey struct {
	text    string
	reading reading
}

var compiled cache

func (c *cache) get(key cacheKey) *Schema {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.schemas[key]
}

func (c *cache) put(key cacheKey, s *Schema) {
	const maxSize = 1 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.schemas == nil || c.size+len(key.text) > maxSize {
		c.schemas, c.size = map[cacheKey]*Schema{}, 0
	}
	c.schemas[key] = s
	c.size += len(key.text)
}
