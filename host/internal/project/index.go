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

// An index says who has each name in a state folder. It is a file beside the database, because
// locking needs it and does not open the database, and a host needs it before that is open.
type index struct {
	Version      int        `json:"version"`
	Compositions []*entry   `json:"compositions"`
	Packages     []*holding `json:"packages"`
	Strays       []*stray   `json:"strays,omitempty"`

	// binds says that the change under way decides whose data is whose, so it may not go unsaved.
	binds bool
}

// A record is what compositions and packages have alike.
type record struct {
	// Key is how other records, and the user, refer to this one.
	Key string `json:"key"`
	// Apart lists the records whose data may be this one's, but was not given to it.
	Apart []string `json:"apart,omitempty"`
	// Told says that a host has warned of Apart.
	Told bool `json:"told,omitempty"`
}

func newRecord() record { return record{Key: strings.ToLower(rand.Text()[:8])} }

// recordFor returns a record whose key depends on the names alone, so that all processes which make an
// index from one database agree on it, even if none can save it.
func recordFor(names ...string) record {
	sum := manifest.Sum(fmt.Appendf(nil, "%q", names))
	return record{Key: strings.TrimPrefix(string(sum), "sha256:")[:10]}
}

// An entry is a composition: the names of its data, and what it was like when it was last seen.
type entry struct {
	record
	Name    anyBytes `json:"name"`
	History anyBytes `json:"history"`
	sighting
	// Generation is the last that ran before there was an index, if any did.
	Generation manifest.Digest `json:"generation,omitempty"`
	Handover   *handover       `json:"handover,omitempty"`
}

// A handover is the move of an entry to a new path with no id to prove it.
type handover struct {
	From sighting `json:"from"`
	Told bool     `json:"told,omitempty"`
}

// A sighting is what a composition was like when it was last seen.
type sighting struct {
	ID       string   `json:"id,omitempty"`
	Path     anyBytes `json:"path"`
	StateDir anyBytes `json:"stateDir"`
	// Born is when its folder was made, in Unix nanoseconds, or 0 if that is not known. A folder keeps
	// it through a move within one disk, and a copy or a new folder at the same path has another.
	Born    int64           `json:"born,omitempty"`
	Code    manifest.Digest `json:"code,omitempty"`
	Sources []string        `json:"sources"`
}

func (e *entry) project() anyBytes { return anyBytes(path.Dir(string(e.Name))) }

// A holding is a package of a project: the names of its data, and what it was like when it was last seen.
type holding struct {
	record
	Project anyBytes `json:"project"`
	Name    label    `json:"name"`
	// Adopted, if set, is the key that it has from a stray.
	Adopted string `json:"adopted,omitempty"`

	Seen label           `json:"seen"`
	Code manifest.Digest `json:"code,omitempty"`
}

// owner returns h's names in the composition with that name.
func (h *holding) owner(composition anyBytes) Owner {
	return Owner{Composition: string(composition), Source: h.Name.Source, PackageID: h.Name.ID, adopted: h.Adopted}
}

// key returns the [Owner.Key] that h has in any composition of its project.
func (h *holding) key() string { return h.owner(h.Project + "/").Key() }

// A stray is a store that was there before the index, and that no known composition accounts for. Its
// project only ever ran unlocked code, or was reached through a link and has moved since.
type stray struct {
	record
	// Owner is an [Owner.Key], which shows the package's id and hides the rest.
	Owner string `json:"owner"`
}

// straysOf returns the strays of packages with an id.
func (x *index) straysOf(id string) []*stray {
	return only(x.Strays, func(s *stray) bool { return strings.HasPrefix(s.Owner, id+"@") })
}

// settle drops the strays that turn out to be one of the owners with these keys.
func (x *index) settle(keys map[string]bool) {
	x.Strays = slices.DeleteFunc(x.Strays, func(s *stray) bool { return keys[s.Owner] })
}

// A label tells a package from the others of its project.
type label struct {
	Source string `json:"source"`
	ID     string `json:"id"`
}

// anyBytes is text that need not be UTF-8, as a folder's name need not. JSON would change such bytes.
type anyBytes string

func (b anyBytes) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(b))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (b *anyBytes) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(`"` + string(text) + `"`)
	*b = anyBytes(s)
	return err
}

func (x *index) composition(key string) *entry {
	i := slices.IndexFunc(x.Compositions, func(e *entry) bool { return e.Key == key })
	if i < 0 {
		return nil
	}
	return x.Compositions[i]
}

// unused returns name, with a number if it is taken.
func unused(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = name + "#" + strconv.Itoa(n)
	}
	return free
}
