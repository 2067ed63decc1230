package manage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/manifest"
)

// An UpdateRequest asks for packages to be moved to other versions.
type UpdateRequest struct {
	// Packages holds an id or a source for each package, which "@VERSION" may follow. If it is empty, all are meant.
	Packages []string
	// DryRun reports the changes and makes none.
	DryRun bool
	// Done, if set, is told of each package as soon as its outcome is known.
	Done func(Updated)
}

// An UpdateStatus says what an update has done with a package, or would do in a dry run.
type UpdateStatus string

const (
	Moved   UpdateStatus = "updated"
	Current UpdateStatus = "current"
	Left    UpdateStatus = "left" // Left is for a package that has no versions to move between.
	Failed  UpdateStatus = "failed"
)

// Updated is the outcome for one package.
type Updated struct {
	ID     string       `json:"id"`
	Source string       `json:"source"`
	Status UpdateStatus `json:"status"`
	// From and To are the versions in the manifest. To is empty unless the package has moved.
	From string `json:"from"`
	To   string `json:"to,omitempty"`
	// Reason says why the package is left, or has failed.
	Reason string `json:"reason,omitempty"`
	// Held is a newer major version, which has to be asked for by name.
	Held    string   `json:"held,omitempty"`
	Changes []string `json:"changes"`
	// NewPermissions are those that the earlier version did not ask for. An update grants none of them.
	NewPermissions []manifest.Permission `json:"newPermissions"`
	Warnings       []host.Warning        `json:"warnings"`
}

// An UpdateOutcome is the result of [Project.Update].
type UpdateOutcome struct {
	Packages []Updated `json:"packages"`
	// Revert is the id that takes the whole update back. It is empty if nothing has changed.
	Revert string `json:"revert,omitempty"`
}

// Update moves each package by itself, so one that fails stays as it was and does not stop the others. The error is
// for a request that is wrong, or for ctx's ending. In that second case the outcome tells what was done before.
func (p Project) Update(ctx context.Context, r UpdateRequest) (*UpdateOutcome, error) {
	if p.Options.Offline {
		return nil, usagef("update has to ask for newer versions, which it cannot do offline")
	}
	targets, err := p.targets(r.Packages)
	if err != nil {
		return nil, err
	}
	out, checkpoint := &UpdateOutcome{Packages: []Updated{}}, manifest.Sum([]byte(rand.Text()))
	for _, t := range targets {
		u := &update{target: t, dryRun: r.DryRun, checkpoint: checkpoint}
		result := u.runIn(ctx, p)
		if result.Status == Failed && ctx.Err() != nil {
			return out, context.Cause(ctx)
		}
		if result.Status == Moved && !r.DryRun {
			out.Revert = checkpoint.Short()
		}
		out.Packages = append(out.Packages, result)
		if r.Done != nil {
			r.Done(result)
		}
	}
	return out, nil
}

// A target is a package to update.
type target struct {
	source string
	// version is the one that the user has chosen. It is empty for the newest.
	version string
}

// targets finds the packages that operands name.
func (p Project) targets(operands []string) (targets []target, _ error) {
	file, err := composition.Load(p.File)
	if err != nil {
		return nil, err
	}
	lock, err := composition.LoadLock(file.LockPath())
	if err != nil {
		return nil, err
	}
	sources, ids := map[string]string{}, []string{}
	for _, m := range file.Members() {
		targets, sources[m.Source] = append(targets, target{source: m.Source}), m.Source
		if pin, ok := lock.Find(m.Source); ok {
			sources[pin.ID], ids = m.Source, append(ids, pin.ID)
		}
	}
	if len(operands) == 0 {
		return targets, nil
	}
	targets = nil
	for _, operand := range operands {
		name, version, chosen := operand, "", false
		if sources[operand] == "" {
			name, version, chosen = strings.Cut(operand, "@")
		}
		switch {
		case sources[name] == "":
			return nil, usagef("no pinned package has the id %q%s", name, suggest.Hint(name, ids))
		case chosen && version == "":
			return nil, usagef("write a version after the @, as in %s@1.2.0", name)
		case slices.ContainsFunc(targets, func(t target) bool { return t.source == sources[name] }):
			return nil, usagef("%s is named twice", name)
		}
		targets = append(targets, target{sources[name], version})
	}
	return targets, nil
}

// An update is the state of the work on one package.
type update struct {
	*Change
	target
	dryRun     bool
	checkpoint manifest.Digest

	doc    *edit.Document
	entry  composition.Member
	pin    composition.Pin
	result Updated
}

func (u *update) runIn(ctx context.Context, p Project) Updated {
	u.result = Updated{
		ID: u.source, Source: u.source, Status: Current,
		Changes: []string{}, NewPermissions: []manifest.Permission{}, Warnings: []host.Warning{},
	}
	options := *p.Options
	options.Warn, p.Options = u.note, &options
	err := p.Change(ctx, func(c *Change) error {
		u.Change = c
		err := u.run(ctx)
		if err == nil && u.dryRun {
			c.Undo()
		}
		return err
	})
	if err != nil {
		u.result.Status, u.result.Reason = Failed, err.Error()
	}
	return u.result
}

// note keeps a warning, unless it is about another package or has been given before.
func (u *update) note(w host.Warning) {
	if (w.Package == "" || w.Package == u.result.ID) &&
		!slices.ContainsFunc(u.result.Warnings, func(other host.Warning) bool { return other.String() == w.String() }) {
		u.result.Warnings = append(u.result.Warnings, w)
	}
}

func (u *update) run(ctx context.Context) error {
	if err := u.read(); err != nil {
		return err
	}
	u.ownMissingFolders()
	switch {
	case u.pin.Source == "":
		return u.leave("it is not pinned yet; review it, then run: frockhost lock")
	case u.entry.Builtin != "":
		return u.leave("a builtin is upgraded with frockhost itself")
	case u.entry.IsFetched():
		return u.moveRef(ctx)
	case u.pin.URL != "":
		return u.rereadRemote(ctx)
	}
	spec, err := install.MadeFor(u.entry.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return u.leave("it is a plain folder; change its files yourself, then run: frockhost lock")
	} else if err != nil {
		return err
	}
	return u.reinstall(ctx, spec)
}

// read reads the package's entry and its pin, now that no other command is changing them.
func (u *update) read() (err error) {
	u.doc, err = edit.Open(u.File)
	if err != nil {
		return err
	}
	members := u.doc.File().Members()
	i := slices.IndexFunc(members, func(m composition.Member) bool { return m.Source == u.source })
	if i < 0 {
		return errors.New("the composition no longer lists it")
	}
	lock, err := composition.LoadLock(u.doc.File().LockPath())
	if pin, ok := lock.Find(u.source); ok {
		u.pin, u.result.ID, u.result.From = pin, pin.ID, pin.Version
	}
	u.entry = members[i]
	return err
}

// ownMissingFolders has an undo remove the granted folders that do not exist yet, since starting the package makes them.
// One that has been given a file by then stays.
func (u *update) ownMissingFolders() {
	var missing []string
	for _, grant := range u.entry.Grants.Workspace {
		for dir := grant.Path; !exists(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			missing = append(missing, dir)
		}
	}
	slices.Sort(missing) // An undo goes backwards, and so comes to a folder before the one that holds it.
	for _, dir := range missing {
		u.OnUndo(func() error { return os.Remove(dir) })
	}
}

// leave records why the package stays as it is. That is a failure only if the user has asked for a version.
func (u *update) leave(reason string) error {
	if u.version != "" {
		return fmt.Errorf("it has no version %s to move to: %s", u.version, reason)
	}
	u.result.Status, u.result.Reason = Left, reason
	return nil
}

// amend pins the package afresh, from the staged folder if there is one, and saves the draft with the lock.
func (u *update) amend(ctx context.Context, draft host.Draft, staged string) error {
	report, err := host.Amend(ctx, u.File, host.Amendment{
		Draft: draft, Pin: []string{u.source}, Staged: map[string]string{u.source: staged}, Checkpoint: u.checkpoint, DryRun: u.dryRun,
	}, u.Options)
	if err != nil {
		return err
	}
	for _, w := range report.Warnings {
		u.note(w)
	}
	pin, _ := report.Lock.Find(u.source)
	u.result.Status, u.result.To, u.result.Changes = Moved, pin.Version, report.Changes
	for _, permission := range pin.Permissions {
		if !slices.Contains(u.pin.Permissions, permission) {
			u.result.NewPermissions = append(u.result.NewPermissions, permission)
		}
	}
	return nil
}

// firstYear is the lowest major version that is taken for a year, as in 2026.1.14. A new year breaks nothing.
const firstYear = 1000

// breaks reports whether a step from one major version to another may need the user's attention.
func breaks(from, to uint64) bool { return to != from && from < firstYear }
