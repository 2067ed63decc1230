package project

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/atomicfile"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/manifest"
)

const (
	indexVersion = 1
	// lockWait bounds the wait for another writer, which holds the lock for one small write.
	lockWait = 15 * time.Second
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

// An entry is a composition: the names of its data, and what it was like when it was last seen.
type entry struct {
	record
	Name    anyBytes `json:"name"`
	History anyBytes `json:"history"`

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

func indexPath(stateDir string) string { return filepath.Join(stateDir, "owners", "index.json") }

// update lets change edit the index, and saves the result if it differs. first, which may be nil, is
// the encoded index to start from if there is no file. change may be called twice: most calls change
// nothing, and those take no lock, so a stopped process cannot hold them up.
func update(ctx context.Context, stateDir string, first []byte, change func(*index) error) error {
	file := indexPath(stateDir)
	x, data, err := apply(file, first, change)
	if err != nil || data == nil {
		return err
	}
	unlock, err := lockIndex(ctx, file)
	if err == nil {
		defer unlock()
		if x, data, err = apply(file, first, change); err != nil || data == nil {
			return err
		}
		err = save(file, data)
	}
	if err != nil && x.binds { // otherwise the next use tries again, so a full disk stops nothing
		return fmt.Errorf("record whose data the state folder holds: %w: fix that, or choose another folder with --state", err)
	}
	return nil
}

// apply returns the index as change leaves it, with its encoding if that differs from the file.
func apply(file string, first []byte, change func(*index) error) (*index, []byte, error) {
	stored, err := os.ReadFile(file)
	x := &index{Version: indexVersion}
	switch {
	case err == nil:
		x, err = decode(file, stored)
	case !errors.Is(err, fs.ErrNotExist):
	case first != nil:
		x, err = decode(file, first)
	default:
		err = nil
	}
	if err != nil {
		return nil, nil, err
	}
	if err := change(x); err != nil {
		return nil, nil, err
	}
	data, err := x.encode()
	if bytes.Equal(data, stored) {
		data = nil
	}
	return x, data, err
}

func (x *index) encode() ([]byte, error) { return json.MarshalIndent(x, "", "  ") }

func decode(file string, data []byte) (*index, error) {
	var x index
	err := json.Unmarshal(data, &x)
	if x.Version > indexVersion {
		return nil, fmt.Errorf("%s has version %d, and this frockhost reads only version %d; upgrade frockhost", file, x.Version, indexVersion)
	}
	if err == nil && (x.Version != indexVersion || slices.Contains(x.Compositions, nil) || slices.Contains(x.Packages, nil) || slices.Contains(x.Strays, nil)) {
		err = errors.New("it is not an index")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; restore it from a backup, or move it away to have it rebuilt from the database", file, err)
	}
	return &x, nil
}

func lockIndex(ctx context.Context, file string) (unlock func(), err error) {
	if err := statedir.Prepare(filepath.Dir(file)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(filepath.Dir(file), "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil // closing the file releases it in any case
}

// save returns once the index would survive a loss of power, as the data that it names will.
func save(file string, data []byte) error {
	if err := atomicfile.Write(file, data); err != nil {
		return err
	}
	for _, dir := range []string{filepath.Dir(file), filepath.Dir(filepath.Dir(file))} {
		if folder, err := os.Open(dir); err == nil {
			_ = folder.Sync() // Windows cannot sync a folder
			_ = folder.Close()
		}
	}
	return nil
}
