// Package project records which composition and package own each piece of data in a state folder.
//
// A package's store, notifications, homes and schedules, and a composition's last good code, must survive a
// move of the project or of the state folder, a renamed composition and a new lock. Yet projects that share a
// state folder must stay apart, and a copy of a project has the same lock as the original. So neither a path
// nor the lock's id is enough to name the data, and the state folder has an index. The invariants:
//
//   - Data is stored under a name that never changes, and only the index says who has that name now. A move
//     rewrites only the index, atomically, and never touches the data.
//   - A name is the path, from the state folder, at which its composition was first seen, with a number if
//     that name is taken. Release 0.1.0 used those paths as they were, so its data needs no rewriting.
//   - The compositions in one folder are one project, and share each package's store, notifications and homes.
//     Schedules and last good code are each composition's own, like its policy.
//   - Data follows a composition or a package to a new place only if that is gone from the old place, and
//     nothing else could own the data. In any doubt the new one starts empty, and gets an [Offer].
//
// The steps:
//
//  1. [Bind] finds a composition's entry in the index, by the rules in match.go, or adds one.
//  2. [Project.Own] gives each of its packages an [Owner], which is all that bindings know of this package. A
//     store that is bound to no path needs no index, and can make an Owner from the lock's id.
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

// An Owner names one package's data. Its fields are names within the state folder, and say nothing of where
// the composition or the package is now.
type Owner struct {
	Composition string
	Source      string
	PackageID   string

	// adopted, if set, is the key of an ownerless store from release 0.1.0 that the user has assigned to the
	// package.
	adopted string
}

// Key names the data that the package shares among all of its project's compositions. A package chooses its
// own id and could choose another's, so the key also has a hash of the project and the source, which the
// operator chooses. A key has no slash.
func (o Owner) Key() string {
	if o.adopted != "" {
		return o.adopted
	}
	sum := manifest.Sum(fmt.Appendf(nil, "%q %q", path.Dir(o.Composition), o.Source))
	return o.PackageID + "@" + strings.TrimPrefix(string(sum), "sha256:")[:32]
}

// A Project is a composition that has been bound to its data in one state folder. It is immutable, and safe
// for concurrent use.
type Project struct {
	// ID is the project id that the composition's lock has, or is to be given. It is empty if no lock ever had
	// one.
	ID string
	// Name is the name under which the composition's data is stored, as in [Owner.Composition]. History is the
	// name under which its past generations are recorded.
	Name, History string

	stateDir string
	key      string // key is the key of the composition's entry in the index.
	// unsaved is the encoded index if Bind could not save it. It is used for as long as there is no index
	// file.
	unsaved []byte
}

// A Request asks [Bind] for a composition's data.
type Request struct {
	StateDir string
	File     *composition.File
	// Lock is nil if the composition has no readable lock.
	Lock *composition.Lock
	// OnlyKnown makes Bind fail with ErrUnknown instead of adding a new composition to the index.
	OnlyKnown bool
	// NeedID makes Bind give the composition a project id if it has none.
	NeedID bool
	// Earlier reads the database to find out which compositions and packages have data in it. It is called only
	// while the state folder has no index, to build the first one.
	Earlier func(context.Context) (Earlier, error)
	// Generations returns the generation ids that any release would compute for File with the code of Lock, if
	// File were in dir. It is called only to judge whether the composition has moved, when no project id can prove
	// that.
	Generations func(dir string) []manifest.Digest
}

// ErrUnknown is the error that Bind returns, under [Request.OnlyKnown], for a composition that the index does
// not have.
var ErrUnknown = errors.New("the state folder holds nothing of this composition")

// Bind finds the data that belongs to a composition, and records in the index where the composition is now.
func Bind(ctx context.Context, r Request) (*Project, error) {
	start, err := firstIndex(ctx, r)
	if err != nil {
		return nil, err
	}
	var p *Project
	unsaved, err := update(ctx, r.StateDir, start, func(x *index) error {
		l := newLookup(r, x)
		e := l.match()
		if e == nil && r.OnlyKnown {
			return ErrUnknown
		} else if e == nil {
			e = l.addEntry(l.project())
		}
		l.updateEntry(e)
		if e.ID == "" && r.NeedID {
			e.ID, x.mustSave = strings.ToLower(rand.Text()), true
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

// edit lets change edit the index and this project's entry in it, and saves the result as [update] does.
func (p *Project) edit(ctx context.Context, change func(*index, *entry) error) error {
	_, err := update(ctx, p.stateDir, p.unsaved, func(x *index) error {
		e := first(x.Compositions, func(e *entry) bool { return e.Key == p.key })
		if e == nil {
			return fmt.Errorf("%s has lost this composition while it was in use; start again", absolute(p.stateDir, mainFile))
		}
		return change(x, e)
	})
	return err
}
