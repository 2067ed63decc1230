package edit

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/composition"
)

// PluginSettings are those settings of a package that no MCP server has.
type PluginSettings struct {
	// Config is a JSON object. It is merged into the package's config, and may be empty.
	Config jsontext.Value
	// Secrets names the secrets that the plugin may read, and Tools holds patterns of the tools that it may call.
	Secrets, Tools []string
}

// Configure gives a listed package the settings, and returns its entry. It declares secrets as [Document.Grant] does.
func (d *Document) Configure(source string, s PluginSettings) (composition.Member, error) {
	i, err := d.index(source)
	if err != nil {
		return composition.Member{}, err
	}
	if slices.Contains(s.Secrets, "") {
		return composition.Member{}, fmt.Errorf("%w: the name of a secret is empty", ErrNeeds)
	}
	config, err := configOf(s.Config)
	if err != nil {
		return composition.Member{}, err
	}
	have, grants, fields := d.file.Members()[i].Grants, mapping().asBlock(), mapping()
	grants.put("secrets", itemsBeyond(have.Secrets, s.Secrets))
	grants.put("tools", itemsBeyond(have.Tools, s.Tools))
	fields.put("config", config)
	fields.put("grants", grants)
	if err := checkText(fields); err != nil {
		return composition.Member{}, err
	}
	err = d.change("give the package this: "+style{}.inline(fields, false), func(next *draft) error {
		if err := next.merge(packagesPath.item(i), fields); err != nil {
			return err
		}
		return next.declareMissing(s.Secrets)
	})
	if err != nil {
		return composition.Member{}, err
	}
	return d.file.Members()[i], nil
}

// itemsBeyond returns a list of the wanted items that have lacks.
func itemsBeyond(have, wanted []string) *node {
	lacking := slices.DeleteFunc(slices.Sorted(slices.Values(wanted)), func(item string) bool { return slices.Contains(have, item) })
	return list(stringItems(slices.Compact(lacking))...)
}

// configOf returns a JSON object as the value of a package's field "config". Its keys keep their order, and its
// numbers their digits.
func configOf(config jsontext.Value) (*node, error) {
	switch {
	case len(config) == 0:
		return mapping(), nil
	case !config.IsValid() || config.Kind() != '{':
		return nil, fmt.Errorf(`%w: the config is not a JSON object, such as {"limit": 3}`, ErrNeeds)
	}
	return readJSON(jsontext.NewDecoder(bytes.NewReader(config))), nil
}

// readJSON reads the next value of a text that is known to be valid, so no read can fail.
func readJSON(dec *jsontext.Decoder) *node {
	token, _ := dec.ReadToken()
	var n *node
	switch token.Kind() {
	case '{':
		n = mapping()
		for dec.PeekKind() != '}' {
			key := readJSON(dec).text
			n.entries = append(n.entries, field(key, readJSON(dec)))
		}
	case '[':
		n = list()
		for dec.PeekKind() != ']' {
			n.entries = append(n.entries, &entry{value: readJSON(dec)})
		}
	case '"':
		return quoted(token.String())
	case 'n':
		return &node{kind: nullKind}
	default:
		return &node{kind: scalarKind, text: token.String(), typed: true}
	}
	_, _ = dec.ReadToken()
	return n
}
