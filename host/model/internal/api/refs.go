package api

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// A place is a subschema, and the resource against which its references are resolved. That is the nearest schema
// around it with an id, or else the whole document.
type place struct{ schema, resource json.RawMessage }

// enter returns the place as its own keywords see it. members are those of p's schema.
func (p place) enter(members object) place {
	if id := idOf(members); id != "" && id[0] != '#' {
		p.resource = p.schema
	}
	return p
}

func idOf(s object) string { return cmp.Or(decode[string](s.get("$id")), decode[string](s.get("id"))) }

// definitions gathers the subschemas that a document refers to. A reference may point anywhere, such as into a tuple
// or at a property that is about to be renamed. So each target is copied to the root's $defs, where nothing moves it.
type definitions struct {
	document json.RawMessage
	targets  []target
	// names holds each target's name by the text of its schema, and taken holds the same names as a set.
	names map[string]string
	taken map[string]bool
	// labelled holds the subschemas that have an id or an anchor. It is nil until a reference needs it.
	labelled map[string]place
	// parsed holds the members of each object that a JSON pointer has passed through, by the object's first byte.
	parsed map[*byte]object
}

type target struct {
	name string
	place
}

func newDefinitions(document json.RawMessage) definitions {
	return definitions{document: document, names: map[string]string{}, taken: map[string]bool{}, parsed: map[*byte]object{}}
}

// refer returns the reference to use in place of ref, or nil if the document does not hold its target.
func (d *definitions) refer(ref string, resource json.RawMessage) json.RawMessage {
	at := d.resolve(ref, resource)
	if at.schema == nil {
		return nil
	}
	name, known := d.names[string(at.schema)]
	if !known {
		name = alias(cmp.Or(strings.Trim(path.Base(ref), "#"), "root"), d.taken)
		d.names[string(at.schema)] = name
		d.targets = append(d.targets, target{name, at})
	}
	return encode("#/$defs/" + name)
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

func (d *definitions) resolve(ref string, resource json.RawMessage) place {
	u, err := url.Parse(ref)
	if err != nil {
		return place{}
	}
	at := place{resource, resource}
	if id, _, _ := strings.Cut(ref, "#"); id != "" {
		at = d.find(path.Base(id))
	}
	pointer, isPointer := strings.CutPrefix(u.Fragment, "/")
	if u.Fragment == "" {
		return at
	} else if !isPointer {
		return d.find("#" + u.Fragment)
	}
	for token := range strings.SplitSeq(pointer, "/") {
		members := d.members(at.schema)
		at = at.enter(members)
		at.schema = members.get(unescapeToken.Replace(token))
	}
	return at
}

// members is like [children], but parses each value once, however many references pass through it.
func (d *definitions) members(raw json.RawMessage) object {
	if len(raw) == 0 {
		return nil
	}
	if d.parsed[&raw[0]] == nil {
		d.parsed[&raw[0]] = children(raw)
	}
	return d.parsed[&raw[0]]
}

// children returns the members of an object, or the elements of a list with their indexes for names.
func children(raw json.RawMessage) object {
	if kind(raw) != '[' {
		return parseObject(raw)
	}
	var elements object
	for i, element := range decode[[]json.RawMessage](raw) {
		elements = append(elements, member{strconv.Itoa(i), element})
	}
	return elements
}

// find returns the subschema with a label, which is the last part of an id, or '#' and an anchor.
func (d *definitions) find(label string) place {
	if d.labelled == nil {
		d.labelled = map[string]place{}
		d.index(place{d.document, d.document})
	}
	return d.labelled[label]
}

func (d *definitions) index(at place) {
	members := children(at.schema)
	at = at.enter(members)
	for _, m := range members {
		switch {
		case kind(m.value) != '"':
			d.index(place{m.value, at.resource})
		case m.name == "$id", m.name == "id":
			d.labelled[path.Base(strings.TrimSuffix(decode[string](m.value), "#"))] = at
		case m.name == "$anchor", m.name == "$dynamicAnchor":
			d.labelled["#"+decode[string](m.value)] = at
		}
	}
}
