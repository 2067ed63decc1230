package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/signature"
)

const maxKeyFile = 1 << 20

// A demand is a trust entry that matches the member, with the keys that its files hold now.
type demand struct {
	composition.Trust
	keys []signature.Key
}

// demands are all that a revision must meet. A member that no entry matches has none.
type demands []demand

// loadDemands reads the member's key files with parse. They are read for each check, so a key that has been taken out
// stops counting at once.
func (j *job) loadDemands(parse func([]byte) ([]signature.Key, error)) (all demands, _ error) {
	for _, entry := range j.member.Trust {
		d := demand{Trust: entry}
		for _, path := range entry.Keys {
			keys, err := readKeys(path, parse)
			if err != nil {
				return nil, problem(fmt.Sprintf("the key file %s cannot be used: %v", path, err), "It is named by the trust entry at "+entry.Position.String()+".")
			}
			d.keys = append(d.keys, keys...)
		}
		all = append(all, d)
	}
	return all, nil
}

func readKeys(path string, parse func([]byte) ([]signature.Key, error)) ([]signature.Key, error) {
	data, err := hostfs.ReadSmall(path, maxKeyFile)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, e.Err
	}
	return parse(data)
}

// evidence is what a repository has to show for one revision.
type evidence struct {
	signatures []signature.Signature
	// notes tell the user of the signatures, and of whatever was found that does not count as one.
	notes []string
	// howToSign is the command with which the publisher would sign the revision.
	howToSign string
}

// unmet returns the first demand that no signature meets, or nil.
func (all demands) unmet(signatures []signature.Signature) *demand {
	for i, d := range all {
		trusted := func(s signature.Signature) bool { return slices.ContainsFunc(d.keys, s.MadeBy) }
		if !slices.ContainsFunc(signatures, trusted) {
			return &all[i]
		}
	}
	return nil
}

// check refuses the revision, which the user knows as name, unless the evidence meets every demand.
func (all demands) check(name string, found evidence) error {
	d := all.unmet(found.signatures)
	if d == nil {
		return nil
	}
	lines := append(abridge(found.notes), fmt.Sprintf("the trust entry at %s asks for a signature by: %s", d.Position, list(d.Keys)))
	if len(found.signatures) == 0 {
		return problem("the signature is missing: "+name+" is not signed", append(lines, "Ask the publisher to run: "+found.howToSign)...)
	}
	return problem(name+" is signed by another key, which is not trusted", append(lines,
		"If the publisher has a new key, get it from them by another way, and add it to that entry. Otherwise do not use the package.")...)
}

// notAskedAgain adds to a refusal that it rests on what was fetched earlier.
func notAskedAgain(refusal error) error {
	p := problemOf(refusal)
	p.Diagnostics = append(p.Diagnostics, "The repository could not be asked for newer signatures. With a network, run: frockhost fetch")
	return p
}
