// Package project says whose data a state folder holds.
//
// # The problem
//
// A package's store, notifications, homes and schedules, and a composition's last good code, must
// survive a move of the project or of the state folder, a renamed composition and a new lock. Yet
// projects that share a state folder must stay apart, and a copy of a project has the same lock as
// the original. So neither a path nor the lock's id is enough to name the data.
//
// # Invariants
//
//   - Data is stored under a name that never changes, and only the index says who has that name now.
//     A move rewrites only the index, atomically, and never touches the data.
//   - A name is where its composition was first seen, as a path from the state folder, with a number
//     if that is taken. Release 0.1.0 used those paths as they were, so its data needs no rewriting.
//   - The compositions in one folder are one project, and share each package's store, notifications
//     and homes. Schedules and last good code are each composition's own, like its policy.
//   - Data follows a composition or a package to a new place only if it is gone from the old one, and
//     nothing else could claim it. In any doubt the newcomer starts empty, and gets an [Offer].
//
// # Steps
//
// [Bind] finds a composition's entry in the index, by the rules in match.go, or adds one.
// [Project.Own] then gives each of its packages an [Owner], which is all that bindings know of this.
// A store that is bound to no path needs no index: it can make an Owner from the lock's id.
package project

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// An Owner names one package's data. Its fields are names in the state folder, and say nothing of
// where the composition or the package is now.
type Owner struct {
	Composition string
	Source      string
	PackageID   string

	adopted string // the key of a [stray], if the package has taken one
}

// Key names what the package has in common in all of the project's compositions. A package chooses
// its own id, so the key also holds what the operator chooses. It has no slash.
func (o Owner) Key() string {
	if o.adopted != "" {
		return o.adopted
	}
	sum := manifest.Sum(fmt.Appendf(nil, "%q %q", path.Dir(o.Composition), o.Source))
	return o.PackageID + "@" + strings.TrimPrefix(string(sum), "sha256:")[:32]
}

// A Project is a composition that is bound to its data in one state folder. It does not change, and
// is safe for concurrent use.
type Project struct {
	// ID is what the composition's lock says, or is to say. It is empty if no lock ever had one.
	ID string
	// Name is the Composition of its packages' Owners, and History names its generations.
	Name, History string

	stateDir string
	key      string // of its entry
	// unsaved is the encoded index if Bind could not save it. It stands in while there is no file.
	unsaved []byte
}

// A Request asks for a composition's data.
type Request struct {
	StateDir string
	File     *composition.File
	// Lock is nil if there is none that can be read.
	Lock *composition.Lock
	// OnlyKnown makes Bind fail with ErrUnknown sooner than add the composition to the index.
	OnlyKnown bool
	// NeedID gives the composition an id if it has none.
	NeedID bool
	// Earlier reads the database. It is asked only while the state folder has no index.
	Earlier func(context.Context) (Earlier, error)
	// Generations returns the ids that any release would give to File with the code of Lock, if File were
	// in dir. It is asked only about a move that no id proves.
	Generations func(dir string) []manifest.Digest
}

// ErrUnknown is Bind's error under [Request.OnlyKnown].
var ErrUnknown = errors.New("the state folder holds nothing of this composition")

// Bind returns the data that belongs to a composition, and records where the composition is now.
func Bind(ctx context.Context, r Request) (*Project, error) {
	first, err := firstIndex(ctx, r)
	if err != nil {
		return nil, err
	}
	var p *Project
	unsaved, err := update(ctx, r.StateDir, first, func(x *index) error {
		c := newClaim(r, x)
		e := c.match()
		if e == nil && r.OnlyKnown {
			return ErrUnknown
		} else if e == nil {
			e = c.enter(c.project())
		}
		c.record(e)
		if e.ID == "" && r.NeedID {
			e.ID, x.binds = strings.ToLower(rand.Text()), true
		}
		p = &Project{ID: e.ID, Name: string(e.Name), History: string(e.History), stateDir: r.StateDir, key: e.Key}
		return nil
	})
	if err != nil {
		return nil, err
	}
	p.unsaved = unsaved
	return p, nil
}

// edit is [update] with the project's own entry.
func (p *Project) edit(ctx context.Context, change func(*index, *entry) error) error {
	_, err := update(ctx, p.stateDir, p.unsaved, func(x *index) error {
		e := x.composition(p.key)
		if e == nil {
			return fmt.Errorf("%s has lost this composition while it was in use; start again", from(p.stateDir, mainFile))
		}
		return change(x, e)
	})
	return err
}
