package schema

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// A patch is a change to the text of a JSON value. Working on text keeps the
// order of keys and the spelling of numbers. A nil patch changes nothing.
type patch struct {
	// A patch may convert the whole value: unquoted replaces its text, or wrap puts it in an array. inner then
	// applies to the unquoted text, or to the array's one element.
	unquoted []byte
	wrap     bool
	inner    *patch

	// A patch that converts nothing changes the children of an object or array, and may add members.
	children map[step]*patch
	added    []member
}

// with returns p with the change child added at the given key or index. If child is nil, it allocates nothing.
func (p *patch) with(at step, child *patch) *patch {
	if child == nil {
		return p
	}
	if p == nil {
		p = &patch{children: map[step]*patch{}}
	}
	p.children[at] = child
	return p
}

// apply appends the patched form of raw to out.
func (p *patch) apply(out, raw []byte) ([]byte, error) {
	switch {
	case p == nil:
		return append(out, raw...), nil
	case p.unquoted != nil:
		return p.inner.apply(out, p.unquoted)
	case p.wrap:
		out, err := p.inner.apply(append(out, '['), raw)
		return append(out, ']'), err
	}

	dec := jsontext.NewDecoder(bytes.NewBuffer(raw))
	open, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	isObject := open.Kind() == '{'
	copied, count := 0, 0
	for ; dec.PeekKind() != '}' && dec.PeekKind() != ']'; count++ {
		at := step{index: count}
		if isObject {
			key, err := dec.ReadToken()
			if err != nil {
				return nil, err
			}
			at = step{key.String(), -1}
		}
		value, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		if child := p.children[at]; child != nil {
			end := int(dec.InputOffset())
			out, err = child.apply(append(out, raw[copied:end-len(value)]...), value)
			if err != nil {
				return nil, err
			}
			copied = end
		}
	}

	end := int(dec.InputOffset())
	out = append(out, raw[copied:end]...)
	for i, m := range p.added {
		if count+i > 0 {
			out = append(out, ',')
		}
		out, err = jsontext.AppendQuote(out, m.name)
		if err != nil {
			return nil, err
		}
		out = append(append(out, ':'), m.raw...)
	}
	return append(out, raw[end:]...), nil
}
