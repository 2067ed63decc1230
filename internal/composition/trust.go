package composition

import (
	"fmt"
	"slices"
	"strings"
)

const maxTrustEntries = 512

// A Trust is an entry of the file's "trust". A package whose source it matches must be signed by one of its keys. If
// several entries match, each must be met, so no entry can weaken another.
type Trust struct {
	// Source is the pattern as the file writes it.
	Source string
	// Keys holds the absolute paths of files with public keys. It is never empty.
	Keys     []string
	Position Position

	pattern place
}

// Trust returns the file's entries under "trust", in order.
func (f *File) Trust() []Trust { return f.trust }

func decodeTrust(v value) []Trust {
	if len(v.items) > maxTrustEntries {
		v.errorf("there are %d entries, and the most is %d", len(v.items), maxTrustEntries)
		return nil
	}
	return listOf(v, func(v value) Trust {
		t := Trust{Position: v.pos}
		v.fields(fields{"source": t.decodeSource, "keys": t.decodeKeys}, "source", "keys")
		return t
	})
}

func (t *Trust) decodeSource(v value) {
	t.Source = v.nonEmpty()
	var err error
	t.pattern, err = parseTrustPattern(t.Source)
	if err != nil && t.Source != "" {
		v.errorf("%v", err)
	}
}

func (t *Trust) decodeKeys(v value) {
	if v.kind == nullNode || v.kind == listNode && len(v.items) == 0 {
		v.errorf("name the file of at least one public key, as in [./keys/cosign.pub]")
	}
	t.Keys = listOf(v, func(v value) string {
		if strings.Contains(v.text, "-----BEGIN") || strings.Contains(v.text, " AAAA") || strings.Contains(v.text, "://") {
			v.errorf("save the public key in a file, and write that file's path here")
			return ""
		}
		if strings.Contains(v.text, cwdVariable) {
			v.errorf("a key cannot depend on ${cwd}; write a path relative to this file")
		}
		return v.path()
	})
}

// applyTrust gives each member the entries that match its source.
func (f *File) applyTrust() {
	for i, m := range f.members {
		if !m.IsFetched() {
			continue
		}
		source := placeOf(m.Reference)
		for _, t := range f.trust {
			if t.pattern.matches(source) {
				f.members[i].Trust = append(f.members[i].Trust, t)
			}
		}
	}
}

// lintTrust warns of each entry that applies to no package, since a slip in a pattern leaves packages unchecked.
func (p *planner) lintTrust() {
	for _, t := range p.file.trust {
		same := func(other Trust) bool { return other.pattern == t.pattern }
		if !slices.ContainsFunc(p.file.members, func(m Member) bool { return slices.ContainsFunc(m.Trust, same) }) {
			p.warnAboutFile(fmt.Sprintf("the trust entry for %s at %s matches no package", quote(t.Source), t.Position),
				"A pattern matches the whole source without its tag. To match all below a path, end it with /*.")
		}
	}
}
