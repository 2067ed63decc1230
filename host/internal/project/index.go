package project

import (
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/manifest"
)

// An index records which composition or package owns each name in a state folder. It is a file beside the
// database, because the lock command needs it and does not open the database, and a host needs it before the
// database is open.
type index struct {
	Version      int               `json:"version"`
	Compositions []*entry          `json:"compositions"`
	Packages     []*packageRecord  `json:"packages"`
	Unclaimed    []*unclaimedStore `json:"strays,omitempty"`

	// mustSave says that the present edit of the index decides who owns some data, so failing to save the index is
	// an error.
	mustSave bool
}

// A record holds the fields that the index has for compositions, packages and unclaimed stores alike.
type record struct {
	// Key is the name by which other records, and the user, refer to this record.
	Key string `json:"key"`
	// Candidates holds the keys of other index records whose stored data may really belong to this composition or
	// package, but was not given to it. The user is warned of them, and can adopt their data.
	Candidates []string `json:"apart,omitempty"`
	// Warned says that a host has already told the user that the data of the Candidates may belong here.
	Warned bool `json:"told,omitempty"`
}

func newRecord() record { return record{Key: strings.ToLower(rand.Text()[:8])} }

// recordFor returns a record whose key depends only on the given names. All processes that build an index from
// one database thus agree on its keys, even if none of them can save it.
func recordFor(names ...string) record {
	sum := manifest.Sum(fmt.Appendf(nil, "%q", names))
	return record{Key: strings.TrimPrefix(string(sum), "sha256:")[:10]}
}

// An entry is the index's record of a composition: the names of its data, and what it was like when it was
// last seen.
type entry struct {
	record
	Name    rawString `json:"name"`
	History rawString `json:"history"`
	lastSeen
	// Generation is the id of the generation that the composition last ran before the state folder had an index,
	// if it ran any.
	Generation manifest.Digest `json:"generation,omitempty"`
	Move       *unprovenMove   `json:"handover,omitempty"`
}

// An unprovenMove records that an index entry's data was given to a composition at a new path, although no project
// id in a lock file proves that it is the same composition.
type unprovenMove struct {
	From   lastSeen `json:"from"`
	Warned bool     `json:"told,omitempty"`
}

// lastSeen is what a composition was like when the index last saw it.
type lastSeen struct {
	ID       string    `json:"id,omitempty"`
	Path     rawString `json:"path"`
	StateDir rawString `json:"stateDir"`
	// Born is when the composition's folder was made, in Unix nanoseconds, or 0 if that is unknown. A folder
	// keeps this time through a move within one disk, while a copy, or a new folder at the same path, has
	// another.
	Born    int64           `json:"born,omitempty"`
	Code    manifest.Digest `json:"code,omitempty"`
	Sources []string        `json:"sources"`
}

func (e *entry) project() rawString { return rawString(path.Dir(string(e.Name))) }

// A packageRecord is the index's record of one package of a project: the names of its data, and its source, id
// and code when it was last seen.
type packageRecord struct {
	record
	Project rawString `json:"project"`
	Name    label     `json:"name"`
	// Adopted, if set, is the [Owner.Key] of an ownerless store from release 0.1.0 that the user has assigned to
	// this package.
	Adopted string `json:"adopted,omitempty"`

	Seen label           `json:"seen"`
	Code manifest.Digest `json:"code,omitempty"`
}

// owner returns the package's Owner within the composition that has the given name.
func (rec *packageRecord) owner(composition rawString) Owner {
	return Owner{Composition: string(composition), Source: rec.Name.Source, PackageID: rec.Name.ID, adopted: rec.Adopted}
}

// key returns the package's [Owner.Key], which is the same in every composition of its project.
func (rec *packageRecord) key() string { return rec.owner(rec.Project + "/").Key() }

// An unclaimedStore is a package's store from before the index, which no known composition accounts for.
// Either its project only ever ran unlocked code, or the project was reached through a link and has moved
// since.
type unclaimedStore struct {
	record
	// Owner is the store's [Owner.Key], which shows the package's id but only a hash of its project and
	// source.
	Owner string `json:"owner"`
}

// unclaimedOf returns the unclaimed stores of packages with this id.
func (x *index) unclaimedOf(id string) []*unclaimedStore {
	return filter(x.Unclaimed, func(s *unclaimedStore) bool { return strings.HasPrefix(s.Owner, id+"@") })
}

// dropUnclaimed removes the unclaimed stores whose owner keys are in keys, since a package turns out to own
// them.
func (x *index) dropUnclaimed(keys map[string]bool) {
	x.Unclaimed = slices.DeleteFunc(x.Unclaimed, func(s *unclaimedStore) bool { return keys[s.Owner] })
}

// A label is a package's source and id, which together tell it from the other packages of its project.
type label struct {
	Source string `json:"source"`
	ID     string `json:"id"`
}

// A rawString is text that need not be UTF-8, such as a folder's name. It is stored with Go's escapes, because
// JSON would replace invalid bytes.
type rawString string

func (b rawString) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(b))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (b *rawString) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(`"` + string(text) + `"`)
	*b = rawString(s)
	return err
}

// unused returns name or, if that is taken, name with the lowest number that makes it free, as in "name#2".
func unused(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = name + "#" + strconv.Itoa(n)
	}
	return free
}
