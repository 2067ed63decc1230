package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/frockhost/frockhost/internal/text"
)

// Validate checks v against the schema. The error is one short line that names
// each place at fault. It quotes keys but never values, which may be secret.
func (s *Schema) Validate(v Value) error {
	if v.valid == s {
		return nil
	}
	if v.inspected != s {
		if err := s.inspect(s.root, v, false); err != nil {
			return err
		}
	}
	err := s.root.validate(v.tree)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		if s.secondReading != nil {
			if second, err := s.secondReading(); err == nil && second.Validate(v) == nil {
				return nil
			}
		}
		return errors.New(explain(invalid))
	}
	return err
}

// validate runs the library's validator on a JSON value. The inspector must already have found that this will not
// take too long.
func (n *node) validate(tree any) (err error) {
	defer recoverAsError(&err)
	return n.src.Validate(tree)
}

// explain turns the validator's tree of errors into one short line.
func explain(err *jsonschema.ValidationError) string {
	const maxShown, maxWorded = 5, 1000
	all := leaves(err)
	var lines []string
	for _, leaf := range all[:min(len(all), maxWorded)] {
		at := path(leaf.InstanceLocation)
		if _, ok := leaf.ErrorKind.(*kind.PropertyNames); ok {
			at = nil // The location of this kind of error is wrong, because the validator overwrites it later.
		}
		lines = append(lines, at.prefixTo(describe(leaf)))
	}
	slices.Sort(lines)
	lines = slices.Compact(lines)
	if len(lines) > maxShown {
		lines = append(lines[:maxShown], "and more")
	}
	return strings.Join(lines, "; ")
}

// leaves returns the specific errors in the validator's tree, without those that only group others.
func leaves(err *jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch err.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		var out []*jsonschema.ValidationError
		for _, cause := range err.Causes {
			out = append(out, leaves(cause)...)
		}
		return out
	case *kind.AnyOf, *kind.OneOf:
		if len(err.Causes) > 0 {
			return closestAlternative(err)
		}
	}
	return []*jsonschema.ValidationError{err}
}

// closestAlternative explains a value that meets no alternative of anyOf or oneOf. It reports the faults of the
// alternative that was most likely meant: one of the right type, whose const values match, and with the fewest
// faults. If no alternative has the value's type, it lists the types that would do.
func closestAlternative(err *jsonschema.ValidationError) []*jsonschema.ValidationError {
	// An alternative whose const does not match is ranked as if it had this many faults, since a const usually
	// tells the members of a union apart.
	const wrongTag = 100
	var (
		best  []*jsonschema.ValidationError
		least int
		types kind.Type
		tags  = map[string][]any{}
	)
	for _, cause := range err.Causes {
		faults := leaves(cause)
		if len(faults) == 0 {
			continue
		}
		if t, ok := faults[0].ErrorKind.(*kind.Type); ok && len(faults[0].InstanceLocation) == len(err.InstanceLocation) {
			types.Got, types.Want = t.Got, append(types.Want, t.Want...)
			continue
		}
		score := len(faults)
		for _, f := range faults {
			if c, ok := f.ErrorKind.(*kind.Const); ok {
				at := path(f.InstanceLocation).String()
				score, tags[at] = score+wrongTag, append(tags[at], c.Want)
			}
		}
		if best == nil || score < least {
			best, least = faults, score
		}
	}
	if best == nil {
		return []*jsonschema.ValidationError{{InstanceLocation: err.InstanceLocation, ErrorKind: &types}}
	}
	for _, f := range best {
		if _, ok := f.ErrorKind.(*kind.Const); ok {
			f.ErrorKind = &kind.Enum{Want: tags[path(f.InstanceLocation).String()]}
		}
	}
	return best
}

func describe(err *jsonschema.ValidationError) string {
	switch k := err.ErrorKind.(type) {
	case *kind.Type:
		return fmt.Sprintf("got %s, want %s", k.Got, strings.Join(slices.Compact(slices.Sorted(slices.Values(k.Want))), " or "))
	case *kind.Required:
		return "missing required " + properties(k.Missing)
	case *kind.AdditionalProperties:
		return "unknown " + properties(slices.Sorted(slices.Values(k.Properties)))
	case *kind.Dependency:
		return fmt.Sprintf("%s also needs the %s", quote(k.Prop), properties(k.Missing))
	case *kind.DependentRequired:
		return fmt.Sprintf("%s also needs the %s", quote(k.Prop), properties(k.Missing))
	case *kind.PropertyNames:
		return fmt.Sprintf("the key %s is not allowed", quote(k.Property))
	case *kind.Const:
		return "must be " + literal(k.Want)
	case *kind.Enum:
		if len(k.Want) == 1 {
			return "must be " + literal(k.Want[0])
		}
		return "must be one of " + join(k.Want, literal)
	case *kind.Format:
		return "must be a valid " + safe(k.Want)
	case *kind.Pattern:
		return "must match the pattern " + safe(k.Want)
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("length must be at least %d, not %d", k.Want, k.Got)
	case *kind.MaxLength:
		return fmt.Sprintf("length must be at most %d, not %d", k.Want, k.Got)
	case *kind.MinItems:
		return fmt.Sprintf("the number of items must be at least %d, not %d", k.Want, k.Got)
	case *kind.MaxItems:
		return fmt.Sprintf("the number of items must be at most %d, not %d", k.Want, k.Got)
	case *kind.MinProperties:
		return fmt.Sprintf("the number of properties must be at least %d, not %d", k.Want, k.Got)
	case *kind.MaxProperties:
		return fmt.Sprintf("the number of properties must be at most %d, not %d", k.Want, k.Got)
	case *kind.AdditionalItems:
		return fmt.Sprintf("too many items; remove the last %d", k.Count)
	case *kind.UniqueItems:
		return fmt.Sprintf("items %d and %d must not be equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.OneOf:
		return `meets more than one of the "oneOf" alternatives`
	case *kind.FalseSchema:
		return "not allowed"
	case *kind.Not:
		return `has a form that "not" rules out`
	}
	return "does not meet " + quote(strings.Join(err.ErrorKind.KeywordPath(), "/"))
}

func properties(names []string) string {
	if len(names) == 1 {
		return "property " + quote(names[0])
	}
	return "properties " + join(names, quote)
}

func join[T any](items []T, show func(T) string) string {
	const maxShown = 12
	var words []string
	for _, item := range items[:min(len(items), maxShown)] {
		words = append(words, show(item))
	}
	if len(items) > maxShown {
		words = append(words, fmt.Sprintf("and %d more", len(items)-maxShown))
	}
	return strings.Join(words, ", ")
}

// literal formats a value from a schema, such as an enum's, for an error message.
func literal(v any) string {
	if s, ok := v.(string); ok {
		return quote(s)
	}
	raw, _ := json.Marshal(v) // A value that was parsed from JSON always encodes.
	return text.Line(clip(string(raw)))
}

func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return clip(r.FloatString(digits))
}

// A path leads from the root of a value to a part of it.
type path []string

var plainKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL_$][\pL\d_$-]*$`) })

// String writes the path as a program would: edits[0].text.
func (p path) String() string {
	var b strings.Builder
	for _, token := range p {
		if _, err := strconv.ParseUint(token, 10, 32); err == nil {
			b.WriteString("[" + token + "]")
		} else if len(token) <= 80 && plainKey().MatchString(token) {
			b.WriteString("." + token)
		} else {
			b.WriteString("[" + quote(token) + "]")
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

func (p path) prefixTo(message string) string {
	if len(p) == 0 {
		return message
	}
	return p.String() + ": " + message
}

func (p path) last() string {
	if len(p) == 0 {
		return ""
	}
	return p[len(p)-1]
}

// quote, safe and clip shorten untrusted text for an error message. quote and safe also escape it for a
// terminal.
func quote(s string) string { return strconv.Quote(clip(s)) }
func safe(s string) string  { return text.Line(clipTo(s, 300)) }
func clip(s string) string  { return clipTo(s, 80) }

func clipTo(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return s
	}
	return text.Cut(s, maxBytes) + "…"
}
